"""Rejoins wrapped lines, also across columns and pages, and tells headings by their type."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from precontext.ingestion.readers.blocks import Block, table
from precontext.ingestion.readers.pdf.lines import MARKER, Line, Page, joint
from precontext.ingestion.sections import LONGEST_HEADING_CHARS

_SENTENCE_END = re.compile(r"[.!?:;。！？：；][\"'’”)）]*$")
_NO_HEADING_END = re.compile(r"[.,;。，；]$")
_BULLET = re.compile(r"[•●○◦▪■◆➢] ?")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN_WORD = re.compile(r"([^\W\d_]+)-$")
_CHINESE_ITEM = re.compile(r"\d+\. [\u3400-\u9fff]")
_NOTE_START = re.compile(r"\d+ ")
_FIGURE = re.compile(r"\d[,.]\d")
_SECTION_NUMBER = re.compile(r"\d+((?:\.\d+)*)")
# In multiples of the type's size: shorter lines were ended on purpose.
_SHORTEST_WRAPPED_LINE = 11


@dataclass(slots=True)
class _Paragraph:
    lines: list[Line] = field(default_factory=list)
    # How many pages begin at each line; more than one after empty pages.
    new_pages: Counter[int] = field(default_factory=Counter)


def blocks_of(pages: list[Page], body_size: float) -> Iterator[Block]:
    paragraphs = _paragraphs(pages, body_size)
    words = Counter(
        word for page in pages for line in page.lines for word in _WORD.findall(line.text.lower())
    )
    blocks = [_block(paragraph, words) for paragraph in paragraphs]
    ranks = [_rank(p.lines, b.text, body_size) for p, b in zip(paragraphs, blocks, strict=True)]
    # Of two kinds of heading in one size, the one that comes first is the higher.
    kinds = sorted(dict.fromkeys(filter(None, ranks)), key=lambda rank: rank[:2])
    levels = {rank: level for level, rank in enumerate(kinds, start=1)}
    columns = 0
    for paragraph, block, rank in zip(paragraphs, blocks, ranks, strict=True):
        rows = paragraph.lines[0].rows if paragraph.lines else None
        if rows:
            # A table that goes on from the page before has no header of its own.
            is_alike = len(rows[0]) == columns or any(map(_FIGURE.search, rows[0]))
            goes_on = bool(block.page_starts and columns) and is_alike
            block.text = table(rows, has_header=not goes_on).text
        elif rank:
            block.heading_level = levels[rank]
        columns = len(rows[0]) if rows else 0
        yield block


def _paragraphs(pages: list[Page], body_size: float) -> list[_Paragraph]:
    pitches = _pitches(pages)
    paragraphs: list[_Paragraph] = []
    waiting_pages, room = 0, 0.0
    for page in pages:
        waiting_pages += 1
        notes: list[_Paragraph] = []
        for at, line in enumerate(page.lines):
            target = notes if line.is_footnote and not waiting_pages else paragraphs
            pitch = None if waiting_pages else pitches.get(line.size, line.size * 1.3)
            if not (target and _continues(target[-1].lines, line, room, pitch, body_size)):
                target.append(_Paragraph())
            if waiting_pages:
                target[-1].new_pages[len(target[-1].lines)] = waiting_pages
            target[-1].lines.append(line)
            waiting_pages = 0
            if target is paragraphs:
                body_room = _room(page.lines, at)
            room = _room(page.lines, at) if target is notes else body_room
        if notes:
            # Footnotes go before a paragraph that the next page will finish.
            last = paragraphs[-1]
            is_open = not last.new_pages and not _SENTENCE_END.search(last.lines[-1].text)
            place = len(paragraphs) - is_open
            paragraphs[place:place] = notes
            room = body_room
    return [*paragraphs, _Paragraph(new_pages=Counter({0: waiting_pages}))]


def _pitches(pages: list[Page]) -> dict[float, float]:
    """For each size of type, the usual distance between the lines of a paragraph."""
    steps: dict[float, list[float]] = defaultdict(list)
    for page in pages:
        for above, line in pairwise(page.lines):
            step = above.baseline - line.baseline
            if above.size == line.size and line.size * 0.9 < step < line.size * 3:
                steps[line.size].append(step)
    return {size: sorted(found)[len(found) // 3] for size, found in steps.items()}


def _room(lines: list[Line], at: int) -> float:
    """How far a line stops short of its column's right edge."""
    line = lines[at]
    near = [
        other.right
        for other in lines[max(0, at - 8) : at + 9]
        if other.overlaps(line) and other.size == line.size and not other.is_whole
    ]
    return max(near, default=line.right) - line.right


def _continues(
    lines: list[Line], line: Line, room: float, pitch: float | None, body_size: float
) -> bool:
    """`pitch` is None at the top of a page."""
    above, size = lines[-1], line.size
    if above.is_whole or line.is_whole or above.has_cells or line.has_cells:
        return False
    is_open = not _SENTENCE_END.search(above.text)
    reads_on = is_open and line.text[0].islower()
    if abs(above.size - size) > size * (0.25 if reads_on else 0.07) or _BULLET.match(line.text):
        return False
    if line.text[0] in "□☐☑√✓" or (
        line.is_footnote and _NOTE_START.match(line.text) and not is_open
    ):
        return False
    if above.is_bold != line.is_bold and not reads_on and size < body_size * 1.3:
        return False
    is_listed = MARKER.match(lines[0].text) or _CHINESE_ITEM.match(line.text)
    if MARKER.match(line.text) and (is_listed or not is_open):
        return False
    if above.right - above.left < size * _SHORTEST_WRAPPED_LINE and not above.text.endswith("/"):
        return False
    is_full = reads_on or room < line.first_word_width + size
    step = above.baseline - line.baseline
    if pitch is None or step < -size:
        return is_full and is_open and not line.is_bold
    is_indented = line.left > above.left + size * 0.6
    is_outdented = len(lines) > 1 and line.left < above.left - size * 0.6
    is_aligned = is_open or not (is_indented or is_outdented)
    return is_full and is_aligned and above.overlaps(line) and 0 < step < pitch * 1.25


def _block(paragraph: _Paragraph, words: Counter[str]) -> Block:
    if not paragraph.lines:
        return Block("", page_starts=[0] * paragraph.new_pages[0])
    first = paragraph.lines[0]
    bullet = _BULLET.match(first.text)
    pieces = ["- " + first.text[bullet.end() :] if bullet else first.text]
    page_starts = [0] * paragraph.new_pages[0]
    for at, line in enumerate(paragraph.lines[1:], start=1):
        if _is_hyphenated(pieces[-1], line.text, words):
            pieces[-1] = pieces[-1][:-1]
        else:
            pieces[-1] += joint(pieces[-1], line.text)
        if paragraph.new_pages[at]:
            page_starts += [sum(map(len, pieces))] * paragraph.new_pages[at]
        pieces.append(line.text)
    is_item = bool(bullet) or first.has_cells
    return Block("".join(pieces), is_item=is_item, page_starts=page_starts)


def _is_hyphenated(before: str, after: str, words: Counter[str]) -> bool:
    """Whether the hyphen is only there for the line's end. The document's own words decide."""
    start, end = _BROKEN_WORD.search(before[-40:]), _WORD.match(after)
    if not (start and end and after[0].islower()):
        return False
    head, tail = start[1].lower(), end[0].lower()
    if words[head + tail] or words[f"{head}-{tail}"]:
        return words[head + tail] > words[f"{head}-{tail}"]
    is_compound = "-" in tail or "-" in before.rpartition(" ")[2][:-1]
    # Each half was counted once just now.
    return not (is_compound or (len(head) > 2 and words[head] > 1 and words[tail] > 1))


def _rank(lines: list[Line], text: str, body_size: float) -> tuple[int, int, bool] | None:
    """Sorts headings from the highest; None for other text."""
    if not 0 < len(lines) <= 3 or lines[0].is_whole or lines[0].has_cells or lines[0].is_footnote:
        return None
    if len(text) > LONGEST_HEADING_CHARS or _NO_HEADING_END.search(text) or text.startswith("- "):
        return None
    size = lines[0].size
    is_bold = all(line.is_bold for line in lines) and size >= body_size * 0.85
    if not (is_bold or size >= body_size * 1.15) or sum(map(str.isalpha, text)) < 2:
        return None
    number = _SECTION_NUMBER.match(text)
    return -round(size), number[1].count(".") if number else 0, is_bold
