"""The tool `aggregate_query`."""

import math
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from precontext.datasets.answers import OTHER, Answer, Row
from precontext.datasets.arguments import MAX_ROWS, AggregateQuery, Histogram, Metric
from precontext.datasets.columns import Column
from precontext.datasets.filters import condition_of
from precontext.datasets.formatting import cell, number
from precontext.datasets.grouping import Dimension, Measure, group, outside
from precontext.datasets.tables import Expression, Table
from precontext.schemas.errors import InvalidInput


def aggregate_query(table: Table, query: AggregateQuery) -> Answer:
    zone = query.timezone or table.schema.zone
    conditions = [condition_of(table, each, zone) for each in query.filters]
    measures = [_measure(table, each) for each in query.metrics] or [Measure("count")]
    if query.histogram:
        if query.group_by or query.top_k:
            raise InvalidInput("A histogram takes filters and metrics, but no group_by or top_k.")
        return _histogram(table, query.histogram, measures, conditions, zone)
    columns = [table.schema.column(name) for name in query.group_by]
    if query.period and not any(column.is_time for column in columns):
        raise InvalidInput("`period` needs a column of times in group_by.")
    dimensions = [dimension_of(table, column, query.period, zone) for column in columns]
    is_timeline = any(each.is_time for each in dimensions) and not query.top_k
    order = query.order or (None if is_timeline else "desc")
    return grouped_answer(table, dimensions, measures, conditions, zone, order, query.top_k)


def dimension_of(table: Table, column: Column, period: str | None, zone: str) -> Dimension:
    if period and column.is_time:
        return Dimension(period, table.period(column, period, zone), column, period)
    unit = f" in {column.unit}" if column.unit and not column.is_mixed else ""
    return Dimension(column.label + unit, table.shown(column), column)


def grouped_answer(
    table: Table,
    dimensions: Sequence[Dimension],
    measures: Sequence[Measure],
    conditions: list[Expression],
    zone: str,
    order: str | None = None,
    top_k: int | None = None,
    limit: int = MAX_ROWS,
) -> Answer:
    notes = notes_on(table, dimensions, measures, conditions, zone)
    # Counted to tell "no rows" from "rows without values".
    counted = [*measures, Measure("count")]
    groups = group(table, dimensions, counted, conditions, min(top_k or limit, limit), order)
    parts: list[Dimension | Measure] = [*dimensions, *measures]
    if not any(row[-1] for row in groups.rows):
        notes.append("No rows match. Text has to match exactly; the filter contains is looser.")

    def shown(row: Sequence[Any], parts: Sequence[Dimension | Measure]) -> Row:
        return [part.shown(value, zone) for part, value in zip(parts, row, strict=False)]

    def rest(count: int) -> Row:
        others = [*conditions, outside(dimensions, groups.rows[:count])]
        return [OTHER] * len(dimensions) + shown(
            group(table, [], measures, others).rows[0], measures
        )

    rows = [shown(row, parts) for row in groups.rows]
    has_rest = bool(dimensions) and order is not None
    return Answer(
        [each.title for each in parts], rows, groups.count, notes, rest if has_rest else None
    )


def notes_on(
    table: Table,
    dimensions: Sequence[Dimension],
    measures: Sequence[Measure],
    conditions: list[Expression],
    zone: str,
) -> list[str]:
    """The time zone, and the values that a sum or a period had to pass over."""
    typed = [each.column for each in measures if each.column and each.is_numeric]
    typed += [each.column for each in dimensions if each.column and each.period]
    notes = []
    for column in {
        each.position: each for each in typed if not each.type or each.has_text
    }.values():
        value = table.typed(column) if column.is_time else table.number(column)
        assert value is not None  # Or the measure's operand would have been refused.
        text = table.shown(column)
        stray = sa.func.min(sa.case((value.is_(None), text)))
        query = sa.select(sa.func.count(text), sa.func.count(value), stray).select_from(
            table.source
        )
        ((filled, usable, example),) = table.rows(query.where(*conditions))
        family = "times" if column.is_time else "numbers"
        if filled and not usable:
            raise InvalidInput(
                f"{column.label!r} holds text such as {cell(example, 40)}, not {family}. "
                "Use count or count_distinct, or group by it."
            )
        if filled > usable:
            notes.append(
                f"Left out: {filled - usable:,} of the {filled:,} values of {cell(column.label)}, "
                f"which aren't {family}, such as {cell(example, 40)}."
            )
    shown = [*typed, *(each.column for each in dimensions if each.column)]
    if any(each.type == "TIMESTAMP" and (each.is_zoned or zone != "UTC") for each in shown):
        assumed = "" if any(each.is_zoned for each in shown) else ", taking the stored ones as UTC"
        notes.append(f"Times are in {zone}{assumed}.")
    return notes


def _measure(table: Table, metric: Metric) -> Measure:
    if metric.column in (None, "*", ""):
        if metric.op != "count":
            raise InvalidInput(f"The metric {metric.op} needs a `column`.")
        return Measure("count")
    measure = Measure(metric.op, table.schema.column(metric.column or ""))
    measure.operand(table)
    return measure


def _histogram(
    table: Table,
    histogram: Histogram,
    measures: list[Measure],
    conditions: list[Expression],
    zone: str,
) -> Answer:
    column = table.schema.column(histogram.column)
    value = Measure("sum", column).operand(table)
    ends = [Measure("min", column), Measure("max", column)]
    notes = notes_on(table, [], [*ends, *measures], conditions, zone)
    low, high = group(table, [], ends, conditions).rows[0]
    titles = ["from", "below", *(each.title for each in measures)]
    if low is None:
        return Answer(titles, [], 0, [*notes, "No rows match."])
    low, high = float(low), float(high)
    bins = histogram.bins if high > low else 1
    digits = (
        min(6 + math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))), 15)
        if bins > 1
        else 15
    )
    inner = [float(number(low + (high - low) * at / bins, digits)) for at in range(1, bins)]
    edges = [low, *inner, high]
    place = sa.case(*((value < edge, at) for at, edge in enumerate(inner)), (sa.true(), bins - 1))
    found = group(table, [Dimension("", place)], measures, [*conditions, value.is_not(None)], bins)
    by_bin = {row[0]: row[1:] for row in found.rows}
    nothing = [None if each.is_numeric else 0 for each in measures]
    rows = [
        [edges[at], edges[at + 1]]
        + [
            each.shown(result, zone)
            for each, result in zip(measures, by_bin.get(at, nothing), strict=True)
        ]
        for at in range(bins)
    ]
    notes.append(f"Bins of {cell(column.label)}; the last includes its end.")
    return Answer(titles, rows, bins, notes, advice="Use fewer bins.")
