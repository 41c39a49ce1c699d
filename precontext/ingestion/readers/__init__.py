"""From a document in any format to its text, sections and pages."""

from precontext.confinement import SHARE_OF_A_DEADLINE, Allowance, confined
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

MAX_SECTIONS = 200_000
MAX_MEGABYTES = 1_500

# Time follows a file's size, so that a small one that unpacks without end is refused soon.
_CPU_SECONDS, _CPU_SECONDS_PER_MB = 15, 30
# Markdown's parser fills out the short rows of a wide table, so only very short text is harmless.
_SHORT_MARKDOWN = 2_000


def read(
    source: bytes | str, format: Format, encoding: str | None = None, deadline_seconds: float = 600
) -> Reading:
    """Text, Markdown and code that come as a string stay as they are."""
    if format in ("text", "code") or (format == "markdown" and len(source) < _SHORT_MARKDOWN):
        return _read(source, format, encoding)
    allowance = Allowance(
        "Reading the file",
        "Split it, or export it again.",
        MAX_MEGABYTES,
        deadline_seconds * SHARE_OF_A_DEADLINE,
        _CPU_SECONDS + _CPU_SECONDS_PER_MB * len(source) / 1e6,
    )
    return confined(allowance, _read_within_limits, source, format, encoding)


def _read_within_limits(source: bytes | str, format: Format, encoding: str | None) -> Reading:
    reading = _read(source, format, encoding)
    if len(reading.sections) > MAX_SECTIONS:
        raise InvalidInput(f"The file has more than {MAX_SECTIONS:,} sections. Split it.")
    return reading


def _read(source: bytes | str, format: Format, encoding: str | None) -> Reading:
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
