"""Tells a table's data from the totals, notes and further tables in and below it."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from precontext.datasets.columns import Schema
from precontext.datasets.layout import Layout, Row, filled, quoted

TOTAL_LABEL = r"(?i)(grand |sub-? ?)?totals?\b.{0,30}|sum|summe|gesamt|[合总總小共] *[计計].{0,10}"

_NOTES_BELOW_AT_MOST = 50
_COLUMNS_SUMMED = 6
_REMARK = re.compile(
    r"(?i)(sources?|notes?|注|备注|说明|数据来源|制表人?)\s*[:：]|[*#]|```|\(\w\) "
)
_TOTAL = re.compile(TOTAL_LABEL)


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

    def _is_final_total(self, row: Row, held: list[Row]) -> bool:
        if self._is_labelled_total(row):
            return self._count > 0 and filled(row) < self._layout.width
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
