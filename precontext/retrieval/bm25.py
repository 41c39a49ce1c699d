"""BM25 over packed posting lists, with Lucene's idf, which is never negative."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from precontext.schemas.passages import Ranking
from precontext.storage.postings import ENTRY

K1 = 1.2
B = 0.75


def score(
    lists: Sequence[bytes], dead: NDArray[np.integer], passage_count: int, term_count: int
) -> tuple[NDArray[np.float64], list[float]]:
    """Scores by passage number, up to the highest that matches, and each list's idf."""
    entries = np.frombuffer(b"".join(lists), ENTRY)
    numbers = entries["number"].astype(np.intp)
    lengths = np.array([len(each) // ENTRY.itemsize for each in lists], np.intp)
    frequencies = entries["frequency"].astype(np.float64)
    matches = lengths
    if len(dead):
        is_alive = ~np.isin(numbers, dead)
        frequencies *= is_alive
        matches = np.bincount(np.arange(len(lists)).repeat(lengths)[is_alive], minlength=len(lists))
    idf = np.log1p((passage_count - matches + 0.5) / (matches + 0.5))
    damping = K1 * (1 - B) + (K1 * B * passage_count / max(term_count, 1)) * entries["length"]
    weights = (idf * (K1 + 1)).repeat(lengths) * frequencies / (frequencies + damping)
    return np.bincount(numbers, weights).astype(np.float64, copy=False), idf.tolist()


def best(
    scores: NDArray[np.float64], limit: int, among: NDArray[np.int64] | None = None
) -> Ranking:
    """Numbers with their scores, best first; the lower number wins a tie."""
    if among is None:
        numbers = np.flatnonzero(scores)
    else:
        numbers = among[among < len(scores)]
        numbers = numbers[scores[numbers] > 0]
    if len(numbers) > limit:
        found = scores[numbers]
        numbers = numbers[found >= np.partition(found, -limit)[-limit]]
    numbers = numbers[np.lexsort((numbers, -scores[numbers]))[:limit]]
    return list(zip(numbers.tolist(), scores[numbers].tolist(), strict=True))
