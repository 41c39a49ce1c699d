"""Metrics of the HTTP service's requests. They live in memory, since reads write nothing."""

import os
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from precontext.schemas.results import Context
from precontext.telemetry.measures import REQUEST_BOUNDS
from precontext.telemetry.sharing import FOLDER_VARIABLE

_REGISTRY = CollectorRegistry()
_SERIES_KEPT = 16_384


def _counter(name: str, about: str, *labels: str) -> Counter:
    return Counter(f"precontext_{name}", about, ("namespace", *labels), registry=_REGISTRY)


def _seconds(name: str, about: str, *labels: str) -> Histogram:
    names = ("namespace", *labels)
    return Histogram(f"precontext_{name}", about, names, registry=_REGISTRY, buckets=REQUEST_BOUNDS)


_REQUESTS = _counter("http_requests", "Requests answered.", "route", "status")
_DURATION = _seconds("http_request_seconds", "Time to answer a request.", "route")
_ASSEMBLY = _seconds("prompt_assembly_seconds", "Served prompts' assembly.")
_SLOTS = _counter("prompt_slot_tokens", "Served prompts' tokens.", "slot")
_UNCOMPRESSED = _counter("prompt_uncompressed_tokens", "Had nothing been shortened.")


@lru_cache(_SERIES_KEPT)
def _series(metric: Counter | Histogram, *labels: object) -> Any:
    """`labels` checks its arguments and takes a lock, which is most of an observation's time."""
    return metric.labels(*labels)


def count_request(namespace: str, route: str, status: int, seconds: float) -> None:
    _series(_REQUESTS, namespace, route, status).inc()
    _series(_DURATION, namespace, route).observe(seconds)


def count_prompt(namespace: str, context: Context) -> None:
    _series(_ASSEMBLY, namespace).observe(context.assembly_seconds)
    _series(_UNCOMPRESSED, namespace).inc(context.uncompressed_tokens)
    for name, slot in context.slots.items():
        _series(_SLOTS, namespace, name).inc(slot.used)


def collect(namespace: str | None) -> Iterable[Metric]:
    """Of one namespace or of all, summed over the processes that share a port."""
    source: Any = _REGISTRY
    if FOLDER_VARIABLE in os.environ:
        source = MultiProcessCollector(None)  # type: ignore[no-untyped-call]
    for family in source.collect():
        family.samples = [
            sample
            for sample in family.samples
            if namespace in (None, sample.labels.get("namespace"))
            and not sample.name.endswith("_created")
        ]
        yield family
