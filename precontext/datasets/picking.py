"""Which points of a series to show."""

import heapq
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from precontext.datasets.tables import Array


def by_largest_error(times: Array, values: Array, first: Iterable[int], most: int) -> list[int]:
    """After `first`, always the point that lies farthest from the line through those so far.

    Every start of the list is the best choice of its size. It ends early once the line is exact.
    """
    picked = list(dict.fromkeys(first))
    x = (times - times[0]).astype(np.float64)
    noise = np.ptp(values) * 1e-9
    waiting: list[tuple[float, int, int, int]] = []

    def examine(left: int, right: int) -> None:
        if right - left > 1:
            slope = (values[right] - values[left]) / ((x[right] - x[left]) or 1)
            line = values[left] + slope * (x[left + 1 : right] - x[left])
            errors = np.abs(values[left + 1 : right] - line)
            worst = int(errors.argmax())
            if errors[worst] > noise:
                heapq.heappush(waiting, (-errors[worst], left + 1 + worst, left, right))

    for left, right in pairwise(sorted(picked)):
        examine(left, right)
    while waiting and len(picked) < most:
        _, worst, left, right = heapq.heappop(waiting)
        picked.append(worst)
        examine(left, worst)
        examine(worst, right)
    return picked


def by_lttb(times: Array, values: Array, count: int) -> list[int]:
    """Largest-Triangle-Three-Buckets."""
    from tsdownsample import LTTBDownsampler

    if count < 3:
        return [0, len(times) - 1][:count]
    sampler = LTTBDownsampler()  # type: ignore[no-untyped-call]
    picked: list[int] = sampler.downsample(times, values, n_out=count).tolist()
    return picked
