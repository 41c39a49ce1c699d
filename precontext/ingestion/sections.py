"""A text's sections, each with the headings above it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import NamedTuple

from markdown_it import MarkdownIt

from precontext.text.markup import one_line

LONGEST_HEADING_CHARS = 120

_MARKDOWN = MarkdownIt("commonmark").enable("table").disable("inline")
_LINE_END = re.compile(r"\r\n?|\n")
_MAY_HAVE_HEADINGS = re.compile(r"^ {0,3}(#|=|-)", re.MULTILINE)
_FRONT_MATTER = re.compile(r"---[ \t]*\r?\n(?:.*\r?\n){1,100}?---[ \t]*\r?\n")
_TITLE_FIELD = re.compile(r"^title:[ \t]*([^\s>|].*)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Section:
    start_char: int
    end_char: int
    headings: tuple[str, ...] = ()


class Heading(NamedTuple):
    level: int
    name: str
    start_char: int
    end_char: int


def sections_under(text: str, headings: Iterable[Heading]) -> list[Section]:
    """They cover the text. A heading with nothing under it goes with the section that follows."""
    sections = []
    path: list[Heading] = []
    start = body_start = 0
    for heading in headings:
        if text[body_start : heading.start_char].strip():
            sections.append(Section(start, heading.start_char, tuple(h.name for h in path)))
            start = heading.start_char
        path = [*(above for above in path if above.level < heading.level), heading]
        body_start = heading.end_char
    return [*sections, Section(start, len(text), tuple(h.name for h in path))]


def without_tiny(text: str, sections: Iterable[Section], tiny_bytes: int) -> list[Section]:
    """A tiny section joins its first subsection, or tiny neighbours under their shared headings.

    Sizes are in UTF-8 bytes, which follow tokens more closely than characters do in Chinese.
    """

    def is_tiny(section: Section) -> bool:
        if section.end_char - section.start_char >= tiny_bytes:
            return False
        return len(text[section.start_char : section.end_char].encode()) < tiny_bytes

    merged: list[Section] = []
    for section in sections:
        if merged and is_tiny(last := merged[-1]):
            pairs = zip(last.headings, section.headings, strict=False)
            shared = tuple(name for name, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
            if is_tiny(section) or shared == last.headings:
                headings = shared if is_tiny(section) else section.headings
                merged[-1] = Section(last.start_char, section.end_char, headings)
                continue
        merged.append(section)
    return merged


def front_matter_title(text: str) -> str | None:
    front_matter = _FRONT_MATTER.match(text)
    title = front_matter and _TITLE_FIELD.search(front_matter[0])
    return one_line(title[1]).strip("\"'") if title else None


def markdown_headings(text: str) -> Iterator[Heading]:
    if not _MAY_HAVE_HEADINGS.search(text):
        return
    line_starts = [0, *(end.end() for end in _LINE_END.finditer(text)), len(text)]
    front_matter = _FRONT_MATTER.match(text)
    tokens = _MARKDOWN.parse(text)
    for opening, content in pairwise(tokens):
        if opening.type == "heading_open" and opening.level == 0 and opening.map:
            start, end = (line_starts[line] for line in opening.map)
            heading = one_line(content.content)
            is_front_matter = front_matter and start < front_matter.end()
            if 0 < len(heading) <= LONGEST_HEADING_CHARS and not is_front_matter:
                yield Heading(int(opening.tag[1]), heading, start, end)
