"""Which spelling a column has, judged by some of its values."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from precontext.datasets import spellings
from precontext.datasets.columns import Column, is_named_like_an_id
from precontext.datasets.spellings import Spelling

Convention = Literal["decimal", "day_first"]
CONVENTIONS: tuple[Convention, ...] = ("decimal", "day_first")

_PROBES = 40
_SHARE_OF_A_MIXED_COLUMN = 0.5
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_SAME_BOTH_WAYS = {
    "decimal": re.compile(r"[^.,]*"),
    "day_first": re.compile(r"0?(\d+)\D0?\1\D.*"),
}


@dataclass
class Evidence:
    """One column while it is read."""

    column: Column
    allowed: Sequence[Spelling] | None = None
    """Given where a source declares its types."""
    has_real_numbers: bool = False
    values: Counter[str] = field(default_factory=Counter)
    has_text: bool = False
    """Whether any text was written for it."""
    best: list[Spelling] = field(default_factory=list)
    """The spellings that match the most values, simplest first."""
    spelling: Spelling | None = None
    keeps_text: bool = False

    def weigh(self) -> None:
        self.best = []
        total, most = self.values.total(), 0
        probes = dict.fromkeys(list(self.values)[:: len(self.values) // _PROBES + 1], 1)
        for spelling in self._candidates():
            if most == total and not _differ(spelling, self.best[0]):
                continue
            if spelling.count_in(probes) < (len(probes) if most == total else 1):
                continue
            count = spelling.count_in(self.values)
            if count > most:
                most, self.best = count, [spelling]
            elif count == most and count:
                self.best.append(spelling)
        is_settled = self.column.type is not None or self.spelling is not None
        if most <= total * _SHARE_OF_A_MIXED_COLUMN and not is_settled:
            self.best = []
        self.keeps_text |= self.column.is_mixed or (bool(self.best) and most < total)

    def in_doubt(self, convention: Convention) -> str | None:
        """A value that the best spellings read in two ways."""
        if self.shown(convention) is None or len(self._ways(convention)) < 2:
            return None
        return self._telling_value(convention)

    def shown(self, convention: Convention) -> str | bool | None:
        """The way of the simplest spelling, if any value depends on it."""
        way: str | bool | None = getattr(self.best[0], convention) if self.best else None
        return way if way is not None and self._telling_value(convention) else None

    def _ways(self, convention: Convention) -> set[object]:
        return {getattr(spelling, convention) for spelling in self.best} - {None}

    def _telling_value(self, convention: Convention) -> str | None:
        is_same = _SAME_BOTH_WAYS[convention].fullmatch
        telling = (value for value in self.values if not is_same(value))
        return next((value for value in telling if self.best[0].count_in({value: 1})), None)

    def _candidates(self) -> Sequence[Spelling]:
        column = self.column
        is_text = column.has_text and not column.type and not column.is_undecided
        if not self.values or column.is_nested or is_text:
            return []
        if self.allowed is not None:
            return self.allowed
        numbered = spellings.NUMBERED_TIMES if spellings.TIME_NAME.search(column.name) else []
        serial = spellings.SERIAL_TIMES if spellings.DATE_NAME.search(column.name) else []
        times = [*numbered, *serial, *spellings.ISO_TIMES, *spellings.written_times()]
        if column.is_time:
            return times
        if column.type == "BOOLEAN":
            return spellings.BOOLEANS
        if column.is_number:
            return [*self._numbers(column.unit, is_unit_optional=True), *self._scaled()]
        if self._has_codes():
            return []
        if is_named_like_an_id(column.name):
            return [spellings.PLAIN_NUMBERS[0], *spellings.BOOLEANS]
        unit = _commonest_unit(islice(self.values, 4 * _PROBES))
        with_unit = spellings.written_numbers(unit, False) if unit else []
        return [
            *times,
            *self._numbers(None, False),
            *with_unit,
            *self._scaled(),
            *spellings.BOOLEANS,
        ]

    def _scaled(self) -> list[Spelling]:
        if not any(map(spellings.SCALE.search, self.values)):
            return []
        if self.column.is_number:
            return spellings.scaled_numbers(self.column.unit)
        unscaled = (spellings.SCALE.sub("", value) for value in self.values)
        return spellings.scaled_numbers(_commonest_unit(unscaled))

    def _numbers(self, unit: str | None, is_unit_optional: bool) -> list[Spelling]:
        return [*spellings.PLAIN_NUMBERS, *spellings.written_numbers(unit, is_unit_optional)]

    def _has_codes(self) -> bool:
        has_fractions = any(map(_FRACTION.fullmatch, self.values))
        return not has_fractions and any(map(spellings.CODE.fullmatch, self.values))


def _commonest_unit(values: Iterable[str]) -> str | None:
    units = Counter(filter(None, map(spellings.unit_of, values)))
    return units.most_common(1)[0][0] if units else None


def _differ(one: Spelling, other: Spelling) -> bool:
    return any(
        {getattr(one, convention), getattr(other, convention)} in ({".", ","}, {True, False})
        for convention in CONVENTIONS
    )
