"""The distribution of numbers, in a bounded size that can be merged."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from precontext.datasets.tables import Array

_CENTROIDS = 200


class Quantiles(BaseModel):
    """Exact after one load or while there are few distinct values, and else within about 0.5% of
    the rank. Unlike a KLL sketch it draws no random numbers, so equal data give equal prompts."""

    values: list[float]
    weights: list[int]
    is_complete: bool
    """Whether the values are all that occur, and not the means of groups."""
    p50: float
    p95: float
    is_exact: bool

    @classmethod
    def of(cls, values: Array, weights: Array, is_complete: bool = True) -> Self:
        """From distinct values in rising order, and how often each occurs."""
        values, ends = values.astype(float), np.cumsum(weights)
        ranks = np.array([0.5, 0.95]) * (ends[-1] - 1)
        if is_complete:
            below, above = (
                values[np.searchsorted(ends, rounded(ranks), side="right")]
                for rounded in (np.floor, np.ceil)
            )
            p50, p95 = below + (above - below) * (ranks % 1)
        else:
            p50, p95 = np.interp(ranks, ends - (weights + 1) / 2, values)
        is_exact = is_complete
        if len(values) > 2 * _CENTROIDS:
            edges = np.searchsorted(ends, np.arange(_CENTROIDS) * ends[-1] / _CENTROIDS, "right")
            # A frequent value keeps a group of its own.
            heavy = edges[1:][edges[1:] == edges[:-1]] + 1
            starts = np.union1d(edges, heavy[heavy < len(values)])
            sums = np.add.reduceat(values * (weights / ends[-1]), starts)
            weights = np.add.reduceat(weights, starts)
            values, is_complete = sums / (weights / ends[-1]), False
        return cls(
            values=values.tolist(),
            weights=weights.tolist(),
            is_complete=is_complete,
            p50=p50,
            p95=p95,
            is_exact=is_exact,
        )

    def merged(self, other: Self) -> Self:
        values, places = np.unique(self.values + other.values, return_inverse=True)
        weights = np.bincount(places, self.weights + other.weights).astype(np.int64)
        return self.of(values, weights, self.is_complete and other.is_complete)
