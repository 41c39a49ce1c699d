"""Reciprocal rank fusion, weighted for each query."""

import math
from collections import defaultdict
from operator import itemgetter

from precontext.schemas.passages import Ranking

CANDIDATES = 50

# How much of a hit's credit comes from its normalised score; the rest comes from its rank.
_SCORE_SHARE = 0.8


def fuse(by_vector: Ranking, by_keyword: Ranking, k: float, vector_weight: float | None) -> Ranking:
    """Scores run from 0 to 1. With a fixed `vector_weight`, this is plain weighted RRF.

    Otherwise a leg weighs as much as its top hit stands out from its others: a leg that has no
    clear answer would only drag the other down.
    """
    depth = max(len(by_vector), len(by_keyword))
    if not depth:
        return []
    by_rank = [(k + 1) / (k + 1 + rank) for rank in range(depth)]
    if vector_weight is None:
        weighted = [_by_score(leg, by_rank) for leg in (by_vector, by_keyword)]
    else:
        weighted = [(vector_weight, by_rank), (1 - vector_weight, by_rank)]
    total = sum(weight for weight, _ in weighted)
    fused: defaultdict[int, float] = defaultdict(float)
    for leg, (weight, credits) in zip((by_vector, by_keyword), weighted, strict=True):
        for (number, _), credit in zip(leg, credits, strict=False):
            fused[number] += credit * weight / total
    return sorted(sorted(fused.items()), key=itemgetter(1), reverse=True)


def _by_score(leg: Ranking, by_rank: list[float]) -> tuple[float, list[float]]:
    """The leg's weight, and each hit's credit. For so few, numpy takes longer than lists."""
    depth = len(by_rank)
    # A passage that the leg didn't return scored nothing there.
    scores = [score for _, score in leg] + [0.0] * (depth - len(leg))
    lowest, spread = scores[-1], scores[0] - scores[-1] + 1e-9
    normalised = [(score - lowest + 1e-9) / spread for score in scores]
    mean = sum(normalised) / depth
    deviation = math.dist(normalised, [mean] * depth) / math.sqrt(depth)
    credits = [
        _SCORE_SHARE * share + (1 - _SCORE_SHARE) * of_rank
        for share, of_rank in zip(normalised, by_rank, strict=True)
    ]
    return (1 - mean) / (deviation + 1e-9) + 1e-3, credits
