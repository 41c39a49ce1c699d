"""Finds the table in a grid as people save it: under titles, notes and groups of names."""

import re
from collections import Counter
from collections.abc import Sequence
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

_ROWS_ABOVE_AT_MOST = 40
_VALUE = re.compile(
    r"[-+−(]?[$€£¥￥]? ?\.?\d[\d.,'\s:/+年月日TZEe-]*\)? ?\D{0,6}|(?i:true|false)"
    r"|(\d\d?[- ][A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?),?[- ]\d{2,4}.{0,12}"
)
_PERIOD = re.compile(r"(19|20)\d\d(\D.{0,6})?|\d\d?月")
_UNIT = re.compile(
    r"[(\[（].*[)\]）]|\W{1,3}|°.|\w{1,3}/\w{1,3}|[kmcµ]?[gmsWV]|kWh|Hz|pcs|USD|EUR|GBP|CNY|UTC"
    r"|[万亿]?[元个件人次吨米]"
)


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
        return filled(row) * 2 <= self.width

    def has_values(self, row: Row) -> bool:
        return any(map(_VALUE.fullmatch, _among(row, self.typed)))

    def words_among_values(self, row: Row) -> int:
        cells = _among(row, self.typed)
        return sum(cell not in MISSING and not _VALUE.fullmatch(cell) for cell in cells)

    def is_heading(self, row: Row) -> bool:
        return not self.has_values(row) and self.words_among_values(row) > 0

    def has_only_values(self, row: Row) -> bool:
        """As a row of totals without a label has."""
        return len(self.typed) < self.width and filled(row) == len(_among(row, self.typed))


def find_layout(head: Sequence[Row], schema: Schema) -> Layout:
    """From the first rows. What it passes over goes into the schema's notes."""
    if not any(map(any, head)):
        raise InvalidInput("The table is empty.")
    widest = max(map(filled, head))
    body = [row for row in head if filled(row) * 2 > widest]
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
        first = next(at for at, row in enumerate(head) if filled(row) * 2 > widest)
        return Layout(distinct_names([""] * length), [], first, typed, shape.width)
    if above := [row for row in head[:at] if any(row)]:
        schema.note(f"Above the header: {quoted(above)}")
    names = _names(head[at], head[at - 1] if at else [], length)
    first = at + 1
    if first < len(head) and head[first] != head[at] and _continues_header(head[first], shape):
        schema.note(f"Row {first + 1} is a second header row: {quoted([head[first]])}")
        names = _told_apart(head[at], head[first], names)
        first += 1
    return Layout(distinct_names(names), head[at], first, typed, shape.width)


def _header_position(head: Sequence[Row], shape: Layout) -> int:
    """-1 if the table starts with data."""
    top = head[:_ROWS_ABOVE_AT_MOST]
    start = 0
    for at, (row, following) in enumerate(pairwise(top)):
        if filled(row) > 2:
            break
        if not any(row) and shape.is_heading(following) and not shape.is_sparse(following):
            start = at + 1  # Past a block of names and values, such as "Exported, 2024-01-31".
            break
    wide = [at for at in range(start, len(top)) if not shape.is_sparse(top[at])]
    if not wide:
        return next(at for at, row in enumerate(head) if any(row))
    if not shape.typed:
        return wide[0]
    headings: list[int] = []
    for at in wide:
        if shape.is_heading(top[at]) or (not headings and _names_periods(top[at], shape)):
            headings.append(at)
        elif shape.has_values(top[at]) and (headings or filled(top[at]) > 2 or at > wide[0] + 5):
            break
    if headings:
        return max(headings, key=lambda at: _likeness_to_a_header(top[at], at, shape))
    first = top[wide[0]]
    is_data = shape.has_values(first) and not shape.words_among_values(first)
    return -1 if is_data else wide[0]


def _likeness_to_a_header(row: Row, at: int, shape: Layout) -> tuple[int, int]:
    """Of two equally full rows, the upper names groups, unless the lower has units or is data."""
    has_names = shape.words_among_values(row) > 1 and not any(map(_UNIT.fullmatch, row))
    return len(set(row) - {""}), at if has_names else -at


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
    is_one_word = len(set(row) - {""}) == 1 and filled(row) > 2
    is_units = 0 < filled(row) == len(_among(row, shape.typed)) < shape.width
    return (
        words > 1
        or is_one_word
        or is_units
        or any(map(_UNIT.fullmatch, set(_among(row, shape.typed)) - MISSING))
    )


def _names(header: Row, above: Row, length: int) -> list[str]:
    names = [one_line(cell) for cell in header] + [""] * (length - len(header))
    if filled(above) < 2:
        return names
    groups = _groups(above, names)
    return [
        f"{group} {name}".strip() if name and names.count(name) > 1 else name
        for group, name in zip(groups, names, strict=True)
    ]


def _told_apart(upper: Row, lower: Row, names: list[str]) -> list[str]:
    """A name that spans several columns gets each one's word from the row below."""
    lower = lower + [""] * (len(names) - len(lower))
    groups = _groups(upper, lower)
    spans = Counter(group for group, word in zip(groups, lower, strict=True) if word)
    return [
        one_line(f"{group} {word}") if word and spans[group] > 1 else name or one_line(word)
        for group, word, name in zip(groups, lower, names, strict=True)
    ]


def _groups(upper: Row, lower: Row) -> list[str]:
    """The name over each column. It spans those to its right, up to a gap in the lower row."""
    written = [one_line(cell) for cell in upper[: len(lower)]] + [""] * (len(lower) - len(upper))
    groups = list(written)
    for at in range(1, len(lower)):
        if not groups[at] and lower[at] and lower[at - 1]:
            groups[at] = groups[at - 1]
    # Reports align it with the group's last column instead.
    spanning = {group for group, own in zip(groups, written, strict=True) if group != own}
    counts = Counter(filter(None, lower))
    for at in reversed(range(len(lower) - 1)):
        if not groups[at] and counts[lower[at]] > 1 and groups[at + 1] not in spanning:
            groups[at] = groups[at + 1]
    return groups


def _are_mostly_values(cells: list[str]) -> bool:
    cells = [cell for cell in cells if cell not in MISSING]
    return sum(bool(_VALUE.fullmatch(cell)) for cell in cells) * 2 > len(cells)


def filled(row: Row) -> int:
    return len(row) - row.count("")


def _among(row: Row, positions: list[int]) -> list[str]:
    return [row[at] for at in positions if at < len(row) and row[at]]


def quoted(rows: list[Row]) -> str:
    return clipped(" / ".join(" ".join(dict.fromkeys(filter(None, row))) for row in rows), 120)
