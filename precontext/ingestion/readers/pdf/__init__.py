"""PDF: from placed words back to headings, paragraphs and tables."""

import threading
from contextlib import closing
from dataclasses import replace

import pypdfium2 as pdfium

from precontext.ingestion.readers.blocks import Reading, check_length, written
from precontext.ingestion.readers.pdf.extraction import extract
from precontext.ingestion.readers.pdf.furniture import drop_margins, without_line_numbers
from precontext.ingestion.readers.pdf.lines import Line, Page, body_size, lines_of
from precontext.ingestion.readers.pdf.ordering import in_reading_order, split_columns
from precontext.ingestion.readers.pdf.paragraphs import blocks_of
from precontext.ingestion.readers.pdf.tables import with_tables
from precontext.ingestion.sections import without_tiny
from precontext.schemas.errors import InvalidInput

MAX_PAGES = 10_000

# Headings are guessed from type, so a cover page can have several in a row.
_TINY_BYTES = 120
# A scanner's stamp is about this long; a caption under a picture may reach the second length.
_STAMP_CHARS = 40
_CAPTION_CHARS = 300
# PDFium is not thread-safe, even on different documents.
_PDFIUM = threading.Lock()


def read_pdf(data: bytes) -> Reading:
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(data)) as document:
            pages = _pages(document)
            title = document.get_metadata_value("Title")
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise InvalidInput(
                "The PDF is encrypted. Save a copy without a password, and add that."
            ) from None
        raise InvalidInput(
            "The PDF is damaged or cut short. Download or export it again."
        ) from None
    size = body_size(pages)
    drop_margins(pages, size)
    _check_readable(pages)
    for number, page in enumerate(pages, start=1):
        page.lines = in_reading_order(page.lines, size)
        if note := _unread_note(page, number):
            page.lines.append(Line(note, 0, 0, 0, 0, size, is_whole=True, is_footnote=True))
    reading = written(blocks_of(pages, size), title)
    return replace(reading, sections=without_tiny(reading.text, reading.sections, _TINY_BYTES))


def _pages(document: pdfium.PdfDocument) -> list[Page]:
    if len(document) > MAX_PAGES:
        raise InvalidInput(f"The PDF has more than {MAX_PAGES:,} pages. Split it.")
    pages, characters = [], 0
    for index in range(len(document)):
        with closing(document[index]) as source:
            page, words, rules = extract(source)
        words, tables = with_tables(words, rules)
        page.lines = [*lines_of(split_columns(without_line_numbers(words, page))), *tables]
        pages.append(page)
        characters += page.characters
        check_length(characters)
    return pages


def _check_readable(pages: list[Page]) -> None:
    if any(p.characters > (_STAMP_CHARS if p.pictured_share > 0.5 else 0) for p in pages):
        return
    if any(page.is_garbled for page in pages):
        raise InvalidInput(
            "The PDF's fonts don't say which characters they draw. Export it again, or run OCR."
        )
    if any(page.pictured_share for page in pages):
        raise InvalidInput(
            "The PDF is scanned: its pages are pictures. Run OCR on it, as with ocrmypdf, "
            "and add the result."
        )
    raise InvalidInput("The PDF is empty: its pages have no text.")


def _unread_note(page: Page, number: int) -> str | None:
    if page.is_garbled:
        return f"[Page {number} was not read: its fonts don't name their characters.]"
    if page.pictured_share > 0.05 and not page.lines:
        return f"[Page {number} is scanned or a picture. Its text was not read.]"
    # A scan that has been through OCR fills its page too, but has a page's worth of text.
    if page.pictured_share > 0.25 and (
        page.characters < _CAPTION_CHARS or page.pictured_share < 0.8
    ):
        return f"[Page {number} has a large picture. Any text in it was not read.]"
    return None
