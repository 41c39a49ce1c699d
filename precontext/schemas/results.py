"""What reads return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from precontext.schemas.anthropic_format import anthropic_request
from precontext.schemas.budget import SlotName
from precontext.schemas.caching import CachePrefix
from precontext.schemas.errors import InvalidInput
from precontext.schemas.messages import ChatMessage
from precontext.schemas.notes import NoteKind
from precontext.schemas.openai_format import openai_request
from precontext.schemas.tools import ToolResult
from precontext.schemas.usage import Margin

Points = dict[str, list[tuple[datetime, float]]]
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
    page: int | None = None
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
class Memory:
    """A lasting fact about a user. One from `remember` has no source message."""

    id: str
    text: str
    kind: NoteKind
    created_at: datetime
    conversation: str | None
    message_id: str | None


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
    kind: Literal[
        "document", "overview", "context", "message", "summary", "pin", "memory", "dataset"
    ]
    tokens: int
    citation: int | None = None
    """The id of its <source> tag."""
    score: float | None = None
    shortened: bool = False
    document_id: str | None = None
    title: str | None = None
    page: int | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    start_char: int | None = None
    end_char: int | None = None
    conversation: str | None = None
    message_id: str | None = None
    memory_id: str | None = None
    dataset_id: str | None = None
    created_at: datetime | None = None
    compressed: bool = False
    """Whether words were dropped from the text between start_char and end_char."""


@dataclass(frozen=True, slots=True)
class Lag:
    """What was accepted but is not yet processed. False when there is nothing."""

    documents: int = 0
    """In the namespace."""
    messages: int = 0
    """In this conversation; they are in the recent turns, but can't be recalled yet."""
    summary: int = 0
    """Messages that the conversation's summary should cover, and doesn't yet."""
    datasets: int = 0
    """Those of this request whose profile lacks an accepted write."""

    def __bool__(self) -> bool:
        return bool(self.documents or self.messages or self.summary or self.datasets)


@dataclass(frozen=True)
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
    points: dict[str, Points] = field(default_factory=dict)
    """By dataset, when the question asks for a drawing. They are not in the prompt."""
    prefix: CachePrefix = field(default_factory=CachePrefix)
    is_estimate: bool = False
    """The model's tokenizer is unknown, so `tokens` errs high."""
    margin: Margin = field(default_factory=Margin)
    uncompressed_tokens: int = 0
    """`tokens`, had none of the recent turns and tool results been shortened or left out."""
    assembly_seconds: float = field(default=0.0, compare=False)

    def to_openai(self, **options: Any) -> dict[str, Any]:
        """The arguments of `client.chat.completions.create`, with any `options` of yours."""
        model = options.get("model", self.model)
        return openai_request(model, self.messages, self.tools, self.prefix, options)

    def to_anthropic(self, **options: Any) -> dict[str, Any]:
        """The arguments of `client.messages.create`, with any `options` of yours."""
        model = options.get("model", self.model)
        return anthropic_request(model, self.messages, self.tools, self.prefix, options)

    def call_tool(self, tool_call: Any) -> ToolResult:
        """Run one of a reply's `tool_calls`, within this request's own scope."""
        return self._answer(tool_call)

    def _answer(self, tool_call: Any) -> ToolResult:
        raise InvalidInput("Only the context that `assemble` returned can run tool calls.")

    def with_tools_run_by(self, answer: Callable[[Any], ToolResult]) -> Self:
        # Not a field, so that `asdict` and comparisons see only the prompt.
        vars(self)["_answer"] = answer
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_answer"}
