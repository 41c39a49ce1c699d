"""HTML: a page's content, without the site around it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lxml import etree

from precontext.ingestion.readers.blocks import (
    WIDEST_SPAN,
    Block,
    Reading,
    as_cell,
    check_length,
    heading,
    item,
    table,
    tidy,
    written,
)
from precontext.ingestion.readers.html_furniture import Element, without_furniture
from precontext.ingestion.sections import LONGEST_HEADING_CHARS
from precontext.schemas.errors import InvalidInput
from precontext.schemas.values import clean_text
from precontext.text.markup import one_line

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {*_HEADINGS, "address", "article", "aside", "blockquote", "caption", "center", "dd"}
_BLOCKS |= {"details", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form"}
_BLOCKS |= {"header", "hr", "legend", "li", "main", "ol", "p", "pre", "section", "summary"}
_BLOCKS |= {"table", "td", "th", "tr", "ul"}
_LONGEST_CELL_CHARS = 2_000
_DEEPEST_TABLE = 20

# The parser drops what follows these, which browsers show.
_PAGE_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
# XHTML closes these at once. To an HTML parser they would swallow the page.
_CLOSED_AT_ONCE = re.compile(r"<(?:script|title|style|textarea|iframe)\b[^<>]*/>", re.IGNORECASE)
_BLANKS = re.compile(r"\s+")
_WRAPPED_CHINESE = re.compile(r"(?<=[\u3001-\u9fff，；：])[ \t]*\r?\n\s*(?=[\u3001-\u9fff])")
_DESCRIPTION = re.compile(r"(?=.{20}|[\u3400-\u9fff]{6}).*(?<!\.png|\.jpg|\.svg|\.gif)")
_NO_TITLE = re.compile(r"untitled.*|document|index|home|title|无标题.*|首页|\S+\.\w{3,4}", re.I)


def read_html(source: str) -> Reading:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    markup = _CLOSED_AT_ONCE.sub("", _PAGE_END.sub("", clean_text(source)))
    root = etree.fromstring(f"{markup}<p>".encode(), parser)
    if any(error.level_name == "FATAL" for error in parser.error_log):
        raise InvalidInput("The page nests too deeply. Close its open tags, or save it as PDF.")
    stated = one_line(tidy(root.findtext("head/title") or ""))
    blocks = _Writer(0).blocks_of(without_furniture(root))
    if not any(block.text for block in blocks):
        raise InvalidInput(
            "The page has no text. If scripts fill it in, save it from a browser as HTML or PDF."
        )
    reading = written(blocks)
    return replace(reading, title=_title(stated, blocks) or reading.title)


def _title(stated: str, blocks: list[Block]) -> str | None:
    """The main heading if the page's title includes it: the rest is the site's name."""
    main = next((block.text for block in blocks if block.heading_level == 1), None)
    if main and main in stated:
        return main
    return None if _NO_TITLE.fullmatch(stated) or len(stated) > LONGEST_HEADING_CHARS else stated


@dataclass(slots=True)
class _List:
    next_number: int | None
    # The marker of an item whose first text has yet to come.
    marker: str = ""


class _Writer:
    """Walks without recursion, since unclosed tags make real pages very deep."""

    def __init__(self, table_depth: int) -> None:
        self._table_depth = table_depth
        self._blocks: list[Block] = []
        self._pieces: list[str] = []
        self._lists: list[_List] = []
        self._heading_level = 0

    def blocks_of(self, root: Element) -> list[Block]:
        walk = etree.iterwalk(root, events=("start", "end"))
        for event, element in walk:
            if element.tag in _BLOCKS and not (self._heading_level and element.tag == "div"):
                self._end_block()
            if event == "end":
                self._close(element)
                self._add(element.tail if element is not root else "")
            elif whole := self._whole(element):
                self._blocks += whole
                walk.skip_subtree()
            else:
                self._open(element)
                self._add(element.text)
        self._end_block()
        return self._blocks

    def _whole(self, element: Element) -> list[Block]:
        if element.tag == "pre":
            for line_break in element.iter("br"):
                line_break.text = "\n"
            code = _text(element).strip("\n").rstrip()
            return [Block(code and f"```\n{code}\n```")]
        if element.tag == "table" and self._table_depth < _DEEPEST_TABLE and _has_data(element):
            captions = [Block(tidy(_text(caption))) for caption in element.iterchildren("caption")]
            return [*captions, table(self._rows(element))]
        return []

    def _open(self, element: Element) -> None:
        tag = element.tag
        if tag in _HEADINGS:
            self._heading_level = _HEADINGS[tag]
        elif tag in ("ul", "ol"):
            self._lists.append(_List(_number(element, "start") if tag == "ol" else None))
        elif tag == "li" and self._lists:
            current = self._lists[-1]
            current.marker = "-"
            if current.next_number is not None:
                number = _number(element, "value", current.next_number)
                current.marker, current.next_number = f"{number}.", number + 1
        elif tag == "br":
            self._pieces.append("\n")
        elif tag == "img" and _DESCRIPTION.fullmatch(alt := one_line(element.get("alt") or "")):
            self._add(f" [Image: {alt}] ")
        elif tag == "input" and element.get("type") in ("checkbox", "radio"):
            self._add("☐ " if element.get("checked") is None else "☑ ")
        elif tag == "sup" and (element.text or "").lstrip("-−").isdigit():
            self._add("^")
        elif tag in ("del", "s", "strike"):
            self._add("~~")

    def _close(self, element: Element) -> None:
        if element.tag in _HEADINGS:
            self._heading_level = 0
        elif element.tag in ("ul", "ol"):
            self._lists.pop()
        elif element.tag in ("del", "s", "strike"):
            self._add("~~")

    def _add(self, text: str | None) -> None:
        if text:
            self._pieces.append(_BLANKS.sub(" ", _WRAPPED_CHINESE.sub("", text)))

    def _end_block(self) -> None:
        text = tidy("".join(self._pieces)) if self._pieces else ""
        self._pieces.clear()
        if not text:
            return
        if self._heading_level:
            self._blocks.append(heading(text, self._heading_level))
        elif self._lists:
            self._blocks.append(item(self._lists[-1].marker or " ", text, len(self._lists) - 1))
            self._lists[-1].marker = ""
        else:
            self._blocks.append(Block(text))

    def _rows(self, grid: Element) -> Iterator[list[str]]:
        """A cell that spans rows is repeated in each, so that a row can be read alone."""
        spanning: dict[int, tuple[str, int]] = {}
        size = 0
        for number, row in enumerate(_own(grid, "tr")):
            texts = {at: text for at, (text, end) in spanning.items() if number < end}
            at = 0
            for cell in _own(row, "td", "th"):
                while at in texts:
                    at += 1
                text = as_cell(_Writer(self._table_depth + 1).blocks_of(cell))
                for _ in range(max(1, min(_number(cell, "colspan"), WIDEST_SPAN))):
                    texts[at] = text
                    spanning[at] = text, number + _number(cell, "rowspan")
                    at, text = at + 1, ""
            cells = [texts.get(at, "") for at in range(max(texts, default=-1) + 1)]
            size += len(cells) + sum(map(len, cells))
            check_length(size)
            yield cells


def _own(parent: Element, *tags: str) -> list[Element]:
    """Those of this table or row, and not of a table inside it."""
    return [e for e in parent.iter(*tags) if next(e.iterancestors(str(parent.tag))) is parent]


def _has_data(grid: Element) -> bool:
    """Otherwise the table only lays the page out, or is malformed, and is read as paragraphs."""
    if grid.get("role") == "presentation" or any(True for _ in grid.iter("h1", "h2", "h3", "pre")):
        return False
    rows = [[_letters(cell) for cell in _own(row, "td", "th")] for row in _own(grid, "tr")]
    sizes = [size for row in rows for size in row]
    all_in_cells = _letters(grid) == sum(sizes) + sum(map(_letters, grid.iterchildren("caption")))
    return all_in_cells and any(len(r) > 1 for r in rows) and max(sizes) <= _LONGEST_CELL_CHARS


def _letters(element: Element) -> int:
    return len("".join(_text(element).split()))


def _text(element: Element) -> str:
    return "".join(map(str, element.itertext()))


def _number(element: Element, name: str, default: int = 1) -> int:
    given = (element.get(name) or "").strip()
    return int(given) if given.isdecimal() and len(given) < 10 else default
