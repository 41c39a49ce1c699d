"""Parquet files, which bring their own types."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from uuid import uuid4

from precontext.datasets import spellings
from precontext.datasets.columns import Column, Part, Schema, distinct_names
from precontext.datasets.conversion import write_parquet
from precontext.datasets.engine import Engine, literal, path_of, read_parquet, to_utc
from precontext.schemas.datasets import MAX_COLUMNS, check_cells
from precontext.schemas.errors import InvalidInput
from precontext.schemas.values import clean_text

_LARGEST = "1e250::DOUBLE"  # Beyond it lie infinity and markers, whose sums overflow.
_INTEGERS = {"tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"}


def add_parquet(engine: Engine, path: Path, schema: Schema, folder: Path) -> Part:
    rows = read_parquet(path)
    relation = engine.sql(f"FROM {rows}")
    fields = [
        leaf
        for position, (name, type_) in enumerate(zip(relation.columns, relation.types, strict=True))
        for leaf in _leaves(name, f"#{position + 1}", type_)
    ]
    if len(fields) > MAX_COLUMNS:
        raise InvalidInput(f"The table has {len(fields):,} columns; the limit is {MAX_COLUMNS:,}.")
    # The footer has the count, and runs of one value take next to no room.
    ((count,),) = engine.execute(f"SELECT count(*) FROM {rows}").fetchall()
    check_cells(count, len(fields))
    names = distinct_names([clean_text(name.strip()) for name, _, _ in fields])
    selected = []
    for position, (name, (_, value, type_)) in enumerate(zip(names, fields, strict=True)):
        column = Column(name=name, position=position)
        if missing := schema.source.missing:
            listed = ", ".join(f"TRY_CAST({literal(each)} AS {type_})" for each in missing)
            value = f"if(coalesce({value} IN ({listed}), false), NULL, {value})"
        values = _stored(engine, rows, column, value, type_, schema)
        selected += [f"{each} AS {name}" for each, name in zip(values, column.stored, strict=True)]
        schema.columns.append(column)
    part = Part(file=uuid4(), rows=0, stored=schema.stored)
    query = f"SELECT {', '.join(selected)} FROM {rows}"
    part.rows = write_parquet(engine, query, path_of(part, folder), len(selected))
    schema.parts.append(part)
    return part


def _leaves(name: str, value: str, type_: Any) -> Iterator[tuple[str, str, Any]]:
    if type_.id != "struct":
        yield name, value, type_
        return
    for position, (child, child_type) in enumerate(type_.children, start=1):
        yield from _leaves(f"{name}.{child}", f"struct_extract_at({value}, {position})", child_type)


def _stored(
    engine: Engine, rows: str, column: Column, value: str, type_: Any, schema: Schema
) -> list[str]:
    """Sets the column's type, and gives the SQL for each of its stored columns."""

    def holds(condition: str) -> bool:
        return bool(engine.execute(f"SELECT 1 FROM {rows} WHERE {condition} LIMIT 1").fetchall())

    kind, text = type_.id, f"CAST({value} AS VARCHAR)"
    if kind in ("float", "double"):
        is_endless = f"abs({value}) > {_LARGEST} AND NOT isnan({value})"
        column.type, column.has_text = "DOUBLE", holds(is_endless)
        # Through text, because a float's 0.1 would otherwise become 0.10000000149.
        exact = text if kind == "float" else value
        typed = f"if(abs({value}) <= {_LARGEST}, CAST({exact} AS DOUBLE), NULL)"
        return [typed, f"if({is_endless}, {text}, NULL)"] if column.has_text else [typed]
    if kind in _INTEGERS or (kind == "ubigint" and not holds(f"{value} > {2**63 - 1}")):
        column.type = "BIGINT"
    elif kind in ("decimal", "boolean", "date"):
        column.type = str(type_)
    elif kind.startswith("timestamp"):
        column.type, has_offset = "TIMESTAMP", "zone" in kind
        column.is_zoned = has_offset or bool(schema.source.timezone)
        value = f"CAST(if(isfinite({value}), {value}, NULL) AS TIMESTAMP)"
        return [value if has_offset else to_utc(value, schema.zone)]
    elif kind == "varchar" and holds(f"{value} <> ''"):
        for spelling in spellings.ISO_TIMES:
            typed = spelling.sql(value, schema.zone)
            if not holds(f"{value} <> '' AND {typed} IS NULL"):
                column.type = spelling.type
                is_zoned = spelling.has_offset or bool(schema.source.timezone)
                column.is_zoned = is_zoned and spelling.type == "TIMESTAMP"
                return [typed]
    if column.type:
        return [f"CAST({value} AS {column.type})"]
    column.has_text, column.is_nested = True, kind in ("list", "array", "map", "union")
    return [f"CAST(to_json({value}) AS VARCHAR)" if column.is_nested else f"nullif({text}, '')"]
