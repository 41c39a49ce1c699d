"""Finds the table in a grid as people save it: under titles, above totals and notes."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from precontext.datasets.columns import Schema, distinct_names
from precontext.datasets.formatting import clipped
from precontext.datasets.spellings import MISSING
from precontext.schemas.datasets import MAX_COLUMNS
from precontext.schemas.errors import InvalidInput
from precontext.text.markup import one_line

Row = list[str]

HEAD_ROWS = 200
TOTAL_LABEL = r"(?i)(grand |sub-? ?)?totals?\b.{0,30}|sum|summe|gesamt|[合总總小共] *[计計].{0,10}"

_ROWS_ABOVE_AT_MOST = 40
_NOTES_BELOW_AT_MOST = 50
_COLUMNS_SUMMED = 6
_VALUE = re.compile(
    r"[-+−(]?[$€£¥￥]? ?\.?\d[\d.,'\s:/+年月日TZEe-]*\)? ?\D{0,6}|(?i:true|false)"
    r"|(\d\d?[- ][A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?),?[- ]\d{2,4}.{0,12}"
)
_PERIOD = re.compile(r"(19|20)\d\d(\D.{0,6})?|\d\d?月")
_REMARK = re.compile(
    r"(?i)(sources?|notes?|注|备注|说明|数据来源|制表人?)\s*[:：]|[*#]|```|\(\w\) "
)
_TOTAL = re.compile(TOTAL_LABEL)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: Row
    """As written; empty where there is none."""
    first_data_row: int
    typed: list[int]
    """The columns that hold numbers or times."""
    width: int
    """How many columns are in use."""

    def is_sparse(self, row: Row) -> bool:
        return _filled(row) * 2 <= self.width

    def has_values(self, row: Row) -> bool:
        return any(map(_VALUE.fullmatch, _among(row, self.typed)))

    def words_among_values(self, row: Row) -> int:
        cells = _among(row, self.typed)
        return sum(cell not in MISSING and not _VALUE.fullmatch(cell) for cell in cells)

    def is_heading(self, row: Row) -> bool:
        return not self.has_values(row) and self.words_among_values(row) > 0

    def has_only_values(self, row: Row) -> bool:
        """As a row of totals without a label has."""
        return len(self.typed) < self.width and _filled(row) == len(_among(row, self.typed))


def find_layout(head: Sequence[Row], schema: Schema) -> Layout:
    """From the first rows. What it passes over goes into the schema's notes."""
    if not any(map(any, head)):
        raise InvalidInput("The table is empty.")
    widest = max(map(_filled, head))
    body = [row for row in head if _filled(row) * 2 > widest]
    length = max(map(len, head))
    if length > MAX_COLUMNS:
        raise InvalidInput(f"The table has {length:,} columns; the limit is {MAX_COLUMNS:,}.")
    columns = [[row[at] for row in body[1:] if at < len(row) and row[at]] for at in range(length)]
    typed = [at for at, cells in enumerate(columns) if _are_mostly_values(cells)]
    shape = Layout([], [], 0, typed, max(sum(map(bool, columns)), 1))
    given = schema.source.header_row
    if given and given > len(head):
        raise InvalidInput(f"header_row is {given}, but there are only {len(head)} rows.")
    at = _header_position(head, shape) if given is None else given - 1
    if at < 0:
        if given is None:
            schema.note("The first row holds values, so the columns are numbered (header_row).")
        first = next(at for at, row in enumerate(head) if _filled(row) * 2 > widest)
        return Layout(distinct_names([""] * length), [], first, typed, shape.width)
    if above := [row for row in head[:at] if any(row)]:
        schema.note(f"Above the header: {_quoted(above)}")
    names = _names(head[at], head[at - 1] if at else [], length)
    first = at + 1
    if first < len(head) and head[first] != head[at] and _continues_header(head[first], shape):
        schema.note(f"Row {first + 1} is a second header row: {_quoted([head[first]])}")
        names = _told_apart(head[at], head[first], names)
        first += 1
    return Layout(distinct_names(names), head[at], first, typed, shape.width)


class Body:
    """The data rows, without blank ones, repeated headers, totals and the notes below."""

    def __init__(self, layout: Layout, schema: Schema) -> None:
        self._layout, self._schema = layout, schema
        self._sums = {at: [0.0, 0.0] for at in layout.typed[-_COLUMNS_SUMMED:]}
        self._count = 0
        self._totals: list[int] = []

    def rows(self, numbered: Iterable[tuple[int, Row]]) -> Iterator[Row]:
        layout = self._layout
        held: list[Row] = []  # Rows that are notes or totals if the table ends after them.
        is_apart = is_closed = False
        for number, row in numbered:
            if not any(row):
                is_apart = is_apart or not held
            elif is_apart and self._starts_another_table(row, is_closed):
                self._schema.note(
                    f"Another table starts at row {number} and is left out (header_row={number})."
                )
                break
            elif row == layout.header:
                continue
            elif self._is_labelled_total(row) and self._adds_up(row, held):
                yield from self._released(held)
                self._totals.append(number)
                is_apart = is_closed = True
                for sums in self._sums.values():
                    sums[1] = 0.0
            elif self._may_end_the_table(row) and len(held) < _NOTES_BELOW_AT_MOST:
                held.append(row)
            else:
                held.append(row)
                yield from self._released(held)
                is_apart = is_closed = False
        yield from self._last_rows(held, is_apart)
        if self._totals:
            numbers = ", ".join(map(str, self._totals[:5])) + ", …" * (len(self._totals) > 5)
            self._schema.note(f"Rows of totals are left out: {numbers}.")

    def _released(self, held: list[Row]) -> Iterator[Row]:
        for row in held:
            self._count += 1
            for at, sums in self._sums.items():
                amount = _amount(row, at)
                sums[0] += amount
                sums[1] += amount
            yield row
        held.clear()

    def _last_rows(self, held: list[Row], is_apart: bool) -> Iterator[Row]:
        layout = self._layout
        start = len(held)
        while start and not layout.has_values(held[start - 1]):
            start -= 1
        held, below = held[:start], held[start:]
        are_notes = is_apart or any(
            layout.words_among_values(row) or _REMARK.match(_label(row)) for row in below
        )
        if not (are_notes and (self._count or held) and all(map(layout.is_sparse, below))):
            held, below = held + below, []
        if held and self._is_final_total(held[-1], held[:-1]):
            self._schema.note(f"The last row holds totals and is left out: {_quoted([held.pop()])}")
        yield from self._released(held)
        if below:
            self._schema.note(f"Below the table: {_quoted(below)}")

    def _starts_another_table(self, row: Row, is_closed: bool) -> bool:
        layout = self._layout
        if row == layout.header:
            return is_closed  # Otherwise files were joined, or a page ended.
        is_header = layout.is_heading(row) and layout.words_among_values(row) > 1
        return self._count > 0 and is_header and not layout.is_sparse(row)

    def _may_end_the_table(self, row: Row) -> bool:
        layout = self._layout
        if _filled(row) == len(row) == layout.width:
            return False
        return layout.is_sparse(row) or layout.has_only_values(row) or self._is_labelled_total(row)

    def _is_labelled_total(self, row: Row) -> bool:
        return bool(_TOTAL.fullmatch(_label(row)))

    def _is_final_total(self, row: Row, held: list[Row]) -> bool:
        if self._is_labelled_total(row):
            return self._count > 0 and _filled(row) < self._layout.width
        is_bare = self._layout.has_only_values(row) and self._count > 2
        return is_bare and self._adds_up(row, held)

    def _adds_up(self, row: Row, held: list[Row]) -> bool:
        """A firm may be called Total, so the row has to be the sum of all or of the last rows."""
        agreements = [
            any(math.isclose(_amount(row, at), each + pending, rel_tol=2e-3) for each in sums)
            for at, sums in self._sums.items()
            if _amount(row, at)
            for pending in [sum(_amount(other, at) for other in held)]
        ]
        return (
            self._count + len(held) > 1
            and any(agreements)
            and 2 * sum(agreements) >= len(agreements)
        )


def _header_position(head: Sequence[Row], shape: Layout) -> int:
    """-1 if the table starts with data."""
    top = head[:_ROWS_ABOVE_AT_MOST]
    start = 0
    for at, (row, following) in enumerate(pairwise(top)):
        if _filled(row) > 2:
            break
        if not any(row) and shape.is_heading(following) and not shape.is_sparse(following):
            start = at + 1  # Past a block of names and values, such as "Exported, 2024-01-31".
            break
    wide = [at for at in range(start, len(top)) if not shape.is_sparse(top[at])]
    if not wide:
        return next(at for at, row in enumerate(head) if any(row))
    if not shape.typed:
        return wide[0]
    headings = []
    for at in wide:
        if shape.is_heading(top[at]) or (not headings and _names_periods(top[at], shape)):
            headings.append(at)
        elif shape.has_values(top[at]) and (headings or _filled(top[at]) > 2 or at > wide[0] + 5):
            break
    if headings:
        return max(headings, key=lambda at: (len(set(top[at]) - {""}), -at))
    first = top[wide[0]]
    is_data = shape.has_values(first) and not shape.words_among_values(first)
    return -1 if is_data else wide[0]


def _names_periods(row: Row, shape: Layout) -> bool:
    """Whether its numbers are column names, like 2022, 2023 or 1, 2, 3."""
    values = [cell for cell in _among(row, shape.typed) if _VALUE.fullmatch(cell)]
    if len(values) > 2 and values == [str(count + 1) for count in range(len(values))]:
        return True
    if len(values) == 1 and len(values[0]) > 5:
        return False
    return bool(values) and len(set(values)) == len(values) and all(map(_PERIOD.fullmatch, values))


def _continues_header(row: Row, shape: Layout) -> bool:
    if shape.has_values(row) or not shape.typed:
        return False
    words = shape.words_among_values(row)
    is_one_word = len(set(row) - {""}) == 1 and _filled(row) > 2
    is_units = words > 0 and _filled(row) == words < shape.width
    return words > 1 or is_one_word or is_units or (words > 0 and _label(row)[0] in "([（")


def _names(header: Row, above: Row, length: int) -> list[str]:
    names = [one_line(cell) for cell in header] + [""] * (length - len(header))
    if _filled(above) < 2:
        return names
    groups = _filled_rightwards(above, length)
    return [
        f"{group} {name}".strip() if name and names.count(name) > 1 else name
        for group, name in zip(groups, names, strict=True)
    ]


def _told_apart(upper: Row, lower: Row, names: list[str]) -> list[str]:
    """A name that spans several columns gets each one's word from the row below."""
    groups = _filled_rightwards(upper, len(names))
    lower = lower + [""] * (len(names) - len(lower))
    return [
        one_line(f"{group} {word}") if word and groups.count(group) > 1 else name or one_line(word)
        for group, word, name in zip(groups, lower, names, strict=True)
    ]


def _filled_rightwards(row: Row, length: int) -> list[str]:
    filled = [""]
    for at in range(length):
        filled.append(one_line(row[at]) if at < len(row) and row[at] else filled[-1])
    return filled[1:]


def _are_mostly_values(cells: list[str]) -> bool:
    cells = [cell for cell in cells if cell not in MISSING]
    return sum(bool(_VALUE.fullmatch(cell)) for cell in cells) * 2 > len(cells)


def _amount(row: Row, at: int) -> float:
    """Roughly: it only has to tell a total from another row."""
    cell = row[at] if at < len(row) else ""
    with suppress(ValueError):
        return amount if math.isfinite(amount := float(cell)) else 0.0
    digits = re.sub(r"[^\d.,]", "", cell)
    digits = re.sub(r"[.,](?=\d{3}(\D|$))", "", digits).replace(",", ".")
    with suppress(ValueError):
        return float(digits) * (-1 if re.search("[-−(]", cell) else 1)
    return 0.0


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _among(row: Row, positions: list[int]) -> list[str]:
    return [row[at] for at in positions if at < len(row) and row[at]]


def _label(row: Row) -> str:
    return next(filter(None, row), "")


def _quoted(rows: list[Row]) -> str:
    return clipped(" / ".join(" ".join(dict.fromkeys(filter(None, row))) for row in rows), 120)
