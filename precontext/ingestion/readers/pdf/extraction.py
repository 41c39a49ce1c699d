"""What PDFium finds on a page: words, ruled lines and pictures, turned so the text is upright."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from precontext.ingestion.readers.pdf.characters import (
    CHINESE,
    LINE_END_HYPHEN,
    UNNAMED,
    plain_characters,
)
from precontext.ingestion.readers.pdf.lines import Box, Page, Word

_WORD = re.compile(r"[^\s\x02]+\x02?|\x02")
_BOLD_FONT = re.compile(rb"bold|black|heavy|demi|cmbx|sfbx|-medi$", re.IGNORECASE)
_THICKEST_RULE = 3.0
# More paths than this are a drawing, or text that was turned into outlines.
_MOST_PATHS = 20_000
_PATHS_OF_A_DRAWING = 200


def extract(source: pdfium.PdfPage) -> tuple[Page, list[Word], list[Box]]:
    """The page without lines as yet, its words in the order they are drawn, and its rules."""
    with closing(source.get_textpage()) as text_page:
        glyphs = _Glyphs(text_page)
        left, bottom, right, top = glyphs.upright.on_rect(*source.get_bbox())
        page = Page(left, bottom, right, top)
        rules, pictured_area, paths = _drawings(source, glyphs.upright)
        page.pictured_share = pictured_area / max(1, (right - left) * (top - bottom))
        visible = "".join(glyphs.text.split())
        page.is_garbled = len(UNNAMED.findall(visible)) > max(10, len(visible) / 2)
        if not visible and paths > _PATHS_OF_A_DRAWING:
            page.pictured_share = 1
        uprights = [rule for rule in rules if rule.top - rule.bottom > _THICKEST_RULE]
        words = [] if page.is_garbled else list(glyphs.words(uprights))
    _restore_underscores(words, rules)
    return page, [word for word in words if not _is_stamp(word, page)], rules


def _restore_underscores(words: list[Word], rules: list[Box]) -> None:
    """TeX draws the _ in a name or an address as a short rule between two words."""
    short = [rule for rule in rules if rule.top - rule.bottom < 2 < rule.right - rule.left < 8]
    for before, word in pairwise(words if 0 < len(short) < _PATHS_OF_A_DRAWING else ()):
        if word.left - before.right < word.size and any(
            before.right - 1 < rule.left < rule.right < word.left + 1
            and abs(rule.bottom - word.baseline) < 1
            for rule in short
        ):
            before.text, before.right, word.after_space = before.text + "_", word.left, False


def _is_stamp(word: Word, page: Page) -> bool:
    """Sideways text in a margin, or a slanted watermark."""
    if not word.degrees:
        return False
    margin = (page.right - page.left) * 0.07
    is_watermark = bool(word.degrees % 90) and word.size > 15
    return is_watermark or not page.left + margin < word.left < page.right - margin


class _Glyphs:
    """Asks about a word's first and last character only, since each call costs microseconds."""

    def __init__(self, text_page: pdfium.PdfTextPage) -> None:
        self._page = text_page.raw
        self._matrix, self._box = raw.FS_MATRIX(), raw.FS_RECTF()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._font = ctypes.create_string_buffer(256)
        count = text_page.count_chars()
        self.text: str = text_page.get_text_range().replace("\ufffe", LINE_END_HYPHEN)
        # That call skips some characters, and then offsets in it are not PDFium's.
        if len(self.text) != count:
            codes = (raw.FPDFText_GetUnicode(self._page, at) for at in range(count))
            self.text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
        self.plain = plain_characters(self.text)
        starts = [word.start() for word in _WORD.finditer(self.text)]
        sample = starts[:: len(starts) // 50 + 1]
        angles = Counter(angle for at in sample if not (angle := self._angle(at)) % 90)
        self._degrees = max(angles, key=angles.__getitem__, default=0)
        self.upright = pdfium.PdfMatrix().rotate(self._degrees)

    def words(self, uprights: list[Box]) -> Iterator[Word]:
        end = 0
        for match in _WORD.finditer(self.text):
            word = self._word(*match.span())
            if not word.text:
                continue
            # PDFium adds a space at any gap, also where Chinese type is only spread out.
            word.after_space = match.start() > end and not (
                CHINESE.search(self.text[end - 1 : end] + match[0][0])
                and raw.FPDFText_IsGenerated(self._page, end)
            )
            end = match.end()
            crosses_rule = any(
                word.left + 2 < rule.left < word.right - 2
                and rule.bottom < word.baseline < rule.top
                for rule in uprights
            )
            if crosses_rule and not word.degrees and match[0].isprintable():
                letters = [self._word(at, at + 1) for at in range(*match.span())]
                letters[0].after_space = word.after_space
                yield from letters
            else:
                yield word

    def _angle(self, at: int) -> int:
        raw.FPDFText_GetMatrix(self._page, at, self._matrix)
        return round(math.degrees(math.atan2(self._matrix.b, self._matrix.a)) / 10) * 10 % 360

    def _word(self, start: int, end: int) -> Word:
        page, box, matrix = self._page, self._box, self._matrix
        # The first character may be a bullet or a note mark, in another type.
        middle = (start + end) // 2 if end - start > 2 else start
        degrees = (self._angle(middle) - self._degrees) % 360
        size = abs(raw.FPDFText_GetFontSize(page, middle)) * math.hypot(matrix.c, matrix.d)
        self._font.value = b""
        raw.FPDFText_GetFontInfo(page, middle, self._font, len(self._font), None)
        raw.FPDFText_GetCharOrigin(page, middle, self._x, self._y)
        _, baseline = self.upright.on_point(self._x.value, self._y.value)
        raw.FPDFText_GetCharOrigin(page, start, self._x, self._y)
        left, _ = self.upright.on_point(self._x.value, self._y.value)
        raw.FPDFText_GetLooseCharBox(page, end - 1, box)
        corners = (box.left, box.bottom), (box.right, box.top)
        right = max(left, *(self.upright.on_point(*corner)[0] for corner in corners))
        text = self.text[start:end].translate(self.plain)
        is_bold = bool(_BOLD_FONT.search(self._font.value))
        return Word(text, left, right, baseline, max(size, 1), is_bold, degrees)


def _drawings(source: pdfium.PdfPage, upright: pdfium.PdfMatrix) -> tuple[list[Box], float, int]:
    rules: list[Box] = []
    pictured_area, paths = 0.0, 0
    edges = [ctypes.c_float() for _ in range(4)]
    count = raw.FPDFPage_CountObjects(source.raw)
    pending = [(raw.FPDFPage_GetObject(source.raw, at), upright) for at in range(count)]
    while pending:
        drawn, placement = pending.pop()
        kind = raw.FPDFPageObj_GetType(drawn)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            inner = _matrix(drawn).multiply(placement)
            count = raw.FPDFFormObj_CountObjects(drawn)
            pending += [(raw.FPDFFormObj_GetObject(drawn, at), inner) for at in range(count)]
        elif kind != raw.FPDF_PAGEOBJ_TEXT and raw.FPDFPageObj_GetBounds(drawn, *edges):
            box = Box(*placement.on_rect(*(edge.value for edge in edges)))
            if kind == raw.FPDF_PAGEOBJ_IMAGE:
                pictured_area += (box.right - box.left) * (box.top - box.bottom)
            elif kind == raw.FPDF_PAGEOBJ_PATH and (paths := paths + 1) <= _MOST_PATHS:
                rules += [box] if _is_rule(box) else filter(_is_rule, _strokes(drawn, placement))
    return rules if paths <= _MOST_PATHS else [], pictured_area, paths


def _is_rule(box: Box) -> bool:
    width, height = box.right - box.left, box.top - box.bottom
    return min(width, height) <= _THICKEST_RULE < max(width, height)


def _strokes(path: Any, placement: pdfium.PdfMatrix) -> Iterator[Box]:
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    if not raw.FPDFPath_GetDrawMode(path, fill, stroke) or not stroke.value:
        return
    placement = _matrix(path).multiply(placement)
    x, y = ctypes.c_float(), ctypes.c_float()
    last_x = last_y = 0.0
    for at in range(min(raw.FPDFPath_CountSegments(path), _MOST_PATHS)):
        segment = raw.FPDFPath_GetPathSegment(path, at)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        to_x, to_y = placement.on_point(x.value, y.value)
        if raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO:
            yield Box(min(last_x, to_x), min(last_y, to_y), max(last_x, to_x), max(last_y, to_y))
        last_x, last_y = to_x, to_y


def _matrix(drawn: Any) -> pdfium.PdfMatrix:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(drawn, matrix)
    return pdfium.PdfMatrix.from_raw(matrix)
