"""Ranks one scope's passages for a query."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from precontext.inference.loading import load_embedder
from precontext.inference.protocols import Vectors
from precontext.retrieval import bm25
from precontext.retrieval.fusion import CANDIDATES, fuse
from precontext.schemas.passages import Ranking
from precontext.schemas.requests import SearchMode
from precontext.settings import Settings
from precontext.storage import postings, vectors
from precontext.storage.database import Connection
from precontext.storage.scopes import SearchableScope
from precontext.text.terms import query_terms

# A question that comes with pages of pasted text stands at their start or at their end.
_LONGEST_QUERY_CHARS = 2_000


@dataclass
class Query:
    """Computes its terms and its vector once, however many scopes it is put to."""

    text: str
    settings: Settings
    _vectors: dict[str, Vectors] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.text) > _LONGEST_QUERY_CHARS:
            half = _LONGEST_QUERY_CHARS // 2
            self.text = f"{self.text[:half]}\n{self.text[-half:]}"

    @cached_property
    def terms(self) -> list[str]:
        return query_terms(self.text)

    def vector(self, embedder: str) -> Vectors:
        if embedder not in self._vectors:
            self._vectors[embedder] = load_embedder(embedder, self.settings).embed_query(self.text)
        return self._vectors[embedder]


def rank(
    connection: Connection,
    target: SearchableScope,
    query: Query,
    limit: int = CANDIDATES,
    mode: SearchMode = "hybrid",
    among: NDArray[np.int64] | None = None,
) -> Ranking:
    """The best passages of the scope, or `among` some of its numbers."""
    if among is not None and not len(among):
        return []
    if mode == "keyword":
        return _by_keyword(connection, target, query, limit, among)
    if mode == "vector":
        return _by_vector(connection, target, query, limit, among)
    candidates = max(limit, CANDIDATES)
    by_keyword = _by_keyword(connection, target, query, candidates, among)
    by_vector = _by_vector(connection, target, query, candidates, among)
    settings = query.settings
    return fuse(by_vector, by_keyword, settings.fusion_k, settings.vector_weight)[:limit]


def _by_keyword(
    connection: Connection,
    target: SearchableScope,
    query: Query,
    limit: int,
    among: NDArray[np.int64] | None,
) -> Ranking:
    scope = target.scope
    lists = postings.read(connection, scope.id, query.terms)
    dead = np.frombuffer(target.dead_numbers, ">i4")
    return bm25.best(bm25.score(lists, dead, scope.passage_count, scope.term_count), limit, among)


def _by_vector(
    connection: Connection,
    target: SearchableScope,
    query: Query,
    limit: int,
    among: NDArray[np.int64] | None,
) -> Ranking:
    return vectors.nearest(connection, target.scope, query.vector(target.embedder), limit, among)
