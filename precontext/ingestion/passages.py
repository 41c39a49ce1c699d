"""From documents and messages to the passages that are indexed."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from precontext.inference.protocols import Embedder
from precontext.ingestion.chunking import chunk_spans
from precontext.ingestion.readers import Reading
from precontext.ingestion.sections import Section
from precontext.schemas.messages import ChatMessage, text_of
from precontext.schemas.passages import NewPassage, Unit
from precontext.text import markup
from precontext.text.boundaries import (
    Span,
    code_spans,
    cut_before,
    sentence_spans,
    trimmed,
    units_of,
)
from precontext.text.terms import passage_terms
from precontext.text.tokens import tokenizer_named

_LONGEST_LABEL_TOKENS = 64
_LONGEST_SENTENCE_CHARS = 600
# A tool's result can be megabytes of rows. It is stored whole, but only its start is searched.
_SEARCHED_TOOL_RESULT_CHARS = 6_000


@dataclass(frozen=True, slots=True)
class Chunker:
    """Sizes are in the embedder's tokens, and a chunk with its label always fits its window."""

    embedder: Embedder
    chunk_tokens: int
    overlap_tokens: int

    def of_document(self, reading: Reading, title: str | None) -> list[NewPassage]:
        passages = []
        for section, page in _by_page(reading):
            heading = " > ".join(section.headings) or None
            label = markup.source_label(title, heading)
            body = reading.text[section.start_char : section.end_char]
            code = [(0, len(body))] if reading.is_code else code_spans(body)
            for span, embedded in self._chunks(body, code, label, "\n"):
                text, start = body[slice(*span)], section.start_char + span[0]
                shown = markup.source_body(label, text, page)
                units = units_of(body, span, code)
                passages.append(_passage(text, start, label, embedded, shown, units, heading, page))
        if title and not passages:
            passages.append(_passage("", 0, title, title, markup.source_body(title, ""), []))
        return passages

    def of_message(self, message: ChatMessage) -> list[NewPassage]:
        role, name = message["role"], message.get("name") or ""
        whole = text_of(message)
        if role == "tool" and whole.startswith(markup.READ_SOURCE_OPENING):
            return []
        # What was recalled into a prompt is not what its sender said.
        offset = markup.end_of_own_blocks(whole)
        end = cut_before(whole, _SEARCHED_TOOL_RESULT_CHARS) if role == "tool" else len(whole)
        body, speaker = whole[offset:end], markup.speaker_of(role, name)
        passages = []
        for span, embedded in self._chunks(body, [], name, ": "):
            text = body[slice(*span)]
            shown, units = markup.spoken_line(speaker, text), [(0, len(text), False)]
            passages.append(_passage(text, offset + span[0], name, embedded, shown, units))
        return passages

    def _chunks(
        self, text: str, code: list[Span], label: str, separator: str
    ) -> Iterator[tuple[Span, str]]:
        """Each chunk's place in the text, and what is embedded for it."""
        prefix, prefix_tokens = self._prefix(label, separator)
        max_tokens = min(self.chunk_tokens, self.embedder.max_tokens - prefix_tokens)
        token_starts = self.embedder.token_starts(text)
        for span in chunk_spans(text, token_starts, max_tokens, self.overlap_tokens, code):
            yield span, prefix + text[slice(*span)]

    def _prefix(self, label: str, separator: str) -> tuple[str, int]:
        if not label:
            return "", 0
        longest = min(_LONGEST_LABEL_TOKENS, self.embedder.max_tokens // 4)
        starts = self.embedder.token_starts(label)
        if len(starts) > longest:
            label = label[: starts[longest]]
        return label + separator, min(len(starts), longest) + 1


def _by_page(reading: Reading) -> Iterator[tuple[Section, int | None]]:
    """Sections divided at the first sentence of each page, so that citations name the right one."""
    text, page_starts = reading.text, reading.page_starts
    for section in reading.sections:
        start, last = section.start_char, section.end_char
        while start < last:
            start = trimmed(text, start, last)[0] if page_starts else start
            page = bisect_right(page_starts, start)
            end = last
            if page < len(page_starts) and (turn := page_starts[page]) < last:
                nearby = sentence_spans(text[start : min(last, turn + _LONGEST_SENTENCE_CHARS)])
                end = next((start + at for at, _ in nearby if start + at >= turn), turn)
            yield Section(start, end, section.headings), page or None
            start = end


def _passage(
    text: str,
    start_char: int,
    label: str,
    embedded: str,
    shown: str,
    units: list[Unit],
    heading: str | None = None,
    page: int | None = None,
) -> NewPassage:
    tokenizer = tokenizer_named()
    terms = [passage_terms(label), *(passage_terms(text[start:end]) for start, end, _ in units)]
    return NewPassage(
        text=text,
        start_char=start_char,
        end_char=start_char + len(text),
        page=page,
        heading=heading,
        embedded_text=embedded,
        units=units,
        terms=Counter(chain.from_iterable(terms)),
        term_lines="\n".join(map(" ".join, terms)),
        tokens=tokenizer.count(shown),
        counted_with=markup.counting_label(tokenizer),
    )
