"""Packs the caller's own passages and the documents' into the recall slot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from precontext.retrieval.hybrid import Query
from precontext.retrieval.trimming import best_window
from precontext.schemas.requests import OwnPassage
from precontext.schemas.results import Source
from precontext.storage.passages import DocumentPassage
from precontext.text import markup
from precontext.text.request_tokens import count_repeated
from precontext.text.tokens import Tokenizer

_SHORTEST_USEFUL_TOKENS = 40


@dataclass(frozen=True, slots=True)
class Candidate:
    label: str
    text: str
    source: Source
    """Its `tokens` are those of the whole body, without the tag's opening."""


def own_candidates(passages: Sequence[OwnPassage], tokenizer: Tokenizer) -> Iterator[Candidate]:
    for passage in passages:
        if passage.text.strip():
            label = passage.title or ""
            source = Source(
                *("recall", "context", tokenizer.count(markup.source_body(label, passage.text))),
                document_id=passage.id,
                title=passage.title,
                metadata=passage.metadata or {},
                start_char=0,
                end_char=len(passage.text),
            )
            yield Candidate(label, passage.text, source)


def document_candidate(passage: DocumentPassage, score: float, tokenizer: Tokenizer) -> Candidate:
    label = markup.source_label(passage.title, passage.heading)
    tokens = passage.tokens
    if passage.counted_with != markup.counting_label(tokenizer):
        tokens = tokenizer.count(markup.source_body(label, passage.text))
    source = Source(
        *("recall", "document", tokens),
        score=score,
        document_id=passage.document_id,
        title=passage.title,
        metadata=passage.metadata,
        start_char=passage.start_char,
        end_char=passage.end_char,
    )
    return Candidate(label, passage.text, source)


def pack(
    candidates: Iterator[Candidate], room: int, query: Query, tokenizer: Tokenizer
) -> list[tuple[str, Source]]:
    """Take candidates in order. The first that doesn't fit gives its best sentences."""
    pieces: list[tuple[str, Source]] = []
    for citation, candidate in enumerate(candidates, 1):
        opening = markup.source_opening(citation)
        room -= (opening_tokens := count_repeated(opening, tokenizer))
        is_last = candidate.source.tokens > room
        if is_last:
            if room < _SHORTEST_USEFUL_TOKENS:
                break
            candidate = _shortened(candidate, room, query, tokenizer)
            if not candidate.text:
                break
        room -= candidate.source.tokens
        tokens = candidate.source.tokens + opening_tokens
        body = markup.source_body(candidate.label, candidate.text)
        pieces.append((opening + body, replace(candidate.source, citation=citation, tokens=tokens)))
        if is_last:
            break
    return pieces


def _shortened(candidate: Candidate, room: int, query: Query, tokenizer: Tokenizer) -> Candidate:
    def count(text: str) -> int:
        return tokenizer.count(markup.source_body(candidate.label, text))

    start, end = best_window(candidate.text, query.terms, room, count)
    text, offset = candidate.text[start:end], candidate.source.start_char or 0
    source = replace(
        candidate.source,
        tokens=count(text),
        shortened=True,
        start_char=offset + start,
        end_char=offset + end,
    )
    return Candidate(candidate.label, text, source)
