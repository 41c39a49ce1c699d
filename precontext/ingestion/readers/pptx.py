"""PowerPoint: each slide's title, shapes, tables, charts and speaker notes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from precontext.ingestion.readers.blocks import Block, Reading, heading, item, table, written
from precontext.ingestion.readers.office import (
    Element,
    Package,
    attribute,
    drawn_text,
    local_name,
    opened,
)

_TITLES = {"title", "ctrTitle"}
_FURNITURE = {"sldNum", "ftr", "hdr", "dt", "sldImg"}


def read_pptx(data: bytes) -> Reading:
    with opened(data, "pptx", "ppt/") as (package, main):
        slides = package.part(main).iterfind("{*}sldIdLst/{*}sldId")
        names = [package.links(main)[attribute(slide, "id") or ""][1] for slide in slides]
        blocks: list[Block] = []
        has_text, cover_title = False, None
        for number, name in enumerate(names, start=1):
            slide = package.part(name)
            title_shape = next((s for s in slide.iter("{*}sp") if _role(s) in _TITLES), None)
            title = "" if title_shape is None else drawn_text(title_shape)
            body = [*_shapes(package, name, slide.find(".//{*}spTree"), title_shape)]
            body = [block for block in [*body, _notes(package, name)] if block.text]
            has_text = has_text or bool(title or body)
            if not body and slide.find(".//{*}pic") is not None:
                body = [Block(f"[Slide {number} has a picture. Any text in it was not read.]")]
            blocks.append(Block("", page_starts=[0]))
            opening = heading(title, 1)
            # Without a heading, a slide would count as part of the one before.
            if not (title and opening.heading_level) and (title or body):
                blocks.append(heading(f"Slide {number}", 1))
            blocks += [opening, *body]
            if number == 1 and opening.heading_level and _role(title_shape) == "ctrTitle":
                cover_title = opening.text
        reading = written(blocks if has_text else [], package.title())
    return replace(
        reading, title=cover_title or (reading.title != "Slide 1" and reading.title) or None
    )


def _role(shape: Element | None) -> str | None:
    placeholder = None if shape is None else shape.find("{*}nvSpPr/{*}nvPr/{*}ph")
    return None if placeholder is None else placeholder.get("type", "body")


def _shapes(
    package: Package, name: str, group: Element | None, title: Element | None
) -> Iterator[Block]:
    """In the slide's own reading order, which keeps a label next to its text in columns."""
    for shape in () if group is None else group:
        kind = local_name(shape)
        if kind in ("grpSp", "AlternateContent", "Choice"):
            yield from _shapes(package, name, shape, title)
        elif kind == "sp" and shape is not title and _role(shape) not in _FURNITURE:
            yield from _paragraphs(shape)
        elif kind == "graphicFrame":
            for graphic in shape.iter("{*}graphicData"):
                yield from package.graphic(name, graphic)
                yield from map(_table, graphic.iter("{*}tbl"))


def _paragraphs(shape: Element) -> Iterator[Block]:
    paragraphs = [(p, text) for p in shape.iter("{*}p") if (text := drawn_text(p))]
    is_list = _role(shape) == "body" and len(paragraphs) > 1
    counts: Counter[int] = Counter()
    for paragraph, text in paragraphs:
        style = paragraph.find("{*}pPr")
        depth = 0 if style is None else int(style.get("lvl", "0"))
        marks = {local_name(mark): mark for mark in (() if style is None else style)}
        counts = Counter({level: count for level, count in counts.items() if level <= depth})
        if "buAutoNum" in marks:
            yield item(
                f"{int(marks['buAutoNum'].get('startAt', '1')) + counts[depth]}.", text, depth
            )
            counts[depth] += 1
            continue
        counts[depth] = 0
        if "buChar" in marks or (is_list and "buNone" not in marks):
            yield item("-", text, depth)
        else:
            yield Block(text)


def _table(grid: Element) -> Block:
    rows: list[list[str]] = []
    for row in grid.iter("{*}tr"):
        above = dict(enumerate(rows[-1])) if rows else {}
        rows.append(
            [
                above.get(at, "") if cell.get("vMerge") in ("1", "true") else drawn_text(cell)
                for at, cell in enumerate(row.iter("{*}tc"))
            ]
        )
    return table(rows)


def _notes(package: Package, name: str) -> Block:
    shapes = package.linked(name, "notesSlide").iter("{*}sp")
    notes = "\n".join(filter(None, (drawn_text(s) for s in shapes if _role(s) not in _FURNITURE)))
    return Block(notes and f"Speaker notes: {notes}")
