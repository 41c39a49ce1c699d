"""Metrics by group, as one query that any SQL database can run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from precontext.datasets.columns import Column
from precontext.datasets.formatting import in_zone, number, time_text
from precontext.datasets.periods import period_name
from precontext.datasets.tables import Expression, Table
from precontext.schemas.errors import InvalidInput

_SHARES = {"p50": 0.5, "p95": 0.95}


@dataclass(frozen=True)
class Dimension:
    title: str
    value: Expression
    column: Column | None = None
    period: str | None = None

    @property
    def is_time(self) -> bool:
        return bool(self.period or (self.column and self.column.is_time))

    def shown(self, value: Any, zone: str) -> Any:
        if self.period and value is not None:
            return period_name(_datetime(value), self.period)
        return shown_value(
            value, None if self.column and self.column.is_mixed else self.column, zone
        )


@dataclass(frozen=True)
class Measure:
    op: str
    """A metric's op, or `first` or `last`: the mean at a group's first or last time."""
    column: Column | None = None
    time: Column | None = None

    @property
    def title(self) -> str:
        if self.column is None:
            return self.op
        unit = f" in {self.column.unit}" if self.column.unit and self.is_numeric else ""
        return f"{self.op}({self.column.label}){unit}"

    @property
    def is_numeric(self) -> bool:
        return not self.op.startswith("count")

    def shown(self, value: Any, zone: str) -> Any:
        is_a_value = self.op in ("min", "max") and self.column and self.column.is_time
        value = shown_value(value, self.column if is_a_value else None, zone)
        is_computed = isinstance(value, float) and self.op not in ("min", "max")
        return float(number(value)) if is_computed else value

    def operand(self, table: Table) -> Expression:
        column = self.column
        if column is None:
            return sa.literal_column("1")
        is_extreme = self.op in ("min", "max")
        if is_extreme and column.is_time:
            return table.typed(column)
        value = table.number(column) if self.is_numeric else table.shown(column)
        if value is None:
            raise InvalidInput(f"{column.label!r} holds no numbers. Use count or count_distinct.")
        return value


@dataclass(frozen=True)
class Groups:
    rows: list[tuple[Any, ...]]
    """Dimensions, then measures, as the database gave them."""
    count: int
    """Of all groups, including those past the limit."""


def group(
    table: Table,
    dimensions: Sequence[Dimension],
    measures: Sequence[Measure],
    conditions: Sequence[Expression],
    limit: int = 1,
    order: str | None = None,
) -> Groups:
    """In the order of the first measure, or without `order` in that of the dimensions."""
    keys = [f"key{at}" for at in range(len(dimensions))]
    selected = [each.value.label(key) for each, key in zip(dimensions, keys, strict=True)]
    within = [each.value for each in dimensions]
    for at, measure in enumerate(measures):
        selected += _inputs(table, measure, f"m{at}", within)
    rows = sa.select(*selected).select_from(table.source).where(*conditions).subquery("picked")
    key_columns = [rows.c[key] for key in keys]
    results = [_aggregate(table, each, rows, f"m{at}") for at, each in enumerate(measures)]
    grouped = sa.select(*key_columns, *(each.label(f"r{at}") for at, each in enumerate(results)))
    groups = grouped.group_by(*key_columns).subquery("grouped")
    ordering: list[Any] = []
    for name in ["r0"] * bool(order) + keys:
        is_falling = name == "r0" and order == "desc"
        ordering.append(sa.case((groups.c[name].is_(None), 1), else_=0))  # Missing ones go last.
        ordering.append(groups.c[name].desc() if is_falling else groups.c[name])
    found = table.rows(sa.select(groups, sa.func.count().over()).order_by(*ordering).limit(limit))
    return Groups([row[:-1] for row in found], found[0][-1] if found else 0)


def outside(dimensions: Sequence[Dimension], rows: Sequence[Sequence[Any]]) -> Expression:
    """Matches what is in none of these groups."""
    if len(dimensions) == 1:
        keys = [row[0] for row in rows]
        value = dimensions[0].value
        missing = [value.is_(None)] if None in keys else []
        inside = sa.or_(value.in_([key for key in keys if key is not None]), *missing)
    else:
        inside = sa.or_(
            *(
                sa.and_(
                    *(
                        each.value == sa.literal(key) if key is not None else each.value.is_(None)
                        for each, key in zip(dimensions, row, strict=False)
                    )
                )
                for row in rows
            )
        )
    return sa.case((inside, 1), else_=0) == 0


def shown_value(value: Any, column: Column | None, zone: str) -> Any:
    """In JSON's types, with times as text."""
    if value is not None and column and column.is_time:
        is_date = column.type == "DATE"
        return time_text(in_zone(_datetime(value), None if is_date else zone), is_date)
    if value is not None and column and column.type == "BOOLEAN":
        return bool(value)
    if isinstance(value, Decimal):
        if value == value.to_integral_value():
            return int(value)
        # Money with more digits than a double holds is passed on as text.
        is_long = abs(value) >= 1e12 and Decimal(repr(float(value))) != value
        return number(value) if is_long else shown_value(float(value), None, zone)
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if isinstance(value, str | int | None) else str(value)


def _inputs(table: Table, measure: Measure, name: str, within: list[Expression]) -> list[Any]:
    value = measure.operand(table)
    if measure.time:
        time = sa.case((value.is_not(None), table.typed(measure.time)))
        end = sa.func.min(time) if measure.op == "first" else sa.func.max(time)
        value = sa.case((time == end.over(partition_by=within or None), value))
    elif measure.op in _SHARES and not table.has_percentiles:
        partition = [*within, sa.case((value.is_(None), 1), else_=0)]
        rank = sa.func.row_number().over(partition_by=partition, order_by=value) - 1
        wanted = (sa.func.count().over(partition_by=partition) - 1) * _SHARES[measure.op]
        return [value.label(name), sa.func.abs(rank - wanted).label(f"{name}_distance")]
    return [value.label(name)]


def _aggregate(table: Table, measure: Measure, rows: sa.Subquery, name: str) -> Expression:
    value, op = rows.c[name], measure.op
    if op in _SHARES:
        if table.has_percentiles:
            share: Expression = sa.literal_column(str(_SHARES[op]))
            return sa.func.quantile_cont(sa.cast(value, sa.Double), share)
        # The two values around the wanted rank, each weighted by how near it is.
        distance = rows.c[f"{name}_distance"]
        return sa.func.sum(sa.case((distance < 1, value * (1 - distance))))
    if op == "sum" and measure.column:
        return table.total(value, measure.column)
    if op == "count_distinct":
        return sa.func.count(sa.distinct(value))
    if op in ("avg", "first", "last") and measure.column:
        return table.mean(value, measure.column)
    return getattr(sa.func, op)(value)  # type: ignore[no-any-return]


def _datetime(value: date | str) -> datetime:
    return value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
