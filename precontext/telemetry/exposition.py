"""Stored totals and gauges in Prometheus's format."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from precontext.telemetry.measures import ABOVE_ALL, MEASURES, SUM, Measure

_Totals = dict[tuple[Any, ...], float]


def stored(totals: Iterable[tuple[Any, ...]]) -> Iterator[Metric]:
    """Each total is a namespace, a series and its value."""
    by_name: dict[str, _Totals] = defaultdict(dict)
    for namespace, series, value in totals:
        name, *labels = json.loads(series)
        by_name[name][namespace, *labels] = value
    for measure in MEASURES:
        yield (_histogram if measure.bounds else _counter)(measure, by_name[measure.name])


def gauge(name: str, about: str, labels: Sequence[str], rows: Iterable[Sequence[Any]]) -> Metric:
    """Each row has its labels' values, and then its own."""
    family = GaugeMetricFamily(f"precontext_{name}", about, labels=labels)
    for *values, value in rows:
        family.add_metric(values, value)
    return family


def as_text(families: Iterable[Metric]) -> bytes:
    return generate_latest(_Collected(families))


@dataclass(frozen=True, slots=True)
class _Collected:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def _counter(measure: Measure, totals: _Totals) -> Metric:
    names = ("namespace", *measure.labels)
    family = CounterMetricFamily(f"precontext_{measure.name}", measure.about, labels=names)
    for labels, value in totals.items():
        family.add_metric(labels, value)
    return family


def _histogram(measure: Measure, totals: _Totals) -> Metric:
    names = ("namespace", *measure.labels)
    family = HistogramMetricFamily(f"precontext_{measure.name}", measure.about, labels=names)
    histograms: dict[tuple[str, ...], dict[Any, float]] = defaultdict(dict)
    for key, value in totals.items():
        histograms[key[:-1]][key[-1]] = value
    for labels, counts in histograms.items():
        total = counts.pop(SUM)
        buckets = [
            (str(float(bound)), sum(n for each, n in counts.items() if float(each) <= bound))
            for bound in measure.bounds
        ]
        family.add_metric(labels, [*buckets, (ABOVE_ALL, sum(counts.values()))], total)
    return family
