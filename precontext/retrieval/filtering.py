"""Applying a metadata filter: list the passages that it admits or, if they are many, sift hits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from precontext.schemas.passages import Numbers, Ranking
from precontext.storage import filters, passages
from precontext.storage.database import Connection
from precontext.storage.scopes import Scope

LISTED_UP_TO_PASSAGES = 3_000
_SAMPLED = 128
_LEAST_SHARE = 0.04
# Listing costs in proportion to share × passages, and sifting to 1 / share.
_BREAK_EVEN = 1_000
# Hits are no fair sample of a scope, so more are fetched than the share would need.
_SURPLUS = (1.6, 6)


@dataclass(frozen=True, slots=True)
class Sieve:
    """A filter that admits too many passages to list them for each query."""

    share: float
    admitted_of: Callable[[list[int]], Numbers]
    all_admitted: Callable[[], Numbers]


Among = Numbers | Sieve | None
"""Which of a scope's passages a search may return. None for all."""


def admitted(
    connection: Connection,
    scope: Scope,
    where: Mapping[str, Any],
    cached: Callable[[str, Callable[[], Any]], Any],
) -> Among:
    """`cached` keeps a result under a name, for as long as the scope and the filter are these."""
    admitted_of = partial(filters.admitted_of, connection, scope.id, where)
    all_admitted = cache(
        lambda: cached("all", lambda: passages.numbers_where(connection, scope, where))
    )
    if scope.passage_count > LISTED_UP_TO_PASSAGES:
        share = cached("share", lambda: filters.share_admitted(connection, scope, where, _SAMPLED))
        if share >= _LEAST_SHARE and share**2 * scope.passage_count >= _BREAK_EVEN:
            return Sieve(share, admitted_of, all_admitted)
    return np.asarray(all_admitted())


def count(among: Among, scope: Scope) -> int:
    """An estimate, for a sieve."""
    if among is None:
        return scope.passage_count
    return int(among.share * scope.passage_count) if isinstance(among, Sieve) else len(among)


def sifted(rank: Callable[[int, Numbers | None], Ranking], limit: int, among: Among) -> Ranking:
    """What `rank` gives among the admitted passages: always the full limit, if there is one."""
    if not isinstance(among, Sieve):
        return rank(limit, among)
    for surplus in _SURPLUS:
        depth = int(surplus * limit / among.share)
        hits = rank(depth, None)
        passing = set(among.admitted_of([number for number, _ in hits]).tolist())
        if len(passing) >= limit or len(hits) < depth:
            return [hit for hit in hits if hit[0] in passing][:limit]
    return rank(limit, among.all_admitted())
