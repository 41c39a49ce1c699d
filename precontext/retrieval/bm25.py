"""BM25 over packed posting lists, with Lucene's idf, which is never negative."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from precontext.schemas.passages import Numbers, Ranking
from precontext.storage.postings import ENTRY, PostingList
from precontext.storage.scopes import Scope

K1 = 1.2
B = 0.75

Floats = NDArray[np.float64]

# With fewer matches than one number in so many, sorting them beats an array of all numbers.
_SPARSE_FROM = 16


@dataclass(frozen=True, slots=True)
class Scores:
    numbers: Numbers
    values: Floats

    def best(self, limit: int, among: Numbers | None = None) -> Ranking:
        """Best first; the lower number wins a tie."""
        numbers, values = self.numbers, self.values
        if among is not None:
            is_among = np.isin(numbers, among)
            numbers, values = numbers[is_among], values[is_among]
        if len(numbers) > limit:
            is_high = values >= np.partition(values, -limit)[-limit]
            numbers, values = numbers[is_high], values[is_high]
        order = np.lexsort((numbers, -values))[:limit]
        return list(zip(numbers[order].tolist(), values[order].tolist(), strict=True))


def of_lists(
    lists: Sequence[PostingList], dead: NDArray[np.integer], scope: Scope
) -> tuple[Scores, Floats]:
    """The scores from those lists that were read, and the idf of all."""
    entries = np.frombuffer(b"".join(each.entries for each in lists), ENTRY)
    sizes = np.array([len(each.entries) // ENTRY.itemsize for each in lists], np.intp)
    matches = np.array([each.size for each in lists], np.intp)
    if len(dead):
        is_dead = np.isin(entries["number"], dead)
        of_dead = np.bincount(np.arange(len(lists)).repeat(sizes)[is_dead], minlength=len(lists))
        entries, sizes = entries[~is_dead], sizes - of_dead
        matches = np.minimum(matches - of_dead, scope.passage_count)
    idf = np.log1p((scope.passage_count - matches + 0.5) / (matches + 0.5))
    weights = idf.repeat(sizes) * _saturated(entries["frequency"], entries["length"], scope)
    numbers = entries["number"].astype(np.int64)
    if len(numbers) * _SPARSE_FROM < scope.next_number:
        numbers, places = np.unique(numbers, return_inverse=True)
        return Scores(numbers, _sums(places, weights)), idf
    totals = _sums(numbers, weights)
    numbers = np.flatnonzero(totals > 0)
    return Scores(numbers, totals[numbers]), idf


def of_passages(
    passages: Sequence[tuple[int, bytes]], terms: Sequence[str], idf: Floats, scope: Scope
) -> Scores:
    """The same scores, from each passage's number and its own terms."""
    column_of = {term.encode(): column for column, term in enumerate(terms)}
    frequencies = np.zeros((len(passages), len(terms)))
    lengths = np.zeros((len(passages), 1))
    for row, (_, joined) in enumerate(passages):
        own = joined.split()
        lengths[row] = len(own)
        if columns := [column_of[term] for term in filter(column_of.__contains__, own)]:
            frequencies[row] = np.bincount(columns, minlength=len(terms))
    totals = (_saturated(frequencies, lengths, scope) * idf).sum(axis=1)
    numbers = np.array([number for number, _ in passages], np.int64)
    return Scores(numbers[totals > 0], totals[totals > 0])


def _sums(places: NDArray[np.integer], weights: Floats) -> Floats:
    return np.bincount(places, weights).astype(np.float64, copy=False)


def _saturated(frequencies: NDArray[Any], lengths: NDArray[Any], scope: Scope) -> Floats:
    counts: Floats = frequencies.astype(np.float64)
    per_term = K1 * B * scope.passage_count / max(scope.term_count, 1)
    damping: Floats = K1 * (1 - B) + per_term * lengths
    return (K1 + 1) * counts / (counts + damping)
