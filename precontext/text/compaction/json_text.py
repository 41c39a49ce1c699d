"""Reading and writing JSON so that every number stays as it was written."""

import json
from collections.abc import Iterator
from json.encoder import encode_basestring
from typing import Any

from precontext.schemas.values import clean_text


class Number(str):
    """A JSON number's own text."""

    __slots__ = ()


# NaN and Infinity aren't JSON, so they become strings.
_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=str, strict=False)


def parse_json(text: str) -> Any:
    """The object, array or string in the text, the rows of JSON Lines, or else None."""
    text = text.removeprefix("\ufeff").strip()
    if not text.startswith(("{", "[", '"')):
        return None
    try:
        value, end = _DECODER.raw_decode(text)
        if end == len(text):
            return value
        return [_DECODER.decode(line) for line in text.split("\n") if line.strip()]
    except ValueError:
        return None


def quoted(text: str) -> str:
    return clean_text(encode_basestring(text))


def written(value: Any, max_chars: int) -> str | None:
    """The value as JSON without blanks, or None as soon as that proves too long."""
    pieces = []
    for piece in _pieces(value):
        max_chars -= len(piece)
        if max_chars < 0:
            return None
        pieces.append(piece)
    return clean_text("".join(pieces))


def _pieces(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield "{"
        for position, (key, item) in enumerate(value.items()):
            yield f"{',' if position else ''}{encode_basestring(key)}:"
            yield from _pieces(item)
        yield "}"
    elif isinstance(value, list):
        yield "["
        for position, item in enumerate(value):
            yield "," if position else ""
            yield from _pieces(item)
        yield "]"
    elif isinstance(value, str):
        yield value if isinstance(value, Number) else encode_basestring(value)
    else:
        yield json.dumps(value)
