"""CSV and TSV files."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from precontext.datasets.body import (
    MARKS_OF_A_TOTAL,
    TOTAL_LABEL,
    mentions_a_total,
    names_a_subtotal,
)
from precontext.datasets.columns import Schema
from precontext.datasets.conversion import Cells
from precontext.datasets.engine import literal
from precontext.datasets.grids import (
    MAX_LINE_BYTES,
    cells_of_grid,
    head_of,
    read_csv,
    too_long_a_row,
)
from precontext.datasets.layout import HEAD_ROWS, Layout, Row, find_layout
from precontext.datasets.spellings import BLANKS
from precontext.schemas.errors import InvalidInput

_DELIMITERS = "\t;,|"
_DIRECT_FROM_BYTES = 1_000_000
_TAIL_BYTES = 65_536
_BLOCK_BYTES = 1_000_000
_MARKS = [mark.encode() for mark in MARKS_OF_A_TOTAL]
# Exports write a code as a formula, so that Excel keeps its zeros.
_TEXT_FORMULA = re.compile(r'="([^"]*)"')
_DECLARATION = re.compile(r'"?sep=(.)"?\s*')


class DelimitedFile:
    """A UTF-8 file. Python's parser reads any; DuckDB's is far quicker for a regular one."""

    def __init__(self, path: Path, schema: Schema) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        self._path, self._schema = path, schema
        lines = list(islice(self._lines(), HEAD_ROWS))
        declared = _DECLARATION.fullmatch(lines[0]) if lines else None
        self._has_declaration = bool(declared)
        self._delimiter = schema.source.delimiter or (declared[1] if declared else _guess(lines))
        # Spreadsheets use semicolons where the comma is the decimal sign, but not only there.
        self._usual_decimal = None if self._delimiter == ";" else "."

    def direct_cells(self) -> Cells | None:
        """None, or a query that fails, if any row needs a closer look."""
        if self._path.stat().st_size < _DIRECT_FROM_BYTES:
            return None
        head = head_of(self._rows(self._lines()), self._schema)
        layout = find_layout(head, self._schema)
        width, skip = len(layout.names), layout.first_data_row
        has_line_breaks = any("\n" in cell for row in head[:skip] for cell in row)
        is_named = len(layout.header) == width and all(layout.header)
        # After a blank, DuckDB may not see a quote as one.
        is_padded = any(f'{self._delimiter} "' in line for line in islice(self._lines(), HEAD_ROWS))
        if has_line_breaks or is_padded or not is_named or not self._ends_plainly(layout):
            return None
        if self._has_subtotals_or_formulas(layout):
            return None
        label = f"coalesce({', '.join(f'c{index}' for index in range(width))})"
        irregular = literal(rf"\s*({TOTAL_LABEL})?\s*")
        query = f"""
            FROM {read_csv(self._path, width, self._delimiter, skip)}
            WHERE CASE
                WHEN c0 = {literal(layout.header[0])} OR regexp_full_match({label}, {irregular})
                THEN error('irregular') ELSE {label} IS NOT NULL END
        """
        return Cells(layout.names, query, self._usual_decimal)

    def cells(self, folder: Path) -> Cells:
        cells = cells_of_grid(self._rows(self._lines()), self._schema, folder)
        cells.usual_decimal = self._usual_decimal
        return cells

    def _has_subtotals_or_formulas(self, layout: Layout) -> bool:
        """Anywhere in the file. Only the blocks that have a telling word are taken apart."""
        formula = re.compile(rb'(?m)(?:^|%b) *"?="' % re.escape(self._delimiter.encode()))

        def cells(line: str) -> Row:
            row = next(csv.reader([line[:_TAIL_BYTES]], delimiter=self._delimiter))
            return [cell.strip(BLANKS) for cell in row]

        before, first = b"", layout.first_data_row
        with self._path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES):
                if has_mark(block, b'="') and formula.search(block):
                    return True
                marks = filter(bytes.isascii, _MARKS) if block.isascii() else _MARKS
                if any(has_mark(block, mark) for mark in marks):
                    lines = (before + block).decode(errors="replace").splitlines()[first:]
                    for above, line in pairwise(filter(None, lines)):
                        if mentions_a_total(line) and names_a_subtotal(cells(line), cells(above)):
                            return True
                before, first = block[-_TAIL_BYTES:], 1
        return False

    def _ends_plainly(self, layout: Layout) -> bool:
        with self._path.open("rb") as file:
            file.seek(-_TAIL_BYTES, 2)
            last = file.read().decode(errors="replace").rstrip().splitlines()[-1:]
        row = next(csv.reader(last, delimiter=self._delimiter), [])
        return not layout.is_sparse(row) and not layout.has_only_values(row)

    def _lines(self) -> Iterator[str]:
        with self._path.open(encoding="utf-8-sig", newline="") as file:
            while line := file.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES:
                    raise too_long_a_row()
                yield line

    def _rows(self, lines: Iterable[str]) -> Iterator[Row]:
        ended: list[bool] = []

        def watched() -> Iterator[str]:
            yield from lines
            ended.append(True)

        reader = csv.reader(watched(), delimiter=self._delimiter, skipinitialspace=True)
        start = 1
        try:
            for cells in reader:
                if ended:  # The parser only looks past the last line from inside quotes.
                    raise csv.Error("a quote opens and never closes")
                row = [cell.strip(BLANKS) for cell in cells]
                if '="' in "".join(row):
                    row = [m[1] if (m := _TEXT_FORMULA.fullmatch(cell)) else cell for cell in row]
                if row and not row[-1].strip(",;") and self._delimiter != ",":
                    row[-1] = ""  # Left by saving the file again with another separator.
                is_markup = start == 1 and self._has_declaration
                yield [] if is_markup or (len(row) == 1 and row[0].startswith("```")) else row
                start = reader.line_num + 1
        except csv.Error as error:
            raise InvalidInput(f"Line {start} can't be read: {error}. Check its quotes.") from None


def has_mark(block: bytes, mark: bytes) -> bool:
    """`mark in block` for a few bytes, five times as fast."""
    data, last = np.frombuffer(block, np.uint8), len(mark) - 1
    starts = np.flatnonzero((data[:-last] == mark[0]) & (data[last:] == mark[last]))
    for offset in range(1, last):
        starts = starts[data[starts + offset] == mark[offset]]
    return bool(len(starts))


def _guess(lines: list[str]) -> str:
    """The separator that gives the most lines the same number of cells."""

    def evenness(delimiter: str) -> tuple[float, int]:
        try:
            parsed = list(csv.reader(lines, delimiter=delimiter))
        except csv.Error:  # A quote that opens an endless cell.
            return 0, 0
        rows = [row for row in parsed if len(row) > 1 or any(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return 0, 0
        width, count = widths.most_common(1)[0]
        share = (count + widths.total()) / 2 / len(rows)
        # A separator that the header lacks belongs to the values of a single column.
        has_header = any(len(row) >= width and not row[0][:1].isdigit() for row in rows[:40])
        if share < 0.4 or (len(rows[0]) == 1 and delimiter == "," and not has_header):
            return 0, 0
        return round(share, 1), width if delimiter != "," else width // 2

    best = max(_DELIMITERS, key=evenness)
    if evenness(best)[0]:
        return best
    return "," if (lines and lines[0].count(",")) or '"' in "".join(lines) else "\t"
