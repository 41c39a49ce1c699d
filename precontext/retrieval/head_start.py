"""Starts embedding a question before the database has said which embedder it needs."""

from collections.abc import Iterator
from contextlib import contextmanager

from precontext.retrieval.hybrid import Query
from precontext.settings import Settings
from precontext.text.questions import is_follow_up, is_small_talk


class HeadStart:
    """Bets that a client's request needs what its last one did. A lost bet changes no result."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._embedder: str | None = None

    @contextmanager
    def on(self, question: str | None, refresh: bool) -> Iterator[Query | None]:
        """The query, if the question is one as it stands."""
        if not question or is_small_talk(question) or is_follow_up(question):
            yield None
            return
        query = Query(question, self._settings, refresh)
        if embedder := self._embedder:
            query.embed_soon(embedder)
        yield query
        self._embedder = query.needed_embedder
