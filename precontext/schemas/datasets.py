"""Tables as a caller hands them over, and what reading them returns."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, Literal, Self
from uuid import uuid4
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    model_validator,
)

from precontext.schemas.errors import InvalidInput
from precontext.schemas.results import JobStatus, Points
from precontext.schemas.values import MAX_BODY_VALUES, Id, JsonCopier, Text, at_most

MAX_TABLE_BYTES = 1_000_000_000
MAX_BATCH_BYTES = 50_000_000
MAX_ROW_BYTES = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 1_000_000_000
MAX_LISTED_ROWS = 2_000_000

TableFormat = Literal["csv", "tsv", "excel", "parquet", "json", "jsonl"]

TABLE_FORMAT_OF_SUFFIX: dict[str, TableFormat] = {
    **dict.fromkeys((".csv", ".txt"), "csv"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".json", ".geojson"), "json"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
}


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError("must be a time zone such as UTC or Asia/Shanghai") from None


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is unknown; try utf-8, gb18030 or cp1252") from None
    return name


def _format_named(name: Any) -> Any:
    return TABLE_FORMAT_OF_SUFFIX.get(f".{str(name).lower().lstrip('.')}", name)


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise InvalidInput(
            f"The table has more than {MAX_CELLS:,} cells, empty ones included. Split it."
        )


class _RowCopier(JsonCopier):
    """For data frames, where NaN and NaT stand for a missing value."""

    def _endless(self, value: float) -> Any:
        return None if math.isnan(value) else str(value)

    def _converted(self, value: Any) -> Any:
        if hasattr(value, "tolist"):  # numpy's numbers and arrays
            return value.tolist()
        return None if isinstance(value, datetime) and value != value else super()._converted(value)


def _rows(rows: Any) -> Any:
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise ValueError('must be a list such as [{"region": "east", "amount": 12.5}]')
    listed = list(islice(rows, MAX_LISTED_ROWS + 1))
    if len(listed) > MAX_LISTED_ROWS:
        raise ValueError(f"are more than {MAX_LISTED_ROWS:,}; append them in parts, or add a file")
    return list(map(_RowCopier(MAX_BODY_VALUES, MAX_TABLE_BYTES).copy, listed))


def _json_lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


TimeZone = Annotated[Text, AfterValidator(_known_zone)]
Name = Annotated[Text, at_most(2_000)]
Rows = Annotated[list[dict[str, Any]], Field(fail_fast=True), BeforeValidator(_rows)]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, val_json_bytes="base64")


class ReadOptions(_Model):
    """What a file can leave open."""

    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    delimiter: Annotated[str, Field(pattern=r'^[^"\r\n\x00]$')] | None = None
    sheet: Name | None = None
    header_row: int | None = Field(default=None, ge=0, le=10_000)
    """Counted from 1. 0 means that there is no header."""
    records: Name | None = None
    """The dotted path to the list of rows in a JSON file."""
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    timezone: TimeZone | None = None
    """Of times that don't state one, and for showing all times."""
    missing: list[Annotated[Id, at_most(100)]] = Field(default=[], max_length=100)
    time_column: Name | None = None


class DatasetFile(ReadOptions):
    """All about a dataset but its content."""

    id: Id
    format: Annotated[TableFormat, BeforeValidator(_format_named)] | None = None

    @property
    def source(self) -> "Source":
        return Source(**self.model_dump(include={"format", *ReadOptions.model_fields}))


class NewDataset(DatasetFile):
    """Either a file's bytes as `data` with their `format`, or `rows`. It never names a place."""

    data: bytes | None = Field(default=None, max_length=MAX_TABLE_BYTES, repr=False)
    rows: Rows | None = Field(default=None, repr=False)

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if (self.data is None) == (self.rows is None):
            raise ValueError(f"give {self.id!r} exactly one of path, data, rows and url")
        if self.data is not None and self.format is None:
            raise ValueError("`data` needs a `format`: csv, tsv, excel, parquet, json or jsonl")
        if not self.content:
            raise ValueError(f"{self.id!r} is empty; to remove a dataset, use delete_dataset")
        if len(self.content) > MAX_TABLE_BYTES:
            raise ValueError(f"the rows pass {MAX_TABLE_BYTES:,} bytes; use append_rows")
        return self

    @cached_property
    def content(self) -> bytes:
        return self.data or _json_lines(self.rows or [])

    @property
    def source(self) -> "Source":
        as_rows = {"encoding": "utf-8", "format": "jsonl"} if self.data is None else {}
        return super().source.model_copy(update=as_rows)


class SqlDataset(_Model):
    """A table or view in the caller's database. Never accept one from a remote caller."""

    id: Id
    url: SecretStr
    table: Id
    timezone: TimeZone | None = None
    time_column: Name | None = None

    @property
    def source(self) -> "Source":
        return Source(
            **self.model_dump(include={"table", "timezone", "time_column"}),
            url=self.url.get_secret_value(),
        )


class Source(ReadOptions):
    """How a stored dataset is read: as a file of some format, or from a database."""

    format: TableFormat | None = None
    url: str | None = Field(default=None, repr=False)
    table: str | None = None
    exported_table: str | None = Field(default=None, repr=False)
    """Of a file that holds imported Parquet parts: their `exports.Table`, as JSON."""


class RowBatch(_Model):
    id: Id
    rows: Rows = Field(repr=False)
    # A made-up id still lets the write's own retry, after a lost connection, count once.
    batch_id: Id = Field(default_factory=lambda: uuid4().hex)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if len(self.content) > MAX_BATCH_BYTES:
            raise ValueError(f"the rows pass {MAX_BATCH_BYTES:,} bytes as JSON; split the batch")
        if max(map(len, self.content.split(b"\n"))) > MAX_ROW_BYTES:
            raise ValueError(f"a row passes {MAX_ROW_BYTES:,} bytes as JSON; add it as a document")
        # Here, since a batch that fails in its job would hold up those after it.
        check_cells(len(self.rows), min(len(set().union(*self.rows)), MAX_COLUMNS))
        return self

    @cached_property
    def content(self) -> bytes:
        return _json_lines(row for row in self.rows if row)

    @cached_property
    def fingerprint(self) -> bytes:
        return hashlib.sha256(json.dumps(self.rows, sort_keys=True).encode()).digest()


class ChartRequest(_Model):
    max_tokens: int = Field(ge=1, le=100_000)
    columns: list[Name] | None = Field(default=None, min_length=1, max_length=12)
    time_column: Name | None = None
    by: Name | None = None
    start: Annotated[Name, BeforeValidator(str)] | None = None
    end: Annotated[Name, BeforeValidator(str)] | None = None
    timezone: TimeZone | None = None
    method: Literal["largest_error", "lttb"] = "largest_error"


@dataclass(frozen=True, slots=True)
class Chart:
    text: str
    points: Points
    """What the text prints, in time order. Times have a zone if the dataset's have one."""


@dataclass(frozen=True, slots=True)
class DatasetInfo:
    """`status` and `error` are those of the newest writes; the rest is what readers see."""

    id: str
    status: JobStatus
    error: str | None
    rows: int
    columns: dict[str, str]
    """Each column's kind: time, number, category, text, id, boolean, nested or empty."""
    notes: list[str]
    """What the reader left out or assumed."""
