"""What every reader finds (headings, paragraphs, list items, tables), written out as text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from precontext.ingestion.sections import LONGEST_HEADING_CHARS, Heading, Section, sections_under
from precontext.schemas.errors import InvalidInput
from precontext.schemas.values import MAX_TEXT_CHARS, clean_text
from precontext.text.markup import one_line

# Spans of cells are capped, so that a wrong one can't blow a table up.
WIDEST_SPAN = 64

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\xad\u200b\u2060\ufeff]")
_BLANKS = re.compile(r"[^\S\n]+")


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    title: str | None
    sections: list[Section]
    # Where each page or slide begins. An empty one begins where the next does.
    page_starts: list[int] = field(default_factory=list)
    is_code: bool = False


@dataclass(slots=True)
class Block:
    text: str
    heading_level: int = 0
    # List items follow each other without a blank line.
    is_item: bool = False
    # The offsets in `text` at which a page begins.
    page_starts: list[int] = field(default_factory=list)


def tidy(text: str) -> str:
    """Without invisible characters, runs of blanks and empty lines."""
    lines = _BLANKS.sub(" ", _INVISIBLE.sub("", clean_text(text))).split("\n")
    return "\n".join(filter(None, map(str.strip, lines)))


def heading(text: str, level: int) -> Block:
    """People also give whole paragraphs a heading's style. Those stay paragraphs."""
    name = one_line(text)
    return Block(name, level) if len(name) <= LONGEST_HEADING_CHARS else Block(text)


def item(marker: str, text: str, depth: int) -> Block:
    return Block(f"{'  ' * min(depth, 8)}{marker} {text}" if text else "", is_item=True)


def table(rows: Iterable[Sequence[str]], has_header: bool = True) -> Block:
    """Rows and columns that only make space are left out."""
    filled = [[one_line(cell) for cell in row] for row in rows if any(map(str.strip, row))]
    columns = sorted({at for row in filled for at, cell in enumerate(row) if cell})
    if has_header and (len(columns) < 2 or len(filled) < 2):
        return Block("\n".join(" | ".join(filter(None, row)) for row in filled))
    check_length(len(filled) * len(columns))
    lines = [table_row(row[at] if at < len(row) else "" for at in columns) for row in filled]
    if has_header:
        lines.insert(1, "|" + "---|" * len(columns))
    return Block("\n".join(lines))


def table_row(cells: Iterable[str]) -> str:
    return "|" + "".join(" " + cell.replace("|", "\\|") + " |" if cell else " |" for cell in cells)


def as_cell(blocks: Iterable[Block]) -> str:
    return " ".join(block.text for block in blocks)


def check_length(characters: int) -> None:
    if characters > MAX_TEXT_CHARS:
        raise InvalidInput(f"The file has more than {MAX_TEXT_CHARS:,} characters. Split it.")


def written(blocks: Iterable[Block], stated_title: str | None = None) -> Reading:
    """`stated_title`, from a file's properties, is often a template's: the text must confirm it."""
    pieces: list[str] = []
    headings: list[Heading] = []
    page_starts: list[int] = []
    length = waiting_pages = 0
    after_item = False
    for block in blocks:
        if not block.text:
            waiting_pages += len(block.page_starts)
            continue
        gap = "" if not pieces else "\n" if after_item and block.is_item else "\n\n"
        marks = "#" * min(block.heading_level, 6) + " " if block.heading_level else ""
        start = length + len(gap)
        pieces.append(gap + marks + block.text)
        length += len(pieces[-1])
        check_length(length)
        page_starts += [start] * waiting_pages
        page_starts += [start + (at and at + len(marks)) for at in block.page_starts]
        if block.heading_level:
            headings.append(Heading(block.heading_level, block.text, start, length))
        after_item, waiting_pages = block.is_item, 0
    if not pieces:
        raise InvalidInput("The file has no text. If its text is in pictures, run OCR on it first.")
    text = "".join(pieces)
    title = _confirmed(stated_title, text) or leading_title(text, headings)
    page_starts += [length] * waiting_pages
    return Reading(text, title, sections_under(text, headings), page_starts)


def leading_title(text: str, headings: Sequence[Heading]) -> str | None:
    """The heading that opens the text, if all others are below it."""
    if not headings or text[: headings[0].start_char].strip():
        return None
    first, *others = headings
    is_top = first.level == 1 and all(other.level > 1 for other in others)
    return first.name if is_top else None


def _confirmed(title: str | None, text: str) -> str | None:
    title = one_line(tidy(title or ""))
    opening = [line.lstrip("# ").casefold() for line in text[:2_000].split("\n")]
    return (
        title if 0 < len(title) <= LONGEST_HEADING_CHARS and title.casefold() in opening else None
    )
