"""Tells a table's data from the totals, notes and further tables in and below it."""

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from precontext.datasets.columns import Schema
from precontext.datasets.layout import Layout, Row, filled, quoted

TOTAL_LABEL = r"(?i)(grand |sub-? ?)?totals?\b.{0,30}|sum|summe|gesamt|[合总總小共] *[计計].{0,10}"
MARKS_OF_A_TOTAL = ("otal", "OTAL", *"计計总總")

_NOTES_BELOW_AT_MOST = 50
_COLUMNS_SUMMED = 6
_REMARK = re.compile(
    r"(?i)(sources?|notes?|注|备注|说明|数据来源|制表人?)\s*[:：]|[*#]|```|\(\w\) "
)
_TOTAL = re.compile(TOTAL_LABEL)
_TOTAL_OF_A_GROUP = re.compile(
    r"(?i)(.*?)[ :(（-]*((sub-? ?)?total|[合总總小][计計]|汇总|匯總)[:：)）]?"
)
_MENTIONS_A_TOTAL = re.compile("otal|OTAL|[合总總小][计計]|汇总|匯總")
_MOST_SUBTOTALS_ADDED = 100


class Body:
    """The data rows, without blank ones, repeated headers, totals and the notes below."""

    def __init__(self, layout: Layout, schema: Schema) -> None:
        self._layout, self._schema = layout, schema
        self._sums = dict.fromkeys(layout.typed[-_COLUMNS_SUMMED:], 0.0)
        self._sums_at_totals: deque[dict[int, float]] = deque(maxlen=_MOST_SUBTOTALS_ADDED)
        self._last: Row = []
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
            elif self._is_total(row, held):
                yield from self._released(held)
                self._totals.append(number)
                is_apart = is_closed = True
                self._sums_at_totals.append(dict(self._sums))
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
            self._last = row
            for at in self._sums:
                self._sums[at] += _amount(row, at)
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
            self._schema.note(f"The last row holds totals and is left out: {quoted([held.pop()])}")
        yield from self._released(held)
        if below:
            self._schema.note(f"Below the table: {quoted(below)}")

    def _starts_another_table(self, row: Row, is_closed: bool) -> bool:
        layout = self._layout
        if row == layout.header:
            return is_closed  # Otherwise files were joined, or a page ended.
        is_header = layout.is_heading(row) and layout.words_among_values(row) > 1
        is_header = is_header and len(set(row) - {""}) == filled(row)
        return self._count > 0 and is_header and not layout.is_sparse(row)

    def _may_end_the_table(self, row: Row) -> bool:
        layout = self._layout
        if filled(row) == len(row) == layout.width:
            return False
        return layout.is_sparse(row) or layout.has_only_values(row) or self._is_labelled_total(row)

    def _is_labelled_total(self, row: Row) -> bool:
        return bool(_TOTAL.fullmatch(_label(row)))

    def _is_total(self, row: Row, held: list[Row]) -> bool:
        if names_a_subtotal(row, self._last, *held):
            return self._adds_up(row, held, least_rows=1)
        return self._is_labelled_total(row) and self._adds_up(row, held)

    def _is_final_total(self, row: Row, held: list[Row]) -> bool:
        if self._is_labelled_total(row):
            return self._count > 0 and filled(row) < self._layout.width
        is_bare = self._layout.has_only_values(row) and self._count > 2
        return is_bare and self._adds_up(row, held)

    def _adds_up(self, row: Row, held: list[Row], least_rows: int = 2) -> bool:
        """A firm may be called Total, so the row has to be the sum of all or of the last groups."""
        amounts = {at: amount for at in self._sums if (amount := _amount(row, at))}
        sums = {at: self._sums[at] + sum(_amount(other, at) for other in held) for at in amounts}
        agreements = max(
            sum(
                math.isclose(amounts[at], sums[at] - before.get(at, 0), rel_tol=2e-3) for at in sums
            )
            for before in [{}, *self._sums_at_totals]
        )
        return self._count + len(held) >= least_rows and 2 * agreements >= max(len(amounts), 1)


def mentions_a_total(text: str) -> bool:
    return bool(_MENTIONS_A_TOTAL.search(text))


def names_a_subtotal(row: Row, *above: Row) -> bool:
    """As in "East Total" below East's rows, or 小计 beside its group's name."""
    if not mentions_a_total("".join(row)):
        return False
    for at, cell in enumerate(row):
        if match := _TOTAL_OF_A_GROUP.fullmatch(cell):
            group = match[1]
            if any(group in each for each in above) if group else at > 0:
                return True
    return False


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


def _label(row: Row) -> str:
    return next(filter(None, row), "")
