"""The field types that all input shares. Text is made storable here, and nowhere else."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any
from uuid import UUID

from pydantic import AfterValidator, BeforeValidator, TypeAdapter
from pydantic_core import PydanticSerializationError, to_jsonable_python

from precontext.schemas.validation import checking

MAX_ID_CHARS = 400
MAX_NAMESPACE_CHARS = 128
MAX_JSON_DEPTH = 32

# PostgreSQL refuses NUL, and UTF-8 has no surrogates.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def clean_text(text: str) -> str:
    """Replace NUL and lone surrogates with U+FFFD."""
    if not _UNSTORABLE.search(text):
        return text
    paired = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return paired.replace("\0", "\ufffd")


def clean_json(value: Any, depth: int = 0) -> Any:
    """A copy made of JSON's types. Dates, UUIDs and decimals become strings, models dicts."""
    if depth > MAX_JSON_DEPTH:
        raise ValueError(f"is nested more than {MAX_JSON_DEPTH} levels deep")
    if isinstance(value, str):
        return clean_text(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"holds {value}, which JSON can't express; use None")
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, Mapping):
        return {clean_text(str(key)): clean_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [clean_json(item, depth + 1) for item in value]
    try:
        return clean_json(to_jsonable_python(value), depth + 1)
    except PydanticSerializationError:
        raise ValueError(f"holds a {type(value).__name__}, which JSON can't express") from None


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"must be a string, not {type(value).__name__}")
    return clean_text(value)


def _identifier(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        raise ValueError(f"must be a string, not {type(value).__name__}")
    # Escaped rather than replaced, so that different ids stay different.
    identifier = _UNSTORABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", str(value))
    if not identifier.strip() or len(identifier) > MAX_ID_CHARS:
        raise ValueError(f"must have 1 to {MAX_ID_CHARS} characters")
    return identifier


def at_most(characters: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(text) > characters:
            raise ValueError(f"has {len(text):,} characters; the limit is {characters:,}")
        return text

    return AfterValidator(check)


Text = Annotated[str, BeforeValidator(_text)]
Id = Annotated[str, BeforeValidator(_identifier)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(lambda value: clean_json(value))]

_ID: TypeAdapter[str] = TypeAdapter(Id)
_NAMESPACE: TypeAdapter[str] = TypeAdapter(Annotated[Id, at_most(MAX_NAMESPACE_CHARS)])


def check_id(value: object, name: str) -> str:
    with checking(name):
        return _ID.validate_python(value)


def check_namespace(value: object) -> str:
    with checking("namespace"):
        return _NAMESPACE.validate_python(value)
