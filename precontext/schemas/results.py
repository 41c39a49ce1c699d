"""What reads return."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from precontext.schemas.budget import SlotName
from precontext.schemas.messages import ChatMessage

JobStatus = Literal["queued", "running", "done", "failed"]


@dataclass(frozen=True, slots=True)
class Hit:
    """A passage of a document or of a message. Its text is the source's `[start_char:end_char]`."""

    text: str
    score: float
    start_char: int
    end_char: int
    document_id: str | None = None
    title: str | None = None
    heading: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    conversation: str | None = None
    message_id: str | None = None


@dataclass(frozen=True, slots=True)
class DocumentInfo:
    """`status`, `error` and `job_id` are the newest write's; the rest is what readers see."""

    id: str
    title: str | None
    metadata: dict[str, Any]
    status: JobStatus
    error: str | None
    job_id: int
    passages: int


@dataclass(frozen=True, slots=True)
class Document(DocumentInfo):
    text: str | None
    """None for a file that no worker has read yet."""


@dataclass(frozen=True, slots=True)
class Slot:
    allowed: int
    used: int
    compression: tuple[str, ...] = ()
    """What was done to make the slot fit."""


@dataclass(frozen=True, slots=True)
class Source:
    """Where one piece of a prompt came from."""

    slot: SlotName
    kind: Literal["document", "context", "message"]
    tokens: int
    citation: int | None = None
    """The id of its <source> tag."""
    score: float | None = None
    shortened: bool = False
    document_id: str | None = None
    title: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    start_char: int | None = None
    end_char: int | None = None
    conversation: str | None = None
    message_id: str | None = None
    created_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Lag:
    """What was accepted but is not yet processed. False when there is nothing."""

    documents: int = 0
    """In the namespace."""
    messages: int = 0
    """In this conversation; they are in the recent turns, but can't be recalled yet."""

    def __bool__(self) -> bool:
        return bool(self.documents or self.messages)


@dataclass(frozen=True, slots=True)
class Context:
    """A prompt. `messages` and `tools` go to an OpenAI-compatible API as they are."""

    messages: list[ChatMessage]
    tools: list[dict[str, Any]]
    tokens: int
    budget: int
    model: str
    slots: dict[SlotName, Slot]
    sources: list[Source]
    lag: Lag
