"""The counters and histograms that PostgreSQL keeps, and what each write adds to them."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from precontext.schemas.models import family_of
from precontext.schemas.usage import NewUsage

REQUEST_BOUNDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_MODEL_BOUNDS = (0.1, 0.25, 0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120, 300)
_JOB_BOUNDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1_800, 7_200)

SUM = "sum"
ABOVE_ALL = "+Inf"

Amounts = dict[str, float]
"""By series. A series is a JSON array: a name, its labels' values, and a bucket if it has any."""


@dataclass(frozen=True, slots=True)
class Measure:
    name: str
    about: str
    labels: tuple[str, ...]
    bounds: tuple[float, ...] = ()
    """A histogram's buckets. A counter has none."""

    def of(self, value: float | None, *labels: str) -> Amounts:
        """What one observation adds. An unknown value adds nothing."""
        if value is None:
            return {}
        if not self.bounds:
            return {self._series(*labels): value}
        bucket = (*self.bounds, ABOVE_ALL)[bisect_left(self.bounds, value)]
        return {self._series(*labels, bucket): 1, self._series(*labels, SUM): value}

    def _series(self, *parts: object) -> str:
        return json.dumps([self.name, *parts])


_MODEL = ("model",)
REQUESTS = Measure("usage_requests", "Requests to models.", (*_MODEL, "outcome"))
INPUT = Measure("usage_input_tokens", "As providers counted them, cached ones too.", _MODEL)
OUTPUT = Measure("usage_output_tokens", "As providers counted them.", _MODEL)
CACHED = Measure("usage_cached_tokens", "Input read from the provider's cache.", _MODEL)
CACHE_WRITES = Measure("usage_cache_write_tokens", "Input written to that cache.", _MODEL)
COST = Measure("usage_cost_usd", "As given, or by the model's prices.", _MODEL)
UNPRICED = Measure("usage_unpriced_requests", "Requests that the cost leaves out.", _MODEL)
SLOTS = Measure("usage_slot_tokens", "Recorded prompts' tokens.", (*_MODEL, "slot"))
COUNTED = Measure("usage_counted_tokens", "Recorded prompts' tokens in all.", _MODEL)
UNCOMPRESSED = Measure("usage_uncompressed_tokens", "Had nothing been shortened.", _MODEL)
FIRST_TOKEN = Measure("usage_first_token_seconds", "Time to first token.", _MODEL, _MODEL_BOUNDS)
LATENCY = Measure("usage_latency_seconds", "End-to-end time.", _MODEL, _MODEL_BOUNDS)
ASSEMBLY = Measure("usage_assembly_seconds", "Recorded prompts' assembly.", (), REQUEST_BOUNDS)
JOBS = Measure("job_seconds", "From a job's acceptance until it is done.", ("kind",), _JOB_BOUNDS)

MEASURES = (
    *(REQUESTS, INPUT, OUTPUT, CACHED, CACHE_WRITES, COST, UNPRICED, SLOTS, COUNTED),
    *(UNCOMPRESSED, FIRST_TOKEN, LATENCY, ASSEMBLY, JOBS),
)


def of_usage(usage: NewUsage) -> Amounts:
    # A model's name is the caller's text, and each new one would be a series for good.
    model = family_of(usage.model) or "other"
    cost = usage.cost()
    return _total(
        [
            REQUESTS.of(1, model, usage.outcome),
            INPUT.of(usage.input_tokens, model),
            OUTPUT.of(usage.output_tokens, model),
            CACHED.of(usage.cached_tokens, model),
            CACHE_WRITES.of(usage.cache_write_tokens, model),
            COST.of(cost, model),
            UNPRICED.of(int(cost is None and usage.input_tokens is not None), model),
            *(SLOTS.of(tokens, model, slot) for slot, tokens in usage.tokens_by_slot.items()),
            COUNTED.of(usage.counted_tokens, model),
            UNCOMPRESSED.of(usage.uncompressed_tokens or usage.counted_tokens, model),
            FIRST_TOKEN.of(usage.time_to_first_token_seconds, model),
            LATENCY.of(usage.latency_seconds, model),
            ASSEMBLY.of(usage.assembly_seconds),
        ]
    )


def of_jobs(finished: Iterable[tuple[Any, ...]]) -> Amounts:
    """Each is a job's kind and its seconds."""
    return _total(JOBS.of(seconds, kind) for kind, seconds in finished)


def _total(parts: Iterable[Amounts]) -> Amounts:
    total: Counter[str] = Counter()
    for amounts in parts:
        total.update(amounts)
    return dict(total)
