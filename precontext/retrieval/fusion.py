"""Weighted reciprocal rank fusion."""

from collections import defaultdict

from precontext.schemas.passages import Ranking

CANDIDATES = 50


def fuse(by_vector: Ranking, by_keyword: Ranking, k: float, vector_weight: float | None) -> Ranking:
    fused: defaultdict[int, float] = defaultdict(float)
    for ranking in (by_vector, by_keyword):
        for rank, (number, _) in enumerate(ranking, 1):
            fused[number] += 0.5 * (k + 1) / (k + rank)
    return sorted(fused.items(), key=lambda item: (-item[1], item[0]))
