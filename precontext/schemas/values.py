"""The field types that all input shares. Text is made storable here, and nowhere else."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Annotated, Any
from uuid import UUID

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter
from pydantic_core import PydanticSerializationError, to_jsonable_python

from precontext.schemas.errors import InvalidInput
from precontext.schemas.validation import checking

MAX_ID_CHARS = 400
MAX_NAMESPACE_CHARS = 128
MAX_JSON_DEPTH = 32
MAX_TEXT_CHARS = 20_000_000
# A statement to PostgreSQL can have 1 GB, and a character takes up to four bytes.
MAX_BATCH_SIZE = 200_000_000
# A list may hold the same list many times, as YAML's anchors make it, so a small value can be vast.
MAX_JSON_VALUES = 1_000_000
MAX_JSON_CHARS = 50_000_000
# Parsed, a value takes up to thirty times the room of its text.
MAX_BODY_VALUES = 10_000_000
_DEEPEST_UNCOPIED = 1_000
_LARGEST_INTEGER = 10**400

# PostgreSQL refuses NUL, and UTF-8 has no surrogates.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'",[{'))


def clean_text(text: str) -> str:
    """Replace NUL and lone surrogates with U+FFFD."""
    if not _UNSTORABLE.search(text):
        return text
    paired = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return paired.replace("\0", "\ufffd")


class JsonCopier:
    """Copies values into JSON's types. The limits hold for all that one copier is given."""

    def __init__(self, max_values: int = MAX_JSON_VALUES, max_chars: int = MAX_JSON_CHARS) -> None:
        self._max_values, self._max_chars = max_values, max_chars
        self._values = self._chars = 0

    def copy(self, value: Any, depth: int = 0) -> Any:
        if depth > MAX_JSON_DEPTH:
            raise ValueError(f"is nested more than {MAX_JSON_DEPTH} levels deep")
        if isinstance(value, str):
            self._chars += len(value)
            if self._chars > self._max_chars:
                raise ValueError(f"has more than {self._max_chars:,} characters")
            return value if value.isascii() and "\0" not in value else clean_text(value)
        if value is None:
            return None
        if isinstance(value, int):
            if abs(value) >= _LARGEST_INTEGER:
                raise ValueError("holds a number of more than 400 digits; pass it as a string")
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else self._endless(value)
        if not isinstance(value, (dict, list, tuple, Mapping)):
            return self.copy(self._converted(value), depth + 1)
        self._values += len(value)
        if self._values > self._max_values:
            raise ValueError(f"has more than {self._max_values:,} values")
        if isinstance(value, (list, tuple)):
            return [self.copy(item, depth + 1) for item in value]
        return {self.copy(str(key)): self.copy(item, depth + 1) for key, item in value.items()}

    def _endless(self, value: float) -> Any:
        raise ValueError(f"holds {value}, which JSON can't express; use None")

    def _converted(self, value: Any) -> Any:
        try:
            # pydantic would follow an iterator to its end, and it may have none.
            if isinstance(value, Iterator | range):
                return list(islice(value, self._max_values + 1))
            return to_jsonable_python(value)
        except PydanticSerializationError:
            raise ValueError(f"holds a {type(value).__name__}, which JSON can't express") from None


def clean_json(value: Any) -> Any:
    """A copy made of JSON's types. Dates, UUIDs and decimals become strings, models dicts."""
    return JsonCopier().copy(value)


def check_extent(value: Any, subject: str) -> None:
    """For values that go to `json.dumps` as they are. Level by level, which is quick."""
    level, values, chars = [value], 0, 0
    for _ in range(_DEEPEST_UNCOPIED):
        inner: list[Any] = []
        for each in level:
            if isinstance(each, str):
                chars += len(each)
            elif isinstance(each, (dict, list, tuple)):
                inner += each.values() if isinstance(each, dict) else each
                if values + len(inner) > MAX_BODY_VALUES:
                    raise InvalidInput(
                        f"{subject} has more than {MAX_BODY_VALUES:,} values. Pass a part of it."
                    )
        if chars > MAX_JSON_CHARS:
            raise InvalidInput(
                f"{subject} has more than {MAX_JSON_CHARS:,} characters. Pass a part of it."
            )
        if not inner:
            return
        level, values = inner, values + len(inner)
    raise InvalidInput(f"{subject} is nested too deeply for JSON. Pass a part of it.")


def parse_json(text: bytes, subject: str) -> Any:
    """Python's parser keeps half an emoji, which JavaScript sends after cutting a string."""
    if len(text) > MAX_BODY_VALUES and _values_in(text) > MAX_BODY_VALUES:
        raise InvalidInput(f"{subject} has more than {MAX_BODY_VALUES:,} values. Send it in parts.")
    try:
        return json.loads(text)
    except RecursionError:
        raise InvalidInput(
            f"{subject} is not JSON within the limit of {MAX_JSON_DEPTH} levels. Flatten it."
        ) from None
    except ValueError as error:
        raise InvalidInput(f"{subject} is not JSON: {error}.") from None


def _values_in(text: bytes) -> int:
    """Roughly, and without parsing: the commas and opening brackets outside strings."""
    import numpy as np

    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    is_quote = np.frombuffer(marks, np.uint8) == ord('"')
    return len(marks) - int(np.count_nonzero(np.logical_xor.accumulate(is_quote) | is_quote))


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"must be a string, not {type(value).__name__}")
    if len(value) > MAX_TEXT_CHARS:
        raise ValueError(f"has {len(value):,} characters; the limit is {MAX_TEXT_CHARS:,}")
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


def check_batch(sizes: Iterable[int]) -> None:
    if sum(sizes) > MAX_BATCH_SIZE:
        raise ValueError(f"the batch passes {MAX_BATCH_SIZE:,} characters and bytes; split it")


def up_to(items: int) -> Any:
    """For a list. It is read no further than its limit, or its first fault."""
    return Field(max_length=items, fail_fast=True)


Text = Annotated[str, BeforeValidator(_text)]
Id = Annotated[str, BeforeValidator(_identifier)]
JsonObject = Annotated[dict[str, Any], BeforeValidator(clean_json)]

_ID: TypeAdapter[str] = TypeAdapter(Id)
_NAMESPACE: TypeAdapter[str] = TypeAdapter(Annotated[Id, at_most(MAX_NAMESPACE_CHARS)])


def check_id(value: object, name: str) -> str:
    with checking(name):
        return _ID.validate_python(value)


def check_namespace(value: object) -> str:
    with checking("namespace"):
        return _NAMESPACE.validate_python(value)
