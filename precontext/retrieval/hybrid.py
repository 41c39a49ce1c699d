"""The two legs of a search in one scope."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any, TypeVar

from precontext.inference.loading import load_embedder
from precontext.inference.protocols import Vectors
from precontext.retrieval import relevance
from precontext.retrieval.cache import cache_of
from precontext.retrieval.filtering import Among, sifted
from precontext.retrieval.fusion import CANDIDATES, fuse
from precontext.retrieval.keywords import keyword_leg
from precontext.schemas.passages import Ranking
from precontext.schemas.requests import SearchMode
from precontext.settings import Settings
from precontext.storage import vectors
from precontext.storage.database import Connection
from precontext.storage.scopes import SearchableScope
from precontext.text.questions import has_words_of_its_own, search_text
from precontext.text.terms import query_terms

T = TypeVar("T")

# A question that comes with pages of pasted text stands at their start or at their end.
_LONGEST_QUERY_CHARS = 2_000
# The embedding thread needs the interpreter's lock until its model runs, and is the one in a hurry.
_TOKENIZING_SECONDS = 0.00015


@dataclass
class Query:
    """Computes its terms and its vector once, however many scopes it is put to."""

    text: str
    settings: Settings
    refresh: bool = False
    """Whether to pass the cache by."""
    alone: "Query | None" = None
    """A follow-up without its borrowed subject, in case it has changed the subject after all."""
    needed_embedder: str | None = None
    """The last one whose vector was asked for."""
    _vectors: dict[str, Future[Vectors]] = field(default_factory=dict)

    @classmethod
    def analysed(
        cls, question: str, earlier: Iterable[str], settings: Settings, refresh: bool
    ) -> "Query | None":
        """None if there is nothing to look for."""
        text = search_text(question, earlier)
        if not text:
            return None
        may_stand_alone = text != question and has_words_of_its_own(question)
        return cls(
            text, settings, refresh, cls(question, settings, refresh) if may_stand_alone else None
        )

    def __post_init__(self) -> None:
        if len(self.text) > _LONGEST_QUERY_CHARS:
            half = _LONGEST_QUERY_CHARS // 2
            self.text = f"{self.text[:half]}\n{self.text[-half:]}"

    @cached_property
    def terms(self) -> list[str]:
        return query_terms(self.text)

    def embed_soon(self, embedder: str) -> None:
        """Start on the vector in another thread, while this one does the reads that need none."""
        if embedder not in self._vectors:
            self._vectors[embedder] = _embedding_threads(os.getpid()).submit(self._embed, embedder)
            wait([self._vectors[embedder]], _TOKENIZING_SECONDS)

    def vector(self, embedder: str) -> Vectors:
        self.needed_embedder = embedder
        self.embed_soon(embedder)
        return self._vectors[embedder].result()

    def _embed(self, embedder: str) -> Vectors:
        return cache_of(self.settings).get(
            (embedder, self.text),
            lambda: load_embedder(embedder, self.settings).embed_query(self.text),
            refresh=self.refresh,
        )

    def cached(self, target: SearchableScope, what: tuple[Any, ...], compute: Callable[[], T]) -> T:
        """A result that holds for as long as the scope doesn't change."""
        scope, settings = target.scope, self.settings
        # The sum tells apart scopes that only look alike, as after a database is restored.
        state = (scope.id, scope.version, hash(scope.packed_vector_sum))
        key = (state, settings.fusion_k, settings.vector_weight, what)
        return cache_of(settings).get(key, compute, refresh=self.refresh)

    def baseline(self, embedder: str) -> float:
        """Its cosine to text that has nothing to do with it."""
        return relevance.baseline(embedder, self.settings, self.vector(embedder))


@cache
def _embedding_threads(_process: int) -> ThreadPoolExecutor:
    """A forked child needs its own."""
    return ThreadPoolExecutor(os.cpu_count(), "precontext-query")


def vector_leg(
    connection: Connection,
    target: SearchableScope,
    query: Query,
    limit: int,
    among: Among,
    meanwhile: Callable[[], object] = lambda: None,
) -> Ranking:
    vector = query.vector(target.embedder)
    nearest = partial(vectors.nearest, connection, target.scope, vector, meanwhile=meanwhile)
    return sifted(nearest, limit, among)


def rank(
    connection: Connection,
    target: SearchableScope,
    query: Query,
    limit: int,
    mode: SearchMode,
    among: Among,
) -> Ranking:
    """The best passages of the scope, or `among` some of its numbers."""
    if mode == "keyword":
        return keyword_leg(connection, target, query.terms, limit, among).ranking()
    if mode == "vector":
        return vector_leg(connection, target, query, limit, among)
    query.embed_soon(target.embedder)
    candidates = max(limit, CANDIDATES)
    by_keyword = keyword_leg(connection, target, query.terms, candidates, among).ranking
    by_vector = vector_leg(connection, target, query, candidates, among, by_keyword)
    settings = query.settings
    return fuse(by_vector, by_keyword(), settings.fusion_k, settings.vector_weight)[:limit]
