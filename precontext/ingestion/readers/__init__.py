"""From a document in any format to its text, sections and pages."""

from precontext.ingestion.readers.blocks import Reading, leading_title
from precontext.ingestion.readers.signatures import check_signature
from precontext.ingestion.sections import (
    Section,
    front_matter_title,
    markdown_headings,
    sections_under,
)
from precontext.schemas.errors import InvalidInput
from precontext.schemas.formats import BINARY_FORMATS, Format
from precontext.text.decoding import read_text

__all__ = ["Reading", "read"]


def read(source: bytes | str, format: Format, encoding: str | None = None) -> Reading:
    """Text, Markdown and code that come as a string stay as they are."""
    if isinstance(source, str):
        if format in BINARY_FORMATS:
            raise InvalidInput(f"A {format} document is binary. Pass `path` or `data`, not `text`.")
        return _read_string(source, format)
    check_signature(source, format)
    if format == "pdf":
        from precontext.ingestion.readers.pdf import read_pdf

        return read_pdf(source)
    if format == "docx":
        from precontext.ingestion.readers.docx import read_docx

        return read_docx(source)
    if format == "pptx":
        from precontext.ingestion.readers.pptx import read_pptx

        return read_pptx(source)
    return _read_string(read_text(source, encoding), format)


def _read_string(text: str, format: Format) -> Reading:
    if format == "text":
        return Reading(text, None, [Section(0, len(text))])
    if format == "markdown":
        headings = list(markdown_headings(text))
        title = front_matter_title(text) or leading_title(text, headings)
        return Reading(text, title, sections_under(text, headings))
    if format == "html":
        from precontext.ingestion.readers.html import read_html

        return read_html(text)
    from precontext.ingestion.readers.code import code_sections

    return Reading(text, None, code_sections(text, format), is_code=True)
