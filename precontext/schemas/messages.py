"""Chat messages in the OpenAI format, plus an id, a time and a pin."""

import json
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from precontext.schemas.digests import digest_of
from precontext.schemas.values import MAX_TEXT_CHARS, Id, check_batch, clean_json, up_to

MAX_BATCH_MESSAGES = 100_000
MAX_PARTS = 10_000
MAX_TOOL_CALLS = 1_000

ChatMessage = dict[str, Any]
"""A message as a provider takes it."""


class _Open(BaseModel):
    # Providers add fields of their own, such as reasoning_content, and want them back.
    model_config = ConfigDict(extra="allow", frozen=True)


class ContentPart(_Open):
    type: str
    text: str | None = None

    @model_validator(mode="after")
    def _text_part_has_text(self) -> Self:
        if self.type == "text" and self.text is None:
            raise ValueError('a part of type "text" needs its text')
        return self


class FunctionCall(_Open):
    name: str
    arguments: str = "{}"

    @field_validator("arguments", mode="before")
    @classmethod
    def _as_json(cls, arguments: Any) -> Any:
        is_parsed = isinstance(arguments, dict)
        return json.dumps(arguments, ensure_ascii=False) if is_parsed else arguments


class ToolCall(_Open):
    id: str
    type: Literal["function"] = "function"
    function: FunctionCall


class NewMessage(_Open):
    role: Literal["user", "assistant", "tool", "system", "developer"]
    content: str | list[ContentPart] | None = None
    name: str | None = None
    tool_calls: Annotated[list[ToolCall], up_to(MAX_TOOL_CALLS)] | None = None
    tool_call_id: str | None = None

    id: Id = Field(default_factory=lambda: uuid4().hex)
    created_at: datetime | None = None
    pinned: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _storable(cls, given: Any) -> Any:
        cleaned = clean_json(given)
        if not isinstance(cleaned, dict):
            raise ValueError('must be a dict such as {"role": "user", "content": "Hello"}')
        if not isinstance(cleaned.get("content"), str | list | None):
            raise ValueError("content must be a string or a list of parts; serialise other values")
        if isinstance(parts := cleaned.get("content"), list) and len(parts) > MAX_PARTS:
            raise ValueError(f"content has {len(parts):,} parts; the limit is {MAX_PARTS:,}")
        if cleaned.get("id") is None:
            cleaned.pop("id", None)
        elif isinstance(given, dict):
            cleaned["id"] = given["id"]  # Ids have a cleaning of their own.
        return cleaned

    @field_validator("created_at")
    @classmethod
    def _zoned(cls, time: datetime | None) -> datetime | None:
        if time and not 1000 < time.year < 9999:
            raise ValueError(f"the year {time.year} is out of range")
        if time and abs(time.utcoffset() or timedelta()) >= timedelta(hours=16):
            raise ValueError(f"no time zone has the offset {time:%z}")
        return time.replace(tzinfo=UTC) if time and time.tzinfo is None else time

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        if self.tool_calls and self.role != "assistant":
            raise ValueError("only an assistant message can have tool_calls")
        if self.role == "tool" and self.tool_call_id is None:
            raise ValueError("a tool message needs the tool_call_id of the call that it answers")
        if self.content is None and not (self.tool_calls or getattr(self, "refusal", None)):
            raise ValueError("needs content (or, from the assistant, tool_calls)")
        if (size := len(self.body_json)) > MAX_TEXT_CHARS:
            raise ValueError(f"has {size:,} characters; the limit is {MAX_TEXT_CHARS:,}")
        return self

    def body(self) -> ChatMessage:
        """The message without the fields that only precontext knows."""
        fields = self.model_dump(exclude={"id", "created_at", "pinned"}, exclude_none=True)
        return {"role": self.role, "content": None} | fields

    @cached_property
    def body_json(self) -> str:
        return json.dumps(self.body(), ensure_ascii=False)

    @property
    def fingerprint(self) -> bytes:
        """Equal for a repeat of the same message."""
        return digest_of(self.body_json)


class MessageBatch(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    conversation: Id
    messages: Annotated[list[NewMessage], up_to(MAX_BATCH_MESSAGES)]
    user: Id | None = None

    @model_validator(mode="after")
    def _fits(self) -> Self:
        check_batch(len(each.body_json) for each in self.messages)
        return self

    def dated(self, time: datetime) -> Self:
        """With this time for the messages that have none."""
        messages = [
            each.model_copy(update={"created_at": each.created_at or time})
            for each in self.messages
        ]
        return self.model_copy(update={"messages": messages})


def text_of(message: ChatMessage) -> str:
    """What a message says, without images and tool calls."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("text"))


def text_with_calls(message: ChatMessage) -> str:
    calls = (call["function"] for call in message.get("tool_calls") or [])
    lines = [text_of(message), *(f"{call['name']}({call['arguments']})" for call in calls)]
    return "\n".join(filter(None, lines))
