"""A table in the user's own database, read through SQLAlchemy and never changed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

import numpy as np
import sqlalchemy as sa

from precontext.datasets.columns import Column, Schema
from precontext.datasets.engine import first_line, too_slow
from precontext.datasets.periods import start_of
from precontext.datasets.tables import Array, Expression, Query, Table
from precontext.datasets.urls import parse_url
from precontext.schemas.errors import InvalidInput, Unavailable

_ROWS_FETCHED_AT_MOST = 2_000_000
_CONNECT_SECONDS = 5
_SQLITE_TIME = "%Y-%m-%d %H:%M:%f"


class ExternalTable(Table):
    def __init__(self, connection: sa.Connection, schema: Schema) -> None:
        self.schema, self.connection = schema, connection
        owner, _, self.name = (schema.source.table or "").rpartition(".")
        self.owner = owner or None
        self.source = sa.table(_quoted(self.name), schema=_quoted(owner) if owner else None)
        self._dialect = connection.dialect.name

    def raw(self, name: str) -> Expression:
        return sa.column(_quoted(name))

    def typed(self, column: Column) -> Expression:
        value = self.raw(column.name)
        zone = self.schema.zone if column.type == "TIMESTAMP" else "UTC"
        if self._dialect == "sqlite":  # Where any column can hold anything.
            if column.is_number:
                return sa.case((sa.func.typeof(value).in_(["integer", "real"]), value))
            if column.is_time:
                value = value if zone == "UTC" else sa.func.precontext_utc(value, zone)
                return sa.func.strftime(_SQLITE_TIME, value)
        elif self._dialect == "postgresql" and column.is_number:
            unusable: list[Expression] = [
                sa.literal_column(f"'{each}'") for each in ("NaN", "Infinity", "-Infinity")
            ]
            if column.declared != "integer":
                # A `real` is summed with its own seven digits, unless it is widened.
                exact = sa.cast(sa.cast(value, sa.Text), sa.Numeric)
                return sa.case(
                    (value.not_in(unusable), exact if column.declared == "real" else value)
                )
        elif zone != "UTC" and column.declared != "instant":
            self._needs_postgresql_or_sqlite("A time zone")
            return sa.func.timezone(zone, value)
        return value

    def shown(self, column: Column) -> Expression:
        if column.type and not column.is_mixed:
            return self.typed(column)
        value = self.raw(column.name)
        is_text = column.declared == "text"
        return sa.func.nullif(value if is_text else sa.cast(value, sa.String), "")

    def time_value(self, time: date) -> Any:
        if self._dialect != "sqlite":
            return time
        return datetime.fromisoformat(time.isoformat()).isoformat(" ", "milliseconds")

    def period(self, column: Column, unit: str, zone: str) -> Expression:
        if self._dialect == "sqlite":
            zone = "UTC" if column.type == "DATE" else zone
            return sa.func.precontext_period(self.typed(column), unit, zone)
        self._needs_postgresql_or_sqlite("Grouping by periods")
        return super().period(column, unit, zone)

    def rows(self, query: Query) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in self.connection.execute(query)]

    def arrays(self, query: Query) -> list[Array]:
        rows = self.rows(query.limit(_ROWS_FETCHED_AT_MOST + 1))
        if len(rows) > _ROWS_FETCHED_AT_MOST:
            raise InvalidInput(
                f"This would fetch more than {_ROWS_FETCHED_AT_MOST:,} rows from the database. "
                "Choose a shorter span of time."
            )
        return [
            np.array([_without_zone(row[at]) for row in rows], dtype=object)
            for at in range(len(query.selected_columns))
        ]

    def _needs_postgresql_or_sqlite(self, feature: str) -> None:
        if self._dialect != "postgresql":
            raise InvalidInput(f"{feature} needs PostgreSQL or SQLite, not {self._dialect}.")


@contextmanager
def open_external(schema: Schema, seconds: float) -> Iterator[ExternalTable]:
    url = parse_url(schema.source.url or "")
    deadline = time.monotonic() + seconds
    try:
        with _engine(url).connect() as connection:
            _restrict(connection, seconds, deadline)
            yield ExternalTable(connection, schema)
    except (ImportError, sa.exc.NoSuchModuleError):
        raise InvalidInput(
            f"There is no driver for {url.drivername}. Install one where workers and readers run."
        ) from None
    except sa.exc.NoSuchTableError:
        raise InvalidInput(f"The database has no table {schema.source.table!r}.") from None
    except sa.exc.SQLAlchemyError as error:
        if time.monotonic() >= deadline:
            raise too_slow(seconds) from None
        cause = str(getattr(error, "orig", None) or type(error).__name__)
        for secret in filter(None, [url.password, *url.normalized_query.get("password", ())]):
            cause = cause.replace(secret, "***").replace(quote(secret, safe=""), "***")
        failure = Unavailable if isinstance(error, sa.exc.OperationalError) else InvalidInput
        raise failure(
            f"The database of the table {schema.source.table!r} can't be read: "
            f"{first_line(Exception(cause))}. If it has changed, add the dataset again."
        ) from None


def _engine(url: sa.URL) -> sa.Engine:
    arguments: dict[str, Any] = {}
    if url.get_backend_name() == "sqlite":
        file = Path(url.database or "").as_uri()
        url = url.set(database=file, query={"mode": "ro", "uri": "true"})
    elif url.get_backend_name() in ("postgresql", "mysql", "mariadb"):
        arguments = {} if "connect_timeout" in url.query else {"connect_timeout": _CONNECT_SECONDS}
    return sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)


def _restrict(connection: sa.Connection, seconds: float, deadline: float) -> None:
    """To reading, from one snapshot, for a limited time."""
    milliseconds, run = max(int(seconds * 1000), 1), connection.exec_driver_sql
    if connection.dialect.name == "sqlite":
        driver: Any = connection.connection.driver_connection
        driver.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        driver.create_function("precontext_utc", 2, _sqlite_utc, deterministic=True)
        driver.create_function("precontext_period", 3, _sqlite_period, deterministic=True)
        run("BEGIN")
    elif connection.dialect.name == "postgresql":
        run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        run(f"SET LOCAL statement_timeout = {milliseconds}; SET LOCAL TimeZone = 'UTC'")
    elif getattr(connection.dialect, "is_mariadb", False):
        run(f"SET SESSION max_statement_time = {seconds}")
    elif connection.dialect.name == "mysql":
        run(f"SET SESSION max_execution_time = {milliseconds}")


def _sqlite_utc(text: Any, zone: str) -> str | None:
    try:
        written = datetime.fromisoformat(text)
        return written.replace(tzinfo=written.tzinfo or ZoneInfo(zone)).astimezone(UTC).isoformat()
    except (TypeError, ValueError, OverflowError):
        return None


def _sqlite_period(stored: str | None, unit: str, zone: str) -> str | None:
    if stored is None:
        return None
    local = datetime.fromisoformat(stored).replace(tzinfo=UTC).astimezone(ZoneInfo(zone))
    return start_of(local.replace(tzinfo=None), unit).isoformat()


def _without_zone(value: Any) -> Any:
    is_aware = isinstance(value, datetime) and value.tzinfo
    return value.astimezone(UTC).replace(tzinfo=None) if is_aware else value


def _quoted(name: str) -> sa.quoted_name:
    return sa.quoted_name(name, quote=True)
