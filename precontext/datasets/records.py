"""JSON and JSON Lines. Objects are flattened into dotted names, and lists stay JSON text."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from precontext.datasets.columns import Schema, is_named_like_an_id
from precontext.datasets.conversion import Cells
from precontext.datasets.formatting import clipped
from precontext.datasets.grids import cells_of_grid, spool, spooled
from precontext.datasets.spellings import BLANKS
from precontext.schemas.datasets import MAX_COLUMNS
from precontext.schemas.errors import InvalidInput
from precontext.schemas.values import clean_text

Record = dict[str, Any]

_MAX_DOCUMENT_BYTES = 200_000_000
_FLATTENED_LEVELS = 6
_OVERFLOW = "(more fields)"
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*(?:```\w*\s*)?")


def cells_of_json_lines(path: Path, schema: Schema, folder: Path) -> Cells:
    def values() -> Iterator[Any]:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, start=1):
                yield from _values_in(line, number)

    try:
        return _cells_of_records(values(), schema, folder)
    except InvalidInput:
        if path.stat().st_size > _MAX_DOCUMENT_BYTES:
            raise
        return cells_of_json(path, schema, folder)  # Its values may span lines.


def cells_of_json(path: Path, schema: Schema, folder: Path) -> Cells:
    if path.stat().st_size > _MAX_DOCUMENT_BYTES:
        raise InvalidInput(
            f"A JSON file can have {_MAX_DOCUMENT_BYTES:,} bytes. Save it as JSON Lines."
        )
    values = list(_values_in(path.read_text(encoding="utf-8-sig"), 1))
    rows = _rows_in(values[0], schema) if len(values) == 1 else values
    if rows and all(isinstance(row, list) for row in rows):
        cells = cells_of_grid(([_text(value) for value in row] for row in rows), schema, folder)
        cells.real_numbers = range(len(cells.names))
        return cells
    return _cells_of_records(rows, schema, folder)


def _values_in(text: str, first_line: int) -> Iterator[Any]:
    position = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        try:
            value, position = _DECODER.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise InvalidInput(
                f"Line {first_line + error.lineno - 1}, column {error.colno} is not valid JSON: "
                f"{error.msg}. Correct it, or pass the file's real `format`."
            ) from None
        except (RecursionError, ValueError):
            raise InvalidInput("The JSON is nested too deeply, or has an endless number.") from None
        yield value


def _fraction(text: str) -> float | str:
    """Amounts with more digits than a double holds stay as they were written."""
    value = float(text)
    return text if abs(value) >= 1e12 and repr(value) != text else value


_DECODER = json.JSONDecoder(parse_float=_fraction, strict=False)


def _rows_in(document: Any, schema: Schema) -> list[Any]:
    if path := schema.source.records:
        lists = dict(_lists_in(document, ""))
        if path not in lists:
            raise InvalidInput(f"There is no list {path!r}. The lists are: {', '.join(lists)}.")
        return lists[path]
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = dict(_lists_in(document, ""))
    if isinstance(names := document.get("columns"), list):
        for rows in lists.values():
            if rows and all(isinstance(row, list) and len(row) == len(names) for row in rows):
                return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    tables = {name: rows for name, rows in lists.items() if rows and isinstance(rows[0], dict)}
    if tables:
        name = max(tables, key=lambda each: len(tables[each]))
        others = clipped(", ".join(each for each in tables if each != name), 80)
        schema.note(f"The rows are the list {name}." + (f" Not read: {others}" if others else ""))
        return tables[name]
    values = list(document.values())
    if values and all(isinstance(each, list) and len(each) == len(values[0]) for each in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if len(values) > 1 and all(isinstance(each, dict) for each in values):
        if all(key.isdigit() for each in values for key in each):  # Columns, keyed by row.
            keys = dict.fromkeys(key for each in values for key in each)
            return [{name: each.get(key) for name, each in document.items()} for key in keys]
        return [{"(key)": key} | record for key, record in document.items()]
    return [document]


def _lists_in(value: Any, path: str) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, list):
        yield path, value
    elif isinstance(value, dict) and path.count(".") < _FLATTENED_LEVELS:
        for key, item in value.items():
            yield from _lists_in(item, f"{path}.{key}" if path else key)


def _cells_of_records(records: Iterable[Any], schema: Schema, folder: Path) -> Cells:
    known = {column.name for column in schema.columns}
    positions: dict[str, int] = {}
    types: list[set[type]] = []

    def row_of(record: Any) -> list[str]:
        fields: Record = {}
        _flatten(record if isinstance(record, dict) else {"value": record}, "", fields, 1)
        if not fields.keys() <= positions.keys():
            for name in [name for name in fields if name not in positions]:
                if name not in known and len(known) >= MAX_COLUMNS:
                    fields.setdefault(_OVERFLOW, {})[name] = fields.pop(name)
                    name = _OVERFLOW
                known.add(name)
                if positions.setdefault(name, len(positions)) == len(types):
                    types.append(set())
        row = [""] * len(positions)
        for name, value in fields.items():
            row[positions[name]] = _text(value)
            types[positions[name]].add(type(value))
        return row

    path = spool((row_of(record) for record in records if record not in (None, {})), folder)
    if not positions:
        raise InvalidInput("The JSON holds no rows.")
    names = list(positions)
    found = [each - {type(None)} for each in types]
    return Cells(
        names,
        spooled(path, len(names)),
        real_numbers=range(len(names)),
        # An id that came as a string stays one.
        allowed={
            at: []
            for at, name in enumerate(names)
            if found[at] == {str} and is_named_like_an_id(name)
        },
        nested=frozenset(at for at, each in enumerate(found) if each and each <= {list, dict}),
        # A null where other rows have an object is no column.
        dropped_if_empty=frozenset(
            at
            for at, name in enumerate(names)
            if not found[at] and any(other.startswith(f"{name}.") for other in known)
        ),
    )


def _flatten(record: Record, prefix: str, fields: Record, level: int) -> None:
    for key, value in record.items():
        name = prefix + (clean_text(key.strip()) or "(blank)")
        if isinstance(value, dict) and level < _FLATTENED_LEVELS:
            _flatten(value or {}, f"{name}.", fields, level + 1)
            if not value:
                fields.setdefault(name, None)
            continue
        while name in fields:  # {"a.b": 1, "a": {"b": 2}}
            name += "_"
        fields[name] = value


def _text(value: Any) -> str:
    if isinstance(value, str):
        return clean_text(value.strip(BLANKS))
    if value is None:
        return ""
    return repr(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)
