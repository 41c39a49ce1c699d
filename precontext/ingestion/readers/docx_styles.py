"""What a Word paragraph inherits from its style: a heading level, and an automatic number."""

import re
from collections.abc import Iterator
from string import ascii_lowercase

from precontext.ingestion.readers.office import Element, attribute

_HEADING_STYLE = re.compile(r"(?:heading|标题) ?([1-9])")
_LEVEL_NUMBER = re.compile(r"%([1-9])")
_BODY_OUTLINE_LEVEL = 9
_ROMAN = {1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl"}
_ROMAN |= {10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}
_CHINESE_FORMS = ("chinese", "japaneseCounting", "taiwanese", "ideographDigital")


def value(element: Element | None, *path: str) -> str | None:
    if element is None:
        return None
    return attribute(element.find("/".join("{*}" + step for step in path)), "val")


class Styles:
    def __init__(self, styles: Element) -> None:
        self._by_id = {attribute(style, "styleId"): style for style in styles.iter("{*}style")}

    def name(self, paragraph: Element) -> str:
        return (
            value(self._by_id.get(value(paragraph, "pPr", "pStyle") or ""), "name") or ""
        ).lower()

    def setting(self, paragraph: Element, *path: str) -> str | None:
        found = (value(source, "pPr", *path) for source in self._sources(paragraph))
        return next((setting for setting in found if setting is not None), None)

    def heading_level(self, paragraph: Element) -> int:
        if named := _HEADING_STYLE.fullmatch(self.name(paragraph)):
            return int(named[1])
        outline = int(self.setting(paragraph, "outlineLvl") or _BODY_OUTLINE_LEVEL)
        return outline + 1 if 0 <= outline < _BODY_OUTLINE_LEVEL else 0

    def _sources(self, paragraph: Element) -> Iterator[Element]:
        yield paragraph
        style_id = value(paragraph, "pPr", "pStyle")
        # Bounded, since styles can be based on each other in a ring.
        for _ in range(10):
            if style_id is None or (style := self._by_id.get(style_id)) is None:
                return
            yield style
            style_id = value(style, "basedOn")


class Numbering:
    """Word stores no "3.2" or "第五条", which is what people cite; it counts as it lays out."""

    def __init__(self, numbering: Element) -> None:
        self._schemes = {attribute(s, "abstractNumId"): s for s in numbering.iter("{*}abstractNum")}
        self._lists = {attribute(found, "numId"): found for found in numbering.iter("{*}num")}
        self._counts: dict[str | None, dict[int, int]] = {}
        self._restarted: set[tuple[str, int]] = set()

    def next_label(self, list_id: str, depth: int) -> str:
        if (listing := self._lists.get(list_id)) is None:
            return ""
        scheme_id = value(listing, "abstractNumId")
        sources = [s for s in (self._schemes.get(scheme_id), listing) if s is not None]
        levels = {int(attribute(lv, "ilvl") or 0): lv for s in sources for lv in s.iter("{*}lvl")}
        if depth not in levels or value(levels[depth], "numFmt") == "bullet":
            return "-"

        def first(level: int) -> int:
            return int(value(levels.get(level), "start") or 1)

        # Lists of one scheme count on from each other, unless they say where to restart.
        counts = {at: n for at, n in self._counts.get(scheme_id, {}).items() if at <= depth}
        counts[depth] = counts[depth] + 1 if depth in counts else first(depth)
        for override in listing.iter("{*}lvlOverride"):
            restart = value(override, "startOverride")
            is_here = attribute(override, "ilvl") == str(depth)
            if restart and is_here and (list_id, depth) not in self._restarted:
                self._restarted.add((list_id, depth))
                counts[depth] = int(restart)
        self._counts[scheme_id] = counts
        all_decimal = levels[depth].find("{*}isLgl") is not None

        def number(match: re.Match[str]) -> str:
            level = int(match[1]) - 1
            form = "" if all_decimal else value(levels.get(level), "numFmt") or ""
            return _spelled(counts.setdefault(level, first(level)), form)

        return _LEVEL_NUMBER.sub(number, value(levels[depth], "lvlText") or "").strip()


def _spelled(number: int, form: str) -> str:
    if form == "none":
        return ""
    if not 0 < number < 1000:
        return str(number)
    if form.startswith(_CHINESE_FORMS):
        return _chinese(number)
    spelled = f"{number:02}" if form == "decimalZero" else str(number)
    if form.endswith("Letter"):
        spelled = ascii_lowercase[(number - 1) % 26] * ((number + 25) // 26)
    elif form.endswith("Roman"):
        spelled = ""
        for amount, letters in _ROMAN.items():
            times, number = divmod(number, amount)
            spelled += letters * times
    return spelled.upper() if form.startswith("upper") else spelled


def _chinese(number: int) -> str:
    places = zip(f"{number:03}", ["百", "十", ""], strict=True)
    spelled = "".join("零一二三四五六七八九"[int(d)] + unit * (d != "0") for d, unit in places)
    return spelled.strip("零").removeprefix("一" if 10 <= number < 20 else "")
