"""What became of each passage that a question finds.

Assembly keeps no record of this, so that ordinary requests pay nothing for it. The search is run
again on the same snapshot, and held against the prompt's sources.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from precontext.retrieval.documents import Where, read_hits, relevant_passages, search_documents
from precontext.retrieval.fusion import CANDIDATES
from precontext.retrieval.hybrid import Query
from precontext.schemas.requests import SearchMode
from precontext.schemas.results import Source
from precontext.storage.database import Connection
from precontext.storage.passages import DocumentPassage
from precontext.storage.scopes import SearchableScope
from precontext.text import markup

Fate = Literal["shown", "merged", "copy", "no_room", "below_floor"]

_NEAR_MISSES = 5


@dataclass(frozen=True, slots=True)
class Candidate:
    fate: Fate
    citation: int | None
    """The source that shows it, holds some of it, or says the same."""
    shared: float
    """How much of its text that source has."""
    document_id: str
    label: str
    text: str
    tokens: int
    score: float
    vector: float | None
    keyword: float | None
    """None if it isn't among that leg's best."""


def candidates(
    connection: Connection,
    target: SearchableScope,
    query: Query,
    where: Where,
    sources: Sequence[Source],
    shown_texts: Mapping[int, str],
) -> list[Candidate]:
    """All that pass the relevance floor, best first, and then the best that don't."""
    ranking = relevant_passages(connection, target, query, where).ranking
    relevant = read_hits(connection, target, query, ranking)
    passing = dict(ranking)
    found = search_documents(
        connection, target, query, where, len(passing) + _NEAR_MISSES, "hybrid"
    )
    near_misses = [hit for hit in found if hit[0].number not in passing][:_NEAR_MISSES]

    # A follow-up is also searched alone, and its passages may come from either search.
    def scores(mode: SearchMode) -> dict[int, float]:
        return {
            passage.number: score
            for each in filter(None, (query.alone, query))
            for passage, score in search_documents(
                connection, target, _without_reranker(each), where, CANDIDATES, mode
            )
        }

    by_vector, by_keyword = scores("vector"), scores("keyword")
    judge = _Judge(passing, sources, shown_texts)
    return [
        Candidate(
            *judge.fate(passage, score),
            passage.document_id,
            markup.source_label(passage.title, passage.heading),
            passage.text,
            passage.tokens,
            score,
            by_vector.get(passage.number),
            by_keyword.get(passage.number),
        )
        for passage, score in relevant + near_misses
    ]


def _without_reranker(query: Query) -> Query:
    return Query(query.text, query.settings.model_copy(update={"reranker": None}))


class _Judge:
    """Takes passages best first, as the packer did."""

    def __init__(
        self, relevant: Container[int], sources: Sequence[Source], shown_texts: Mapping[int, str]
    ) -> None:
        self._relevant = relevant
        self._sources = [each for each in sources if each.kind == "document"]
        self._shown_texts = shown_texts
        self._cited: dict[tuple[str, str], int | None] = {}

    def fate(self, passage: DocumentPassage, score: float) -> tuple[Fate, int | None, float]:
        if passage.number not in self._relevant:
            return "below_floor", None, 0
        identity = (markup.source_label(passage.title, passage.heading), passage.text)
        if identity in self._cited:
            return "copy", self._cited[identity], 1
        places = [
            (source, overlap)
            for source in self._sources
            if source.document_id == passage.document_id
            and (overlap := _overlap(source, passage)) >= 0
        ]
        for source, overlap in places:
            # A source carries the score of the best passage in it.
            if source.score == score and source.citation not in self._cited.values():
                self._cited[identity] = source.citation
                return "shown", source.citation, overlap / len(passage.text)
        if any(overlap for _, overlap in places):
            source, overlap = max(places, key=lambda place: place[1])
            return "merged", source.citation, overlap / len(passage.text)
        sentences = [markup.escape(passage.text[start:end]) for start, end, _ in passage.units]
        for citation, text in self._shown_texts.items():
            if sentences and all(sentence in text for sentence in sentences):
                return "copy", citation, 1
        return "no_room", None, 0


def _overlap(source: Source, passage: DocumentPassage) -> int:
    """In characters. A source that only refers to another has none, but lies within its passage."""
    return min(source.end_char or 0, passage.end_char) - max(
        source.start_char or 0, passage.start_char
    )
