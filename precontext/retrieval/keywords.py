"""The keyword leg. In a large scope, its cost doesn't grow with how common the query's terms are.

There, the rarer terms' lists choose the candidates, which are then scored on all terms.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from precontext.retrieval import bm25
from precontext.retrieval.filtering import Among, Sieve, sifted
from precontext.schemas.passages import Ranking
from precontext.storage import postings
from precontext.storage.database import Connection
from precontext.storage.scopes import SearchableScope

EXACT_UP_TO_PASSAGES = 20_000
FEWEST_ENTRIES, MOST_ENTRIES = 20_000, 120_000
SPARE_CANDIDATES = 100
_FEW_ENOUGH_TO_SCORE_ALL = 1_200


@dataclass(frozen=True, slots=True)
class KeywordLeg:
    ranking: Callable[[], Ranking]
    """Needs no database, so its first call can overlap with the vector leg."""
    idf: dict[str, float]
    """Of each of the query's terms, also those that no passage has."""

    @property
    def coverage(self) -> Ranking:
        whole = sum(self.idf.values())
        return [(number, score / whole) for number, score in self.ranking()]


def keyword_leg(
    connection: Connection, target: SearchableScope, terms: list[str], limit: int, among: Among
) -> KeywordLeg:
    if target.scope.passage_count > EXACT_UP_TO_PASSAGES:
        return _by_rarer_terms(connection, target, terms, limit, among)
    return _by_all_terms(connection, target, terms, limit, among)


def _by_all_terms(
    connection: Connection, target: SearchableScope, terms: list[str], limit: int, among: Among
) -> KeywordLeg:
    lists = postings.read(connection, target.scope.id, terms)
    scores, idf = bm25.of_lists(lists, np.frombuffer(target.dead_numbers, ">i4"), target.scope)
    return _leg(sifted(scores.best, limit, among), terms, idf)


def _by_rarer_terms(
    connection: Connection, target: SearchableScope, terms: list[str], limit: int, among: Among
) -> KeywordLeg:
    scope, depth = target.scope, limit + SPARE_CANDIDATES
    lists = postings.read_shortest(connection, scope.id, terms, FEWEST_ENTRIES, MOST_ENTRIES)
    scores, idf = bm25.of_lists(lists, np.frombuffer(target.dead_numbers, ">i4"), scope)
    if all(each.entries or not each.size for each in lists):
        return _leg(sifted(scores.best, limit, among), terms, idf)
    if among is None or isinstance(among, Sieve) or len(among) > _FEW_ENOUGH_TO_SCORE_ALL:
        candidates = [number for number, _ in sifted(scores.best, depth, among)]
        if len(candidates) < limit:
            return _by_all_terms(connection, target, terms, limit, among)
    else:
        candidates = among.tolist()
    passages = postings.terms_of(connection, scope.id, candidates)
    ranking = cache(lambda: bm25.of_passages(passages, terms, idf, scope).best(limit))
    return KeywordLeg(ranking, dict(zip(terms, idf.tolist(), strict=True)))


def _leg(ranking: Ranking, terms: list[str], idf: bm25.Floats) -> KeywordLeg:
    return KeywordLeg(lambda: ranking, dict(zip(terms, idf.tolist(), strict=True)))
