"""A document as a caller hands it over."""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from precontext.schemas.filters import dates_in
from precontext.schemas.formats import BINARY_FORMATS, Format, format_of, unsupported_hint
from precontext.schemas.values import Id, JsonObject, Text, at_most

MAX_FILE_BYTES = 100_000_000
MAX_TITLE_CHARS = 1_000
MAX_METADATA_CHARS = 65_536


class NewDocument(BaseModel):
    """Either `text`, or a file's bytes as `data`."""

    model_config = ConfigDict(extra="forbid", frozen=True, val_json_bytes="base64")

    id: Id
    text: Text | None = None
    data: bytes | None = Field(default=None, max_length=MAX_FILE_BYTES)
    filename: Annotated[Text, at_most(MAX_TITLE_CHARS)] | None = None
    """Gives the format, and the title if the document has none."""
    # Markdown by default: plain text reads the same either way, unless a line looks like a heading.
    format: Format = "markdown"
    encoding: str | None = None
    title: Annotated[Text, at_most(MAX_TITLE_CHARS)] | None = None
    metadata: JsonObject | None = None

    @model_validator(mode="before")
    @classmethod
    def _format_from_filename(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        fields = {name: value for name, value in given.items() if value is not None}
        if isinstance(filename := fields.get("filename"), str) and "format" not in fields:
            if not (format := format_of(filename)):
                raise ValueError(f"{filename}: {unsupported_hint(filename)}")
            fields["format"] = format
        return fields

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding!r} is unknown; try utf-8, gb18030 or cp1252") from None
        return encoding

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if (self.text is None) == (self.data is None):
            raise ValueError(f"give {self.id!r} exactly one of text, path and data")
        if not (self.data or (self.text or "").strip() or (self.title or "").strip()):
            raise ValueError(f"{self.id!r} is empty; to remove a document, use delete_document")
        if self.text is not None and self.format in BINARY_FORMATS:
            raise ValueError(f"a {self.format} file is binary; pass its path or data, not text")
        if len(self.metadata_json) > MAX_METADATA_CHARS:
            raise ValueError(
                f"the metadata of {self.id!r} passes {MAX_METADATA_CHARS:,} characters"
            )
        return self

    @cached_property
    def metadata_json(self) -> str:
        return json.dumps(self.metadata or {}, ensure_ascii=False, sort_keys=True)

    @property
    def dates_json(self) -> str:
        return json.dumps(dates_in(self.metadata or {}))

    @cached_property
    def fingerprint(self) -> bytes:
        """Equal for a repeat of the same write."""
        described = [self.format, self.encoding, self.title, self.filename, self.metadata_json]
        digest = hashlib.sha256(json.dumps(described).encode())
        digest.update(self.data or (self.text or "").encode())
        return digest.digest()

    @property
    def size(self) -> int:
        return len(self.data or self.text or "")
