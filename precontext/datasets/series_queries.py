"""The tool `query_series`."""

from typing import get_args

import numpy as np
import sqlalchemy as sa

from precontext.datasets.aggregates import dimension_of, grouped_answer, notes_on
from precontext.datasets.answers import Answer
from precontext.datasets.arguments import MAX_ROWS, SeriesQuery
from precontext.datasets.columns import Column
from precontext.datasets.filters import between, condition_of
from precontext.datasets.formatting import moment, number
from precontext.datasets.grouping import Dimension, Measure, shown_value
from precontext.datasets.periods import Period
from precontext.datasets.series import Plan, in_time_order, points_of, time_column
from precontext.datasets.tables import Array, Expression, Table
from precontext.schemas.errors import InvalidInput

_ANOMALY_SCORE = 4
_TREND_BLOCKS = 12
_POINTS_IN_A_BLOCK_AT_LEAST = 25
_POINTS_BETWEEN_EPISODES = 3


def query_series(table: Table, query: SeriesQuery, plan: Plan | None) -> Answer:
    schema = table.schema
    zone = query.timezone or schema.zone
    time, column = _columns(table, query, plan)
    conditions = [condition_of(table, each, zone) for each in query.filters]
    conditions += between(table, time, query.start, query.end, zone)
    dimensions = [_dimension(table, name, time, zone) for name in query.group_by]
    if column is None:
        return grouped_answer(table, dimensions, [Measure("count")], conditions, zone)
    if query.op == "anomalies":
        if dimensions:
            raise InvalidInput("anomalies takes no group_by. Choose one series with filters.")
        return _anomalies(table, time, column, conditions, zone)
    if query.op == "delta_pct":
        return _changes(table, time, column, dimensions, conditions, zone)
    measure = Measure(query.op, column)
    measure.operand(table)
    answer = grouped_answer(table, dimensions, [measure], conditions, zone)
    if query.op in ("min", "max") and not dimensions and answer.rows[0][0] is not None:
        value, when = measure.operand(table), table.typed(time)
        first = sa.select(when).select_from(table.source).where(value.is_not(None), *conditions)
        ordering = value.desc() if query.op == "max" else value
        ((found,),) = table.rows(first.order_by(ordering, when).limit(1))
        where = f" {zone}" if time.is_zoned or query.timezone else ""
        answer.notes.append(f"First reached at {shown_value(found, time, zone)}{where}.")
    return answer


def _columns(table: Table, query: SeriesQuery, plan: Plan | None) -> tuple[Column, Column | None]:
    schema = table.schema
    first_time = next((each.name for each in schema.columns if each.is_time), None)
    time = query.time_column or (plan.time if plan else first_time)
    if time is None:
        raise InvalidInput("This dataset has no column of times. Use aggregate_query.")
    name = query.column
    if name is None and query.op != "count":
        numbers = [each.label for each in schema.columns if each.is_number]
        if plan is None or len(plan.values) > 1 or (plan.by and len(numbers) > 1):
            raise InvalidInput(f"Name a `column`. Those of numbers: {', '.join(numbers[:20])}.")
        name = plan.values[0]
    axis = plan.axis(schema) if plan and time == plan.time else time_column(schema, time)
    return axis, None if name is None else schema.column(name)


def _dimension(table: Table, name: str, time: Column, zone: str) -> Dimension:
    if name.lower() in get_args(Period):
        return dimension_of(table, time, name.lower(), zone)
    return dimension_of(table, table.schema.column(name), None, zone)


def _changes(
    table: Table,
    time: Column,
    column: Column,
    dimensions: list[Dimension],
    conditions: list[Expression],
    zone: str,
) -> Answer:
    """From first to last value or, by periods, from each mean to the next."""
    periods = [each for each in dimensions if each.period]
    if not periods:
        ends = [Measure("first", column, time), Measure("last", column, time)]
        ends[0].operand(table)
        answer = grouped_answer(table, dimensions, ends, conditions, zone)
        answer.rows = [[*row[:-2], _change(*row[-2:]), *row[-2:]] for row in answer.rows]
        answer.titles.insert(-2, "delta_pct")
        return answer
    if dimensions != periods[:1]:
        raise InvalidInput(
            "delta_pct takes a period or columns in group_by, not both. Use filters."
        )
    mean = Measure("avg", column)
    has_value = [mean.operand(table).is_not(None), table.typed(time).is_not(None)]
    answer = grouped_answer(table, periods, [mean], conditions + has_value, zone)
    means = [None, *(value for _, value in answer.rows)]
    answer.rows = [
        [period, _change(before, value), value]
        for before, (period, value) in zip(means, answer.rows, strict=False)
    ]
    answer.titles.insert(1, "delta_pct")
    answer.notes.append("Each change is that of the mean, from the row above.")
    return answer


def _change(before: float | None, after: float | None) -> float | None:
    if not before or after is None:
        return None
    return float(number((float(after) - float(before)) / abs(float(before)) * 100, 8))


def _anomalies(
    table: Table, time: Column, column: Column, conditions: list[Expression], zone: str
) -> Answer:
    times, values = in_time_order(*points_of(table, time, column, conditions))
    notes = notes_on(
        table, [Dimension("", table.typed(time), time)], [Measure("max", column)], conditions, zone
    )
    peaks, usual, scores = _unusual(values) if len(values) else ([], values, values)
    rows = [
        [
            shown_value(moment(int(times[at]), None), time, zone),
            shown_value(float(values[at]), None, zone),
            float(number(float(usual[at]), 4)),
            round(float(scores[at]), 1),
        ]
        for at in peaks[:MAX_ROWS]
    ]
    notes.append(
        f"Among {len(values):,} points, the peak of each run that lies over {_ANOMALY_SCORE} "
        "robust deviations (score) from the trend, strongest first."
    )
    titles = [time.label, column.label, "usual", "score"]
    return Answer(titles, rows, len(peaks), notes, advice="They are weaker.")


def _unusual(values: Array) -> tuple[list[int], Array, Array]:
    places = np.arange(len(values))
    blocks = np.array_split(
        places, max(min(len(values) // _POINTS_IN_A_BLOCK_AT_LEAST, _TREND_BLOCKS), 1)
    )
    middles = np.array([block.mean() for block in blocks])
    medians = np.array([np.median(values[block]) for block in blocks])
    usual = np.interp(places, middles, medians)
    if len(blocks) > 2:  # A steady trend goes on past the first and the last block's middle.
        slope = np.median(np.diff(medians) / np.diff(middles))
        usual += slope * (places - places.clip(middles[0], middles[-1]))
    distances = np.abs(values - usual)
    # The 90th percentile lets a daily cycle pass as usual, which the median would not.
    spread = max(np.median(distances) / 0.6745, np.quantile(distances, 0.9, method="lower") / 1.645)
    spread = max(spread or distances.mean() * 1.25, np.abs(values).max() * 1e-9)
    scores = distances / (spread or 1)
    far = np.flatnonzero(scores > _ANOMALY_SCORE)
    runs = np.split(far, np.flatnonzero(np.diff(far) > _POINTS_BETWEEN_EPISODES) + 1)
    peaks = [int(run[scores[run].argmax()]) for run in runs if len(run)]
    return sorted(peaks, key=lambda at: -scores[at]), usual, scores
