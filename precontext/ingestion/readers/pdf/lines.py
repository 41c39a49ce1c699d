"""Words and the lines that they form. Places are in points, from the bottom left of a page."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from precontext.ingestion.readers.blocks import tidy
from precontext.ingestion.readers.pdf.characters import CHINESE, LINE_END_HYPHEN

# A gap of this many times the type's size separates cells, not words.
_CELL_GAP = 2.2
_LEADER = re.compile(r"(?: ?[.·…]){5,}| \.{2,}$")
MARKER = re.compile(
    r"[•●○◦▪■□◆➢✓☐☑]|[-–*] |\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{2,4})[.)](?: |$)|\d{1,3}[、．]"
    r"|[（(][\d一二三四五六七八九十]+[）)]|[一二三四五六七八九十]+、|第[\d一二三四五六七八九十百零]+[章节条]"
)


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


@dataclass(slots=True)
class Word:
    text: str
    left: float
    right: float
    baseline: float
    size: float
    is_bold: bool
    # Its angle to most of the page's text.
    degrees: int
    after_space: bool = False


@dataclass(slots=True)
class Line:
    text: str
    left: float
    right: float
    baseline: float
    top: float
    size: float
    is_bold: bool = False
    first_word_width: float = 0
    has_cells: bool = False
    # A table or a note, which is never joined to a neighbour.
    is_whole: bool = False
    is_footnote: bool = False
    rows: list[list[str]] | None = None

    def overlaps(self, other: "Line") -> bool:
        return self.left < other.right and other.left < self.right


@dataclass(slots=True)
class Page:
    left: float
    bottom: float
    right: float
    top: float
    lines: list[Line] = field(default_factory=list)
    pictured_share: float = 0
    is_garbled: bool = False
    has_line_numbers: bool = False

    @property
    def characters(self) -> int:
        return sum(len(line.text) for line in self.lines)


def rows_of(words: Iterable[Word]) -> Iterator[list[Word]]:
    """Runs of words that are drawn one after the other along one baseline."""
    row: list[Word] = []
    for word in words:
        if row and not _follows(row[-1], word):
            yield row
            row = []
        row.append(word)
    if row:
        yield row


def lines_of(words: Iterable[Word]) -> list[Line]:
    return [line for row in rows_of(words) if (line := _line(row)).text]


def body_size(pages: Iterable[Page]) -> float:
    sizes: Counter[float] = Counter()
    for page in pages:
        for line in page.lines:
            sizes[line.size] += len(line.text)
    return max(sizes, key=sizes.__getitem__, default=10)


def joint(before: str, after: str) -> str:
    """What stands between two lines of one paragraph."""
    if CHINESE.match(before[-1]) or CHINESE.match(after[0]):
        return ""
    ends_in_dash = before[-1] in "-–—/@_=" and before[-2:-1] != " "
    return (
        ""
        if ends_in_dash
        or (before[-1] == "." and "://" in before.rpartition(" ")[2] and after[0].islower())
        else " "
    )


def _follows(before: Word, word: Word) -> bool:
    if before.degrees or word.degrees:
        return before.degrees == word.degrees
    size = max(before.size, word.size)
    return abs(word.baseline - before.baseline) < size * 0.55 and word.left > before.left - size


def _line(row: list[Word]) -> Line:
    sizes: Counter[float] = Counter()
    for word in row:
        sizes[round(word.size * 2) / 2] += len(word.text)
    size = max(sizes, key=sizes.__getitem__)
    baseline = next(word.baseline for word in row if round(word.size * 2) / 2 == size)
    text, has_cells = row[0].text, False
    for before, word in pairwise(row):
        gap = (word.left - before.right) / size
        is_label = before is row[0] and (MARKER.fullmatch(text) or len(text) == 1)
        is_raised = word.size < size * 0.85 and word.baseline > before.baseline + size * 0.2
        if gap > _CELL_GAP and not is_label and word.text != ":":
            text, has_cells = text + " | ", True
        elif is_raised and gap < 0.3 and word.text[0].isdigit():
            text += "^"
        elif gap > 0.4 or (word.after_space and gap > 0.08):
            text += " "
        elif before is row[0] and before.size < size * 0.85:
            text += " "  # a footnote's number
        text += word.text
    text, leaders = _LEADER.subn(" ", text.replace(LINE_END_HYPHEN, "-"))
    first = row[0]
    lettered = [word for word in row if any(map(str.isalpha, word.text))]
    return Line(
        tidy(text),
        first.left,
        max(word.right for word in row),
        baseline,
        baseline + size * 0.7,
        size,
        is_bold=bool(lettered) and all(word.is_bold for word in lettered),
        first_word_width=2 * size if CHINESE.search(first.text) else first.right - first.left,
        has_cells=has_cells or bool(leaders),
    )
