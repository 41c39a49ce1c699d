"""Rows that Python has parsed, handed to DuckDB through a plain CSV file."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from uuid import uuid4

from precontext.datasets.body import Body
from precontext.datasets.columns import Schema
from precontext.datasets.conversion import Cells
from precontext.datasets.engine import file_literal, literal
from precontext.datasets.formatting import clipped
from precontext.datasets.layout import HEAD_ROWS, Layout, Row, find_layout
from precontext.schemas.datasets import check_cells
from precontext.schemas.errors import InvalidInput

MAX_LINE_BYTES = 8_000_000

Repeats = Mapping[int, Sequence[int]]
"""By a row's number, the positions of its cells that are merged with the one above."""


def read_csv(path: Path, width: int, delimiter: str = ",", skip: int = 0, more: str = "") -> str:
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    return f"""
        read_csv({file_literal(path)}, columns = {{{columns}}}, auto_detect = false, header = false,
            delim = {literal(delimiter)}, quote = '"', escape = '"', skip = {skip},
            compression = 'none', hive_partitioning = false {more})
    """


def spool(rows: Iterable[Sequence[str]], folder: Path) -> Path:
    """Rows may grow longer as they come."""
    path = folder / f"{uuid4().hex}.csv"
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        write, width = csv.writer(file).writerow, 0
        for count, row in enumerate(rows, start=1):
            chars = write(row or [""])
            if chars > MAX_LINE_BYTES // 4 and _bytes_of(row, chars) > MAX_LINE_BYTES:
                raise too_long_a_row()
            width = max(width, len(row))
            check_cells(count, width)
    return path


def _bytes_of(row: Sequence[str], chars: int) -> int:
    return chars + sum(len(cell.encode(errors="replace")) - len(cell) for cell in row)


def too_long_a_row() -> InvalidInput:
    return InvalidInput(
        f"A row has more than {MAX_LINE_BYTES:,} bytes. Check the file's quotes and line ends, "
        "and add long texts as documents."
    )


def spooled(path: Path, width: int) -> str:
    more = ", null_padding = true, parallel = false, new_line = '\\r\\n'"
    more += f", max_line_size = {MAX_LINE_BYTES}, buffer_size = {2 * MAX_LINE_BYTES}"
    return f"FROM {read_csv(path, width, more=more)}"


def head_of(rows: Iterator[Row], schema: Schema) -> list[Row]:
    return list(islice(rows, HEAD_ROWS + (schema.source.header_row or 0)))


def cells_of_grid(
    rows: Iterator[Row], schema: Schema, folder: Path, repeats: Repeats | None = None
) -> Cells:
    head = head_of(rows, schema)
    layout = find_layout(head, schema)
    numbered: Iterable[tuple[int, Row]] = islice(
        enumerate(chain(head, rows), start=1), layout.first_data_row, None
    )
    if repeats:
        numbered = _filled_downwards(numbered, repeats)
    path = spool(Body(layout, schema).rows(_within(layout, numbered)), folder)
    width = len(layout.names)
    unnamed = {at for at in range(width) if at >= len(layout.header) or not layout.header[at]}
    return Cells(layout.names, spooled(path, width), dropped_if_empty=frozenset(unnamed))


def _filled_downwards(
    numbered: Iterable[tuple[int, Row]], repeats: Repeats
) -> Iterator[tuple[int, Row]]:
    above: Row = []
    for number, row in numbered:
        filled = list(row)
        for at in repeats.get(number, ()) if above else ():
            filled[at] = above[at]
        yield number, filled if any(row) else row
        above = filled


def _within(layout: Layout, numbered: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
    width = len(layout.header or layout.names)
    for number, row in numbered:
        if len(row) > width:
            if extra := next(filter(None, row[width:]), None):
                raise InvalidInput(
                    f"Row {number} has more cells than the header's {width}, such as "
                    f"{clipped(extra, 40)!r}. Put quotes around values that hold the separator, "
                    "or pass `delimiter` or `header_row`."
                )
            row = row[:width]
        yield number, row
