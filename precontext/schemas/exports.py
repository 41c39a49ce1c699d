"""The records of an export, as docs/export-format.md describes them.

Every later release must open the files that earlier ones wrote. So a field is never removed or
given another meaning, a new one has a default, and any change raises VERSION.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from precontext.schemas.datasets import DatasetFile, ReadOptions, RowBatch, Source, TableFormat
from precontext.schemas.documents import MAX_TITLE_CHARS, NewDocument
from precontext.schemas.formats import Format
from precontext.schemas.messages import NewMessage
from precontext.schemas.notes import NoteKind
from precontext.schemas.usage import NewUsage
from precontext.schemas.values import Id, Text
from precontext.schemas.writes import MAX_MEMORY_CHARS

FORMAT = "precontext-export"
VERSION = 1

Digest = Annotated[str, Field(pattern=r"^([0-9a-f]{2}){1,64}$")]
Stage = Literal["only", "outgoing", "incoming"]
"""While a replacement is unprocessed or has failed, readers see the outgoing version."""

_Count = Annotated[int, Field(ge=0)]
_Worth = Annotated[float, Field(ge=0, le=1e9)]
# These two go into DuckDB's SQL as they are.
_StoredName = Annotated[str, Field(pattern=r"^[vt][0-9]+$")]
_StoredType = Annotated[
    str,
    Field(pattern=r"^(BIGINT|DOUBLE|BOOLEAN|DATE|TIMESTAMP|VARCHAR|DECIMAL\([0-9]+,[0-9]+\))$"),
]


class _Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, ser_json_bytes="base64", val_json_bytes="base64"
    )


class Index(_Model):
    type: Literal["index"] = "index"
    embedder: Text
    chunk_tokens: int = Field(ge=32, le=2_000)
    chunk_overlap_tokens: int = Field(ge=0, le=1_000)


class Tombstones(_Model):
    type: Literal["tombstones"] = "tombstones"
    digests: list[Digest]


class SeenEvents(_Model):
    type: Literal["seen_events"] = "seen_events"
    digests: list[Digest]


class Document(_Model):
    type: Literal["document"] = "document"
    id: Id
    fingerprint: Digest
    stage: Stage = "only"
    format: Format
    encoding: str | None = None
    title: Text | None = None
    filename: str | None = None
    metadata: dict[str, Any]
    text: Text | None = None
    data: bytes | None = None
    sections: list[tuple[_Count, _Count, list[Text]]] | None = None
    """HTML that came as a string is kept only as it was read: as `text`, and these."""

    @cached_property
    def as_write(self) -> NewDocument:
        names = ("id", "format", "encoding", "filename", "metadata", "text", "data")
        fields = {name: getattr(self, name) for name in names}
        # A title that was found in the document may be longer than one that is given.
        new = NewDocument(**fields, title=self.title and self.title[:MAX_TITLE_CHARS])
        return new.model_copy(update={"title": self.title})


class Note(_Model):
    text: Text
    kind: NoteKind
    worth: _Worth


class StandingNote(Note):
    id: Id
    is_pin: bool = False
    replaces: list[Id] = []
    replaced_by: Id | None = None


class Conversation(_Model):
    """Only one without messages has a record of its own."""

    type: Literal["conversation"] = "conversation"
    id: Id
    user: Id


class Message(_Model):
    type: Literal["message"] = "message"
    conversation: Id
    user: Id | None = None
    id: Id
    created_at: AwareDatetime
    pinned: bool = False
    body: dict[str, Any]
    notes: list[Note] | None = None
    """What was noted and has not been forgotten. None if no worker has seen the message."""
    standing: list[StandingNote] = []
    has_forgotten: bool = False

    @cached_property
    def as_write(self) -> NewMessage:
        own = {"id": self.id, "created_at": self.created_at, "pinned": self.pinned}
        return NewMessage.model_validate(self.body | own)


class Memory(_Model):
    """One that was given by `remember`."""

    type: Literal["memory"] = "memory"
    user: Id
    id: Id
    text: Text = Field(max_length=MAX_MEMORY_CHARS, pattern=r"\S")
    created_at: AwareDatetime
    replaces: list[Id] = []
    replaced_by: Id | None = None


class Usage(_Model):
    type: Literal["usage"] = "usage"
    request: NewUsage


class Piece(_Model):
    """Of the content of the next dataset. The two records below also belong to that."""

    type: Literal["piece"] = "piece"
    data: bytes


class Batches(_Model):
    type: Literal["batches"] = "batches"
    fingerprints: dict[Id, Digest]


class Rows(_Model):
    type: Literal["rows"] = "rows"
    batch_id: Id
    fingerprint: Digest
    rows: list[dict[str, Any]]

    @cached_property
    def as_write(self) -> RowBatch:
        return RowBatch(id=self.type, rows=self.rows, batch_id=self.batch_id)


class TableColumn(_Model):
    name: Text
    position: _Count
    type: _StoredType | None = None
    has_text: bool = False
    is_undecided: bool = False
    is_nested: bool = False
    is_zoned: bool = False
    is_long: bool = False
    unit: Text | None = None


class TablePart(_Model):
    size: _Count
    rows: _Count
    stored: dict[_StoredName, _StoredType]


class Table(_Model):
    """Rows that were read already. The content is the parts' Parquet files, one after another."""

    columns: list[TableColumn]
    parts: list[TablePart] = Field(min_length=1)
    notes: list[Text] = []
    samples: list[dict[int, Text]] = []
    """The first rows as the profile shows them, by the columns' positions."""


class TableOptions(ReadOptions):
    format: TableFormat | None = None


class Dataset(_Model):
    type: Literal["dataset"] = "dataset"
    id: Id
    fingerprint: Digest
    stage: Stage = "only"
    outgoing_batches: _Count = 0
    size: _Count = 0
    """Of the content. It is 0 if there are only rows that wait to be appended."""
    options: TableOptions = TableOptions()
    table: Table | None = None

    @model_validator(mode="after")
    def _parts_are_its_content(self) -> Self:
        if self.table and sum(part.size for part in self.table.parts) != self.size:
            raise ValueError("the sizes of its parts don't add up")
        return self

    @property
    def as_file(self) -> DatasetFile:
        table = self.table.model_dump_json() if self.table else None
        return _ExportedFile(id=self.id, exported_table=table, **self.options.model_dump())


class _ExportedFile(DatasetFile):
    exported_table: str | None

    @property
    def source(self) -> Source:
        return super().source.model_copy(update={"exported_table": self.exported_table})


class ExternalTable(_Model):
    """Only where it is. An import doesn't connect to it."""

    type: Literal["external_table"] = "external_table"
    id: Id
    address: Text
    table: Text


class End(_Model):
    type: Literal["end"] = "end"
    records: int


Record = (
    Index
    | Tombstones
    | SeenEvents
    | Document
    | Conversation
    | Message
    | Memory
    | Usage
    | Piece
    | Batches
    | Rows
    | Dataset
    | ExternalTable
    | End
)


@dataclass(frozen=True, slots=True)
class ImportReport:
    """Counts by kind: document, message, memory, dataset, usage and so on."""

    added: Counter[str] = field(default_factory=Counter)
    unchanged: Counter[str] = field(default_factory=Counter)
    """The namespace had these already."""
    left_out: Counter[str] = field(default_factory=Counter)
    reasons: list[str] = field(default_factory=list)
    """A sentence for each of the first that were left out."""
