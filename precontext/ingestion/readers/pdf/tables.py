"""Tables that are drawn with rules. Those without are read as lines with `|` between cells."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

from precontext.ingestion.readers.pdf.lines import Box, Line, Word, joint, lines_of

# Rules this close, in points, meet.
_NEAR = 3.0
# More than this is graph paper or a chart.
_MOST_RULES = 500
_LONGEST_CELL_CHARS = 1_500
_ENDS_WITH_FIGURE = re.compile(r"\d[.%)]?$")
_FIGURE = re.compile(r"[-−(]?\d[\d,]*[,.]\d*")


class _Rule(NamedTuple):
    at: float
    start: float
    end: float

    def reaches(self, place: float) -> bool:
        return self.start - _NEAR <= place <= self.end + _NEAR


def with_tables(words: list[Word], boxes: list[Box]) -> tuple[list[Word], list[Line]]:
    """The words that are in no table, and the tables."""
    flat = [box for box in boxes if box.right - box.left > box.top - box.bottom]
    tall = [box for box in boxes if box.right - box.left <= box.top - box.bottom]
    across = _merged(_Rule((b.bottom + b.top) / 2, b.left, b.right) for b in flat)
    down = _merged(_Rule((b.left + b.right) / 2, b.bottom, b.top) for b in tall)
    tables: list[Line] = []
    for grid in _grids(across, down) if len(across) + len(down) <= _MOST_RULES else ():
        inside = [word for word in words if grid.holds(word)]
        if inside and (found := grid.tables(inside)):
            tables += found
            words = [word for word in words if not grid.holds(word)]
    return words, tables


def _merged(pieces: Iterable[_Rule]) -> list[_Rule]:
    """Most programs draw each cell's border on its own."""
    levels: list[list[_Rule]] = []
    for piece in sorted(pieces):
        if not levels or piece.at - levels[-1][0].at > _NEAR:
            levels.append([])
        levels[-1].append(piece)
    rules: list[_Rule] = []
    for level in levels:
        at = level[0].at
        for _, start, end in sorted(level, key=lambda piece: piece.start):
            if rules and rules[-1].at == at and rules[-1].reaches(start):
                rules[-1] = _Rule(at, rules[-1].start, max(end, rules[-1].end))
            else:
                rules.append(_Rule(at, start, end))
    return rules


def _grids(across: list[_Rule], down: list[_Rule]) -> list["_Grid"]:
    groups: list[tuple[set[_Rule], set[_Rule]]] = []
    for upright in down:
        met = {rule for rule in across if rule.reaches(upright.at) and upright.reaches(rule.at)}
        uprights = {upright}
        for group in [group for group in groups if group[0] & met]:
            groups.remove(group)
            met, uprights = met | group[0], uprights | group[1]
        groups.append((met, uprights))
    return [_Grid(met, uprights) for met, uprights in groups if len(met) > 1]


def _edges(parallel: set[_Rule], crossing: set[_Rule]) -> list[float]:
    """With the outer ones, which a table may leave undrawn."""
    edges = sorted({rule.at for rule in parallel})
    start, end = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    return [start] * (start < edges[0] - _NEAR) + edges + [end] * (end > edges[-1] + _NEAR)


class _Grid:
    def __init__(self, across: set[_Rule], down: set[_Rule]) -> None:
        self._across, self._xs = across, _edges(down, across)
        self._bands = list(pairwise(reversed(_edges(across, down))))
        # Where the cells of each band begin.
        self._starts = [
            sorted(
                {self._xs[0]}
                | {r.at for r in down if r.start < (top + bottom) / 2 < r.end} - {self._xs[-1]}
            )
            for top, bottom in self._bands
        ]

    def holds(self, word: Word) -> bool:
        x, y = _centre(word)
        return self._xs[0] < x < self._xs[-1] and self._bands[-1][1] < y < self._bands[0][0]

    def tables(self, words: list[Word]) -> list[Line]:
        """One for each run of rows with the same columns; none if the rules frame other things."""
        cells: dict[tuple[int, float], list[Word]] = defaultdict(list)
        for word in words:
            x, y = _centre(word)
            band = next(at for at, (_, bottom) in enumerate(self._bands) if y > bottom)
            starts = self._starts[band]
            cells[self._cell(band, starts[bisect_right(starts, x) - 1])].append(word)
        lines = {cell: lines_of(found) for cell, found in cells.items()}
        longest = max(sum(len(line.text) for line in cell) for cell in lines.values())
        is_one_row = len({band for band, _ in lines}) < 2
        if len({x for _, x in lines}) < 2 + is_one_row or (
            longest > _LONGEST_CELL_CHARS and len(lines) < 5
        ):
            return []
        size = sorted(word.size for word in words)[len(words) // 2]
        tables = []
        for bands, columns in self._runs():
            rows = [
                row
                for band in bands
                for row in self._rows([lines.get(self._cell(band, x), []) for x in columns])
            ]
            top, bottom = self._bands[bands[0]][0], self._bands[bands[-1]][1]
            text = "".join(cell for row in rows for cell in row)
            place = self._xs[0], self._xs[-1], bottom, top
            tables.append(Line(text, *place, round(size * 2) / 2, is_whole=True, rows=rows))
        return [table for table in tables if table.text]

    def _cell(self, band: int, x: float) -> tuple[int, float]:
        """A cell without a rule above it is the one from the band before."""
        while band and x in self._starts[band - 1] and x in self._starts[band]:
            top = self._bands[band][0]
            if any(rule.at == top and rule.reaches(x + 2 * _NEAR) for rule in self._across):
                break
            band -= 1
        return band, x

    def _runs(self) -> Iterator[tuple[list[int], list[float]]]:
        bands: list[int] = []
        columns: set[float] = set()
        for band, starts in enumerate(map(set, self._starts)):
            if not (starts <= columns or columns <= starts):
                yield bands, sorted(columns)
                bands, columns = [], set()
            bands.append(band)
            columns |= starts
        yield bands, sorted(columns)

    def _rows(self, cells: list[list[Line]]) -> list[list[str]]:
        """Where only the header is ruled off, each figure in the last column starts a row."""
        figures = cells[-1] if len(self._bands) <= 3 else []
        if len(figures) < 2 or not all(
            _ENDS_WITH_FIGURE.search(figure.text)
            and any(abs(figure.baseline - line.baseline) < _NEAR for line in cells[0])
            for figure in figures
        ):
            return [list(map(_cell_text, cells))]
        limits = [float("inf"), *sorted((f.top for f in figures), reverse=True)[1:], float("-inf")]
        return [
            [_cell_text([line for line in cell if low < line.baseline <= high]) for cell in cells]
            for high, low in pairwise(limits)
        ]


def _centre(word: Word) -> tuple[float, float]:
    return (word.left + word.right) / 2, word.baseline + word.size * 0.3


def _cell_text(lines: list[Line]) -> str:
    texts = [line.text.replace(" | ", " ") for line in lines]
    return reduce(_rejoined, texts) if texts else ""


def _rejoined(before: str, after: str) -> str:
    # A narrow cell wraps a figure anywhere.
    whole = before + after
    if _FIGURE.fullmatch(before) and re.fullmatch(r"-?\d{1,3}(,\d{3})+(\.\d\d)?", whole):
        return whole
    return before + joint(before, after) + after
