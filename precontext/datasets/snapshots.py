"""A passing copy of a table in the user's database, from which its profile and chart are made."""

import json
from datetime import date
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from precontext.datasets import spellings
from precontext.datasets.columns import Declared, Schema
from precontext.datasets.conversion import Cells, Conversion
from precontext.datasets.engine import Engine
from precontext.datasets.external import open_external
from precontext.datasets.grids import spool, spooled
from precontext.schemas.values import clean_text

_CELLS_COPIED_AT_MOST = 20_000_000
_DECLARED: list[tuple[type[Any], Declared]] = [
    (sa.Boolean, "boolean"),
    (sa.Integer, "integer"),
    (sa.REAL, "real"),
    (sa.Float, "number"),
    (sa.Numeric, "number"),
    (sa.DateTime, "clock"),
    (sa.Date, "date"),
    (sa.Enum, "other"),
    (sa.String, "text"),
]


def copy_table(engine: Engine, schema: Schema, folder: Path, seconds: float) -> int:
    """Fills an empty schema. Returns the number of rows, of which it may copy only the first."""
    with open_external(schema, seconds) as table:
        described = sa.inspect(table.connection).get_columns(table.name, table.owner)
        names = [each["name"] for each in described]
        declared = [_declared(each["type"]) for each in described]
        is_sqlite = table.connection.dialect.name == "sqlite"
        ((count,),) = table.rows(sa.select(sa.func.count()).select_from(table.source))
        query = sa.select(*map(table.raw, names)).select_from(table.source)
        query = query.limit(_CELLS_COPIED_AT_MOST // len(names))
        rows = table.connection.execute(query.execution_options(yield_per=5_000))
        path = spool((list(map(_text, row, declared)) for row in rows), folder)
    cells = Cells(
        names,
        spooled(path, len(names)),
        real_numbers=range(len(names)),
        allowed={at: _spellings(kind, is_sqlite) for at, kind in enumerate(declared)},
        nested=frozenset(
            at for at, each in enumerate(described) if isinstance(each["type"], sa.JSON | sa.ARRAY)
        ),
    )
    Conversion(engine, folder, schema, cells).run(may_ask=False)
    for column, kind in zip(schema.columns, declared, strict=True):
        column.declared = kind
        if not column.stored:  # Empty today, but queries will see what comes later.
            column.type = next((each.type for each in _spellings(kind, False)[-1:]), None)
            column.has_text = column.type is None
    return int(count)


def _declared(type_: Any) -> Declared:
    if isinstance(type_, sa.DateTime) and type_.timezone:
        return "instant"
    return next((kind for each, kind in _DECLARED if isinstance(type_, each)), "other")


def _spellings(kind: Declared, is_sqlite: bool) -> list[spellings.Spelling]:
    if kind in ("integer", "real", "number"):
        return [spellings.ANY_BIGINT, *spellings.PLAIN_NUMBERS[1:]]
    if kind == "boolean":
        return spellings.BOOLEANS
    if kind in ("clock", "instant") or (is_sqlite and kind in ("date", "text")):
        return spellings.ISO_TIMES
    if is_sqlite:  # A column without a type, as a view's sums are.
        return [*spellings.PLAIN_NUMBERS, *spellings.ISO_TIMES]
    return spellings.ISO_TIMES[:1] if kind == "date" else []


def _text(value: Any, declared: Declared) -> str:
    if value is None:
        return ""
    if declared == "boolean" and value in (0, 1):
        return str(bool(value))
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return f"({len(value)} bytes)" if isinstance(value, bytes) else clean_text(str(value))
