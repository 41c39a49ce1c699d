"""Series of points in time, reduced to a bounded outline that can be merged."""

import re
from collections.abc import Sequence
from typing import Self

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict

from precontext.datasets.columns import Column, Schema
from precontext.datasets.formatting import cell
from precontext.datasets.profiles import Profile
from precontext.datasets.quantiles import Quantiles
from precontext.datasets.tables import Array, Expression, Table
from precontext.schemas.errors import InvalidInput

MAX_SERIES = 12

_DEFAULT_COLUMNS = 4
_CLOCK = re.compile(r"([01]?\d|2[0-3])(:[0-5]\d(:[0-5]\d)?|\.[0-5]\d\.[0-5]\d)")
_BUCKETS = 4_096
_POINTS_KEPT_WHOLE = 8_192


class Plan(BaseModel):
    """What a chart shows. Columns are named by their names."""

    time: str
    values: list[str]
    by: str | None = None
    clock: str | None = None
    """The column with the times of day, where `time` has only dates."""

    def axis(self, schema: Schema) -> Column:
        time = time_column(schema, self.time)
        if self.clock is None:
            return time
        joined = {"type": "TIMESTAMP", "is_zoned": bool(schema.source.timezone)}
        return time.model_copy(
            update=joined | {"clock_position": schema.column(self.clock).position}
        )


class Series(BaseModel):
    """A long one keeps the first, last, lowest and highest point of each bucket of time."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    column: str
    packed_times: bytes
    packed_values: bytes
    bucket_microseconds: int
    """A power of two, so that the buckets of two outlines nest. 0 if no point was dropped."""
    count: int
    total: float
    quantiles: Quantiles

    @property
    def times(self) -> Array:
        return np.frombuffer(self.packed_times, "<i8")

    @property
    def values(self) -> Array:
        return np.frombuffer(self.packed_values, "<f8")

    @classmethod
    def of(cls, column: str, times: Array, values: Array, is_whole: bool = False) -> Self:
        quantiles = Quantiles.of(*np.unique(values, return_counts=True))
        bucket = int(len(times) > _POINTS_KEPT_WHOLE and not is_whole)
        return cls._reduced(column, times, values, bucket, len(values), values.sum(), quantiles)

    def merged(self, other: Self) -> Self:
        is_long = int(self.count + other.count > _POINTS_KEPT_WHOLE)
        return self._reduced(
            self.column,
            np.concatenate([self.times, other.times]),
            np.concatenate([self.values, other.values]),
            max(self.bucket_microseconds, other.bucket_microseconds, is_long),
            *(self.count + other.count, self.total + other.total),
            self.quantiles.merged(other.quantiles),
        )

    @classmethod
    def _reduced(
        cls,
        column: str,
        times: Array,
        values: Array,
        bucket: int,
        count: int,
        total: float,
        quantiles: Quantiles,
    ) -> Self:
        times, values = in_time_order(times, values)
        if bucket:
            bucket, starts = _buckets(times, bucket)
            kept = _corners(values, starts)
            times, values = times[kept], values[kept]
        return cls(
            column=column,
            packed_times=times.astype("<i8").tobytes(),
            packed_values=values.astype("<f8").tobytes(),
            bucket_microseconds=bucket,
            count=count,
            total=total,
            quantiles=quantiles,
        )


def default_plan(schema: Schema, profile: Profile) -> Plan | None:
    """The first time column and the first numbers, or one number for each of a few hosts."""
    columns = schema.columns
    numbers = [each for each in columns if is_measure(each, profile)]
    time = default_time(schema, profile)
    if time is None or not numbers:
        return None
    if clock := _clock_beside(time, schema, profile):
        values = [each.name for each in numbers[:_DEFAULT_COLUMNS]]
        return Plan(time=time.name, values=values, clock=clock.name)
    sketch = profile.sketch(time)
    rows_per_time = sketch.filled / max(sketch.distinct, 1)
    for column in columns:
        labels = profile.sketch(column)
        groups = labels.distinct
        is_label = profile.kind(column) in ("category", "id") and 1 < groups <= MAX_SERIES
        # No label may have more rows than there are times, give or take that count's error.
        if is_label and rows_per_time > 1.3 and max(labels.top.values()) <= 1.15 * sketch.distinct:
            shown = numbers[: max(_DEFAULT_COLUMNS // groups, 1)]
            return Plan(time=time.name, values=[each.name for each in shown], by=column.name)
    return Plan(time=time.name, values=[each.name for each in numbers[:_DEFAULT_COLUMNS]])


def is_measure(column: Column, profile: Profile) -> bool:
    return column.is_number and profile.kind(column) in ("number", "text")


def default_time(schema: Schema, profile: Profile) -> Column | None:
    if name := schema.source.time_column:
        return time_column(schema, name)
    times = [column for column in schema.columns if column.is_time]
    most = max((profile.sketch(column).filled for column in times), default=0)
    return next((each for each in times if profile.sketch(each).filled * 2 >= most), None)


def time_column(schema: Schema, name: str) -> Column:
    column = schema.column(name)
    if not column.is_time:
        times = ", ".join(each.label for each in schema.columns if each.is_time) or "none"
        raise InvalidInput(f"{column.label!r} holds no times. Columns of times: {times}.")
    return column


def read_series(
    table: Table, plan: Plan, conditions: Sequence[Expression] = (), is_whole: bool = False
) -> dict[str, Series]:
    """By the name that a chart gives each."""
    schema = table.schema
    groups: dict[str, list[Expression]] = {"": []}
    if plan.by:
        groups = _groups(table, schema.column(plan.by), conditions)
    found = {}
    for column in map(schema.column, plan.values):
        for group, within in groups.items():
            times, values = points_of(table, plan.axis(schema), column, [*conditions, *within])
            if len(times):
                found[column.name + group] = Series.of(column.name, times, values, is_whole)
    return found


def points_of(
    table: Table, time: Column, column: Column, conditions: Sequence[Expression]
) -> tuple[Array, Array]:
    """Microseconds and values, in no order."""
    when, value = table.typed(time), table.number(column)
    if value is None:
        raise InvalidInput(f"{column.label!r} holds no numbers.")
    query = sa.select(when.label("time"), value.label("value")).select_from(table.source)
    times, values = table.arrays(query.where(when.is_not(None), value.is_not(None), *conditions))
    return times.astype("datetime64[us]").view(np.int64), values.astype(np.float64)


def in_time_order(times: Array, values: Array) -> tuple[Array, Array]:
    if (times[1:] >= times[:-1]).all():
        return times, values
    order = np.argsort(times, kind="stable")
    return times[order], values[order]


def _clock_beside(time: Column, schema: Schema, profile: Profile) -> Column | None:
    if time.type != "DATE" or schema.source.url:
        return None
    for column in schema.columns:
        values = profile.sketch(column).top
        is_text_beside = column.position == time.position + 1 and column.type is None
        if is_text_beside and values and all(map(_CLOCK.fullmatch, values)):
            return column
    return None


def _groups(
    table: Table, by: Column, conditions: Sequence[Expression]
) -> dict[str, list[Expression]]:
    label = table.shown(by)
    query = sa.select(label).select_from(table.source).where(*conditions).distinct()
    values = sorted((value for (value,) in table.rows(query.limit(MAX_SERIES + 2))), key=str)
    if len(set(values) - {None}) > MAX_SERIES:
        raise InvalidInput(
            f"{by.label!r} has more values than the {MAX_SERIES} that a chart shows."
        )
    return {f" ({by.label}={cell(value)})": [label == value] for value in values}


def _buckets(times: Array, width: int) -> tuple[int, Array]:
    """The least width that leaves few enough buckets with points, and where each starts.

    Counting only those keeps a stray date in 1970 from flattening the rest.
    """
    probes = times[:: max(len(times) // (4 * _BUCKETS), 1)]
    while np.count_nonzero(np.diff(probes // width)) >= _BUCKETS:
        width *= 2
    while len(starts := np.flatnonzero(np.diff(times // width)) + 1) >= _BUCKETS:
        width *= 2
    return width, np.concatenate([[0], starts])


def _corners(values: Array, starts: Array) -> Array:
    ends = np.append(starts[1:], len(values))
    corners = [starts, ends - 1]
    for extreme in (np.minimum, np.maximum):
        places = np.flatnonzero(
            values == np.repeat(extreme.reduceat(values, starts), ends - starts)
        )
        corners.append(places[np.searchsorted(places, starts)])
    return np.unique(np.concatenate(corners))
