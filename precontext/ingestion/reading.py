"""From a file's bytes to its text."""

import io

import chardet

from precontext.schemas.documents import MAX_TEXT_CHARS
from precontext.schemas.errors import InvalidInput
from precontext.schemas.values import clean_text

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252"]


def read_text(data: bytes, encoding: str | None) -> str:
    """Line ends become \\n, so that a file reads the same wherever it was saved."""
    encoding = (
        encoding
        or chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data))["encoding"]
    )
    if encoding is None:
        raise InvalidInput("The file is not text in a known encoding. If it is, pass `encoding`.")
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
