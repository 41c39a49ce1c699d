"""What goes to a language model, what comes back, and how its work stands."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from precontext.schemas.values import clean_json

Outcome = Literal["written", "repaired", "replaced"]
"""A model's summary was kept as it came, corrected, or given up for the extractive one."""


class StructuredRequest(BaseModel):
    messages: list[dict[str, Any]] = Field(min_length=1)
    repairs: int = Field(ge=0, le=5)
    samples: int = Field(ge=1, le=25)
    max_tokens: int = Field(ge=1)

    @field_validator("messages", mode="before")
    @classmethod
    def _as_chat(cls, given: Any) -> Any:
        return clean_json([{"role": "user", "content": given}] if isinstance(given, str) else given)

    @field_validator("messages")
    @classmethod
    def _complete(cls, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for message in messages:
            has_content = isinstance(message.get("content"), str | list)
            if "role" not in message or not (has_content or message["role"] == "assistant"):
                raise ValueError("each message needs a role and content")
        return messages


@dataclass(frozen=True, slots=True)
class Structured:
    """A model's answer. Unless `is_valid`, there is only its `text`, and `problem` says why."""

    value: Any
    text: str
    problem: str | None
    votes: int
    """How many samples gave this value."""
    replies: int
    """How many replies were read, repairs included."""

    @property
    def is_valid(self) -> bool:
        return self.problem is None


@dataclass(frozen=True, slots=True)
class CallUsage:
    """As the provider counts it."""

    model: str
    calls: int
    failed_calls: int
    """Those of the calls that were refused or not answered."""
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


@dataclass(frozen=True, slots=True)
class ModelStatus:
    """How the stored parts of summaries came about."""

    written: int
    repaired: int
    replaced: int
    problems: dict[str, int]
    """Why parts were repaired or replaced, and how many for each reason."""
    usage: list[CallUsage]
    """Of the whole namespace, by model."""
