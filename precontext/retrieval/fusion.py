"""Reciprocal rank fusion, weighted for each query."""

from collections import defaultdict

import numpy as np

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
    legs = (by_vector, by_keyword)
    by_rank = (k + 1) / (k + 1 + np.arange(depth))
    if vector_weight is None:
        # A passage that a leg didn't return scored nothing there.
        padded = np.zeros((2, depth))
        for row, leg in zip(padded, legs, strict=True):
            row[: len(leg)] = [score for _, score in leg]
        top, lowest = padded[:, :1], padded[:, -1:]
        normalised = (padded - lowest + 1e-9) / (top - lowest + 1e-9)
        credits = _SCORE_SHARE * normalised + (1 - _SCORE_SHARE) * by_rank
        weights = (1 - normalised.mean(axis=1)) / (normalised.std(axis=1) + 1e-9) + 1e-3
    else:
        credits = np.stack([by_rank, by_rank])
        weights = np.array([vector_weight, 1 - vector_weight])
    credits *= weights[:, None] / weights.sum()
    fused: defaultdict[int, float] = defaultdict(float)
    for leg, leg_credits in zip(legs, credits.tolist(), strict=True):
        for (number, _), credit in zip(leg, leg_credits, strict=False):
            fused[number] += credit
    return sorted(fused.items(), key=lambda item: (-item[1], item[0]))
