"""Running headers and footers, page numbers and line numbers."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from precontext.ingestion.readers.pdf.lines import Line, Page, Word

_MARGIN_SHARE = 0.15
_OUTER_MARGIN_SHARE = 0.08
_FEWEST_LINE_NUMBERS = 10
_NUMBER = re.compile(r"\d{1,9}")
_PAGE_NUMBER = re.compile(
    r"[-–—]? ?(?:page |第 ?)?(\d{1,6}|[ivx]{1,5})(?: ?页)?"
    r"(?:[ ,，]*(?:/|of|共|/ ?共) ?\d+(?: ?页)?)? ?[-–—]?",
    re.IGNORECASE,
)


def without_line_numbers(words: list[Word], page: Page) -> list[Word]:
    """They count down most of the page, to the left of all other text."""
    height = page.top - page.bottom
    body = [word for word in words if _edge_share(word.baseline, page) > _OUTER_MARGIN_SHARE]
    text_left = min((word.left for word in body if not word.text.isdecimal()), default=page.left)
    numbers = [w for w in words if w.right < text_left - w.size / 2 and _NUMBER.fullmatch(w.text)]
    numbers.sort(key=lambda word: -word.baseline)
    steps = sum(int(below.text) == int(above.text) + 1 for above, below in pairwise(numbers))
    if steps < max(_FEWEST_LINE_NUMBERS, len(numbers) - 3):
        return words
    if numbers[0].baseline - numbers[-1].baseline < height * 0.6:
        return words
    page.has_line_numbers = True
    dropped = set(map(id, numbers))
    return [word for word in words if id(word) not in dropped]


def drop_margins(pages: list[Page], body_size: float) -> None:
    """A line in a margin goes if other pages have it there too, or if it is the page's number."""
    margins = [list(_margin_lines(page, body_size)) for page in pages]
    seen = Counter(
        key
        for number, lines in enumerate(margins, start=1)
        for key in {key for line in lines for key in _keys(line, number)}
    )
    enough = 2 if len(pages) < 6 else 3
    for number, (page, lines) in enumerate(zip(pages, margins, strict=True), start=1):
        dropped = {
            id(line)
            for line in lines
            if any(seen[key] >= enough for key in _keys(line, number))
            or _is_page_label(line, number, page, body_size)
        }
        page.lines = [line for line in page.lines if id(line) not in dropped]


def _edge_share(baseline: float, page: Page) -> float:
    return min(page.top - baseline, baseline - page.bottom) / max(1, page.top - page.bottom)


def _margin_lines(page: Page, body_size: float) -> Iterator[Line]:
    """The few lines at the top and at the bottom that a gap sets off from the body."""
    downward = sorted(page.lines, key=lambda line: -line.top)
    for inward in (downward, downward[::-1]):
        held: list[Line] = []
        for line, inner in pairwise([*inward[:5], None][:5]):
            if not line or line.is_whole or line.size > body_size * 1.25:
                break
            share = _edge_share(line.baseline, page)
            if share > _MARGIN_SHARE:
                break
            held.append(line)
            gap = max(line.baseline - inner.top, inner.baseline - line.top) if inner else 0
            is_alone = inner is None and share < _OUTER_MARGIN_SHARE
            if gap > line.size * 1.1 or is_alone or share < _OUTER_MARGIN_SHARE * 0.8:
                yield from held
                held = []


def _keys(line: Line, page_number: int) -> Iterator[tuple[str, int, int | None]]:
    """Equal for lines that are the same but for a number that rises with the page."""
    place = round(line.baseline / 8)
    yield line.text, place, None
    # Printers' marks, at the very edge, differ in several numbers.
    if line.baseline < 25:
        yield _NUMBER.sub("#", line.text), place, None
    for number in _NUMBER.finditer(line.text):
        rest = line.text[: number.start()] + line.text[number.end() :]
        offset = int(number[0]) - page_number
        # "Invoice 1042" rises with the page too, but stands alone in the type of the text.
        if abs(offset) < 30 or not rest.strip() or len(rest) > 40:
            yield " ".join(rest.replace("|", "").split()), place, offset


def _is_page_label(line: Line, number: int, page: Page, body_size: float) -> bool:
    is_outer = _edge_share(line.baseline, page) < _OUTER_MARGIN_SHARE
    if label := _PAGE_NUMBER.fullmatch(line.text):
        return is_outer or label[1] == str(number) or label[1] != line.text
    if line.size >= body_size or line.is_bold:
        return False
    words = line.text.split()
    is_header = line.baseline > (page.top + page.bottom) / 2
    has_number = number > 1 and is_header and str(number) in (words[0], words[-1])
    return has_number or (page.has_line_numbers and is_outer)
