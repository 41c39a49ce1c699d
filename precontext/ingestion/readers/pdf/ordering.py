"""Reading order. Most PDFs draw their text in it, so theirs is kept unless it is plainly wrong."""

from collections import defaultdict
from itertools import pairwise

from precontext.ingestion.readers.pdf.lines import Line, Word, rows_of

_FEWEST_COLUMN_LINES = 5
# In multiples of the type's size. Narrower columns are a table's.
_NARROWEST_COLUMN = 12
# Sorting runs takes quadratic time, and a page with more is a map or a chart.
_MOST_RUNS = 500


def split_columns(words: list[Word]) -> list[Word]:
    """Puts columns one after the other where they are drawn line by line across the page."""
    rows = list(rows_of(words))
    gutters: dict[int, list[int]] = defaultdict(list)
    for at, row in enumerate(rows):
        cuts = [i for i, (a, b) in enumerate(pairwise(row), 1) if b.left - a.right > b.size]
        parts = [row[start:end] for start, end in pairwise([0, *cuts, len(row)])]
        if cuts and all(p[-1].right - p[0].left > p[0].size * _NARROWEST_COLUMN for p in parts):
            gutters[round(row[cuts[0]].left)].append(at)
    edge = max(gutters, key=lambda x: len(gutters[x]), default=0)
    found = gutters[edge]
    if len(found) < _FEWEST_COLUMN_LINES or len(found) < (found[-1] - found[0]) / 2:
        return words

    def is_parted(at: int) -> bool:
        return 0 <= at < len(rows) and not any(
            word.left < edge - 1 and word.right > edge - word.size * 0.6 for word in rows[at]
        )

    first, last = found[0], found[-1]
    while is_parted(first - 1):
        first -= 1
    while is_parted(last + 1):
        last += 1
    parted = [word for row in rows[first : last + 1] for word in row]
    return [
        *(word for row in rows[:first] for word in row),
        *(word for word in parted if word.left < edge - 1),
        *split_columns([word for word in parted if word.left >= edge - 1]),
        *(word for row in rows[last + 1 :] for word in row),
    ]


def in_reading_order(lines: list[Line], body_size: float) -> list[Line]:
    """Text goes before any that lies beneath it, and footnotes go last."""
    runs: list[list[Line]] = []
    for line in lines:
        if not runs or not _is_next(runs[-1][-1], line):
            runs.append([])
        runs[-1].append(line)
    if len(runs) > _MOST_RUNS:
        return lines
    placed: list[tuple[Line, list[Line]]] = []
    for run in runs:
        outline = _outline(run)
        beneath = (at for at, (other, _) in enumerate(placed) if _is_above(outline, other))
        placed.insert(next(beneath, len(placed)), (outline, run))
    body = [outline for outline, _ in placed if outline.size >= body_size * 0.85]
    small = [
        line
        for outline, run in placed
        if outline.size < body_size * 0.85 and not any(_is_above(outline, b) for b in body)
        for line in run
        if not line.is_whole
    ]
    if any(line.text[0].isdigit() or line.text[0] in "*†‡" for line in small):
        for line in small:
            line.is_footnote = True
    ordered = [line for _, run in placed for line in run]
    return sorted(ordered, key=lambda line: line.is_footnote)


def _is_next(above: Line, line: Line) -> bool:
    if above.is_whole or line.is_whole or abs(above.size - line.size) > 1:
        return False
    return 0 < above.baseline - line.baseline < line.size * 2.6 and above.overlaps(line)


def _outline(run: list[Line]) -> Line:
    left, right = min(line.left for line in run), max(line.right for line in run)
    size = max(line.size for line in run)
    return Line(run[0].text, left, right, run[-1].baseline, run[0].top, size, rows=run[0].rows)


def _is_above(upper: Line, lower: Line) -> bool:
    # A table is never in the order of drawing, so it also goes before what is not straight below.
    is_in_line = upper.overlaps(lower) or (upper.rows is not None and lower.left < upper.right)
    return is_in_line and upper.baseline >= lower.top - 1
