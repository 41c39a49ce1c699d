"""From a file's bytes to its text."""

import io
import re

import chardet

from precontext.schemas.errors import InvalidInput
from precontext.schemas.values import MAX_TEXT_CHARS, clean_text

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5", "cp1252"]
_LONG_ASCII = re.compile(rb"([\t-~]{16})[\t-~]{32,}([\t-~]{16})")


def detect_encoding(data: bytes) -> str:
    # Only the bytes around non-ASCII ones tell encodings apart; the rest would drown them out.
    sample = _LONG_ASCII.sub(rb"\1\2", data)
    sample = sample.replace(b"\x1b", b" ")  # A log's colour codes don't make it binary.
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InvalidInput("The file is not text in a known encoding. If it is, pass `encoding`.")
    return encoding


def read_text(data: bytes, encoding: str | None) -> str:
    """Line ends become \\n, so that a file reads the same wherever it was saved."""
    encoding = encoding or detect_encoding(data)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read().removeprefix("\ufeff")
    except UnicodeError as error:
        raise InvalidInput(
            f"The file is not valid {encoding} ({error}). Pass its `encoding`."
        ) from None
    if not text.strip():
        raise InvalidInput("The file has no text.")
    if len(text) > MAX_TEXT_CHARS:
        raise InvalidInput(f"The file has more than {MAX_TEXT_CHARS:,} characters. Split it.")
    return clean_text(text)
