"""A text's sections, each with the headings above it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt

from precontext.text.markup import one_line

_LONGEST_HEADING_CHARS = 120

_MARKDOWN = MarkdownIt("commonmark").enable("table").disable("inline")
_LINE_END = re.compile(r"\r\n?|\n")
_MAY_HAVE_HEADINGS = re.compile(r"^ {0,3}(#|=|-)", re.MULTILINE)
_FRONT_MATTER = re.compile(r"---[ \t]*\r?\n(?:.*\r?\n){1,100}?---[ \t]*\r?\n")


@dataclass(frozen=True, slots=True)
class Section:
    start_char: int
    end_char: int
    headings: tuple[str, ...] = ()


def markdown_sections(text: str) -> list[Section]:
    """They cover the text. A heading with nothing under it goes with the section that follows."""
    sections = []
    path: list[tuple[int, str]] = []
    start = body_start = 0
    for level, heading, heading_start, heading_end in _headings(text):
        is_parent = bool(path) and level > path[-1][0]
        if text[body_start:heading_start].strip() or (path and not is_parent):
            sections.append(Section(start, heading_start, tuple(name for _, name in path)))
            start = heading_start
        path = [*(above for above in path if above[0] < level), (level, heading)]
        body_start = heading_end
    return [*sections, Section(start, len(text), tuple(name for _, name in path))]


def _headings(text: str) -> Iterator[tuple[int, str, int, int]]:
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
            if 0 < len(heading) <= _LONGEST_HEADING_CHARS and not is_front_matter:
                yield int(opening.tag[1]), heading, start, end
