"""Word: the body as it reads with all tracked changes accepted, with text boxes and footnotes."""

import re
from collections.abc import Iterator
from dataclasses import replace

from precontext.ingestion.readers.blocks import (
    WIDEST_SPAN,
    Block,
    Reading,
    as_cell,
    heading,
    item,
    table,
    tidy,
    written,
)
from precontext.ingestion.readers.docx_styles import Numbering, Styles, value
from precontext.ingestion.readers.office import Element, Package, attribute, local_name, opened

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Wingdings' check boxes, which forms are filled in with.
_SYMBOLS = {"F0FE": "☑", "F052": "☑", "F0FD": "☒", "F0A8": "☐", "F0A3": "☐", "F0FC": "✓"}
_NOT_SHOWN = {"pPr", "rPr", "del", "moveFrom", "sdtPr", "rt"}
_EQUATION_JOINTS = {"f": "/", "sSup": "^", "sSub": "_"}
_OFF = ("0", "false", "off")
_ENDS_WITH_DIGIT = re.compile(r"\d$")


def read_docx(data: bytes) -> Reading:
    with opened(data, "docx", "word/") as (package, main):
        document = _Document(package, main)
        reading = written(document.blocks(package.part(main)), package.title())
        return replace(reading, title=document.title or reading.title)


class _Document:
    def __init__(self, package: Package, main: str) -> None:
        self.title: str | None = None
        self._package, self._main = package, main
        self._styles = Styles(package.linked(main, "styles"))
        self._numbering = Numbering(package.linked(main, "numbering"))
        self._notes = {
            (f"{kind}Reference", attribute(note, "id")): note
            for kind in ("footnote", "endnote")
            for note in package.linked(main, f"{kind}s")
        }
        self._notes_shown = 0
        self._has_headings = False

    def blocks(self, parent: Element) -> Iterator[Block]:
        for child in parent:
            kind = local_name(child)
            if kind == "p":
                yield from self._paragraph(child)
            elif kind == "tbl":
                yield from self._table(child)
            elif kind == "altChunk":
                yield Block("[An embedded document was not read. Save the file again in Word.]")
            elif kind not in _NOT_SHOWN:
                yield from self.blocks(child)

    def _paragraph(self, paragraph: Element) -> Iterator[Block]:
        style = self._styles.name(paragraph)
        # A generated table of contents only repeats the headings, and would outrank them.
        if style.startswith("toc "):
            return
        asides: list[Block] = []
        text = tidy(self._text(paragraph, asides))
        list_id = self._styles.setting(paragraph, "numPr", "numId")
        depth = int(self._styles.setting(paragraph, "numPr", "ilvl") or 0)
        is_deleted = not text and paragraph.find("{*}pPr/{*}rPr/{*}del") is not None
        label = (
            tidy(self._numbering.next_label(list_id, depth)) if list_id and not is_deleted else ""
        )
        if text and (level := self._styles.heading_level(paragraph) or int(style == "title")):
            block = heading(text if label == "-" else f"{label} {text}".strip(), level)
            if style == "title" and block.heading_level and not self._has_headings:
                self.title = block.text
            self._has_headings = True
            yield block
        else:
            yield item(label, text, depth) if label else Block(text)
        yield from asides

    def _text(self, parent: Element, asides: list[Block]) -> str:
        """Text boxes, charts and notes go to `asides`, to follow the paragraph that holds them."""
        text = ""
        for child in parent:
            kind = local_name(child)
            if kind == "t":
                text += child.text or ""
            elif kind in _CHARACTERS:
                text += _CHARACTERS[kind]
            elif kind == "sym":
                text += _SYMBOLS.get((attribute(child, "char") or "").upper(), "")
            elif kind == "txbxContent":
                asides += self.blocks(child)
            elif kind == "graphicData" and (drawn := self._package.graphic(self._main, child)):
                asides += drawn
            elif kind in ("footnoteReference", "endnoteReference"):
                if (note := self._notes.pop((kind, attribute(child, "id")), None)) is not None:
                    self._notes_shown += 1
                    mark = f"[^{self._notes_shown}]"
                    text += mark
                    asides.append(Block(f"{mark}: {tidy(as_cell(self.blocks(note)))}"))
            elif kind in _EQUATION_JOINTS and len(child):
                terms = filter(None, (self._text(term, asides) for term in child))
                text += _EQUATION_JOINTS[kind].join(t if t.isalnum() else f"({t})" for t in terms)
            elif kind == "r":
                text += self._run(child, asides, text)
            elif kind not in _NOT_SHOWN:
                text += self._text(child, asides)
        return text

    def _run(self, run: Element, asides: list[Block], before: str) -> str:
        looks = {local_name(look): attribute(look, "val") for look in run.iterfind("{*}rPr/*")}
        if looks.get("vanish", "0") not in _OFF:
            return ""
        text = self._text(run, asides)
        if looks.get("strike", "0") not in _OFF and text.strip():
            return f"~~{text}~~"
        # Ten to the sixth must not read as 106.
        is_power = looks.get("vertAlign") == "superscript" and text.lstrip("-−").isdigit()
        return f"^{text}" if is_power and _ENDS_WITH_DIGIT.search(before[-1:]) else text

    def _table(self, grid: Element) -> Iterator[Block]:
        rows: list[list[str]] = []
        cells = [
            [(cell, list(self.blocks(cell))) for cell in _parts(row, "tc")]
            for row in _parts(grid, "tr")
            if row.find("{*}trPr/{*}del") is None
        ]
        # A table of one column is a frame around ordinary paragraphs.
        if all(len(row) < 2 for row in cells):
            yield from (block for row in cells for _, blocks in row for block in blocks)
            return
        for row in cells:
            above = dict(enumerate(rows[-1])) if rows else {}
            skipped = value(row[0][0].getparent(), "trPr", "gridBefore") if row else None
            texts = [""] * min(int(skipped or 0), WIDEST_SPAN)
            for cell, blocks in row:
                merge = cell.find("{*}tcPr/{*}vMerge")
                continues = merge is not None and attribute(merge, "val") != "restart"
                texts.append(above.get(len(texts), "") if continues else as_cell(blocks))
                texts += [""] * (min(int(value(cell, "tcPr", "gridSpan") or 1), WIDEST_SPAN) - 1)
            rows.append(texts)
        yield table(rows)


def _parts(parent: Element, kind: str) -> Iterator[Element]:
    """Rows or cells, also those that sit in a content control."""
    for child in parent:
        if local_name(child) == kind:
            yield child
        elif local_name(child) in ("sdt", "sdtContent", "customXml"):
            yield from _parts(child, kind)
