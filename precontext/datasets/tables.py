"""A dataset's rows as SQLAlchemy expressions, so that one query serves every place they may be."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.dialects.postgresql.base import PGDialect

from precontext.datasets.columns import Column, Schema
from precontext.datasets.engine import Engine, open_engine, rows_of, to_utc
from precontext.settings import Settings

Expression = sa.ColumnElement[Any]
Query = sa.Select[*tuple[Any, ...]]
Array = NDArray[Any]

_DUCKDB = PGDialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


class Table(ABC):
    """Times in its expressions are stored ones: in UTC, or clock readings that have no zone."""

    schema: Schema
    source: sa.FromClause
    has_percentiles = False

    @abstractmethod
    def typed(self, column: Column) -> Expression:
        """The numbers, times or booleans, with NULL for all else."""

    @abstractmethod
    def shown(self, column: Column) -> Expression:
        """Every value. In a column of mixed types, as text."""

    @abstractmethod
    def rows(self, query: Query) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def arrays(self, query: Query) -> list[Array]:
        """One for each selected column, which must have no NULL."""

    def number(self, column: Column) -> Expression | None:
        """None if the column can't hold any."""
        if column.type == "BOOLEAN":
            return sa.case(
                (self.typed(column) == sa.true(), 1), (self.typed(column) == sa.false(), 0)
            )
        return self.typed(column) if column.is_number else None

    def time_value(self, time: date) -> Any:
        return time

    def total(self, value: Expression, column: Column) -> Expression:
        return sa.func.sum(value)

    def mean(self, value: Expression, column: Column) -> Expression:
        return sa.func.avg(value)

    def period(self, column: Column, unit: str, zone: str) -> Expression:
        """The clock reading in the zone at which the hour, day, … of each time starts."""
        time: Expression = sa.cast(self.typed(column), sa.DateTime)
        if zone != "UTC" and column.type != "DATE":
            time = sa.func.timezone(zone, sa.func.timezone("UTC", time))
        return sa.func.date_trunc(unit, time)


class ParquetTable(Table):
    has_percentiles = True

    def __init__(self, engine: Engine, schema: Schema, rows: str) -> None:
        self.schema, self._engine, self._rows = schema, engine, rows
        self.source = sa.table("dataset")

    def typed(self, column: Column) -> Expression:
        value = f"v{column.position}"
        if column.clock_position is not None:
            clock = f"TRY_CAST(replace(t{column.clock_position}, '.', ':') AS TIME)"
            value = to_utc(f"({value} + coalesce({clock}, TIME '00:00'))", self.schema.zone)
        return sa.literal_column(value)

    def shown(self, column: Column) -> Expression:
        return sa.literal_column(shown_sql(column))

    def number(self, column: Column) -> Expression | None:
        if column.type:
            return super().number(column)
        value = f"TRY_CAST({shown_sql(column)} AS DOUBLE)"
        return sa.literal_column(f"if(isfinite({value}), {value}, NULL)")

    def total(self, value: Expression, column: Column) -> Expression:
        # Compensated, or a sum of cents would show rounding errors.
        return sa.func.fsum(value) if column.type in ("DOUBLE", None) else sa.func.sum(value)

    def mean(self, value: Expression, column: Column) -> Expression:
        return sa.func.favg(value) if column.type in ("DOUBLE", None) else sa.func.avg(value)

    def rows(self, query: Query) -> list[tuple[Any, ...]]:
        return self._run(query).fetchall()

    def arrays(self, query: Query) -> list[Array]:
        return [np.asarray(array) for array in self._run(query).fetchnumpy().values()]

    def _run(self, query: Query) -> Engine:
        compiled = query.compile(dialect=_DUCKDB, compile_kwargs={"render_postcompile": True})
        values = compiled.params
        parameters = [values[name] for name in compiled.positiontup or []]
        statement = f"WITH dataset AS NOT MATERIALIZED ({self._rows}) {compiled}"
        return self._engine.execute(statement, parameters)


@contextmanager
def open_parquet(schema: Schema, folder: Path, settings: Settings) -> Iterator[Table]:
    """The folder has the schema's parts, and queries can reach nothing outside it."""
    with open_engine(folder, settings, settings.dataset_query_seconds) as engine:
        yield ParquetTable(engine, schema, rows_of(schema, schema.parts, folder))


def shown_sql(column: Column) -> str:
    if column.is_mixed:
        typed = f"CAST(v{column.position} AS VARCHAR)"
        if column.is_number:  # 5 stays 5 when its column has been widened.
            typed = rf"regexp_replace({typed}, '\.0+$|(\.\d*[1-9])0+$', '\1')"
        return f"coalesce(t{column.position}, {typed})"
    return next(iter(column.stored), "CAST(NULL AS VARCHAR)")
