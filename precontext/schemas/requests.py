"""The arguments of reads, checked."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from precontext.schemas.documents import MAX_TITLE_CHARS
from precontext.schemas.filters import parse_where
from precontext.schemas.messages import NewMessage
from precontext.schemas.models import DEFAULT_MODEL
from precontext.schemas.values import (
    MAX_ID_CHARS,
    MAX_TEXT_CHARS,
    Id,
    JsonObject,
    Text,
    at_most,
    up_to,
)

MAX_HITS = 1_000
MAX_TOOLS = 2_000
MAX_OWN_PASSAGES = 10_000
MAX_RECENT_MESSAGES = 10_000

SearchMode = Literal["hybrid", "keyword", "vector"]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    conversation: Id | None = None
    user: Id | None = None
    where: JsonObject | None = None
    refresh: bool = False

    @field_validator("where")
    @classmethod
    def _is_a_filter(cls, where: dict[str, Any] | None) -> dict[str, Any] | None:
        parse_where(where or {})
        return where


class SearchRequest(_Request):
    query: Text
    limit: int = Field(ge=1, le=MAX_HITS)
    mode: SearchMode

    @model_validator(mode="after")
    def _answerable(self) -> Self:
        if not self.query.strip():
            raise ValueError("the query is empty")
        if self.where and (self.conversation or self.user):
            raise ValueError("`where` filters documents; conversation and user search messages")
        return self


class SummaryRequest(BaseModel):
    document: Id | None
    conversation: Id | None
    max_tokens: int = Field(ge=1)

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.document is None) == (self.conversation is None):
            raise ValueError("give either a document or a conversation")
        return self


class OwnPassage(BaseModel):
    """Text that the caller brings to a prompt."""

    model_config = ConfigDict(frozen=True)

    text: Text
    id: Id | None = None
    title: Annotated[Text, at_most(MAX_TITLE_CHARS)] | None = None
    metadata: JsonObject | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text_or_hit(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"text": given}
        if hasattr(given, "text"):
            return {name: getattr(given, name, None) for name in cls.model_fields}
        return given


class AssembleRequest(_Request):
    query: Text | None = None
    system: Text | None = None
    tools: Annotated[list[JsonObject], up_to(MAX_TOOLS)] | None = None
    context: Annotated[list[OwnPassage], up_to(MAX_OWN_PASSAGES)] | None = None
    model: Annotated[Text, at_most(MAX_ID_CHARS)] = DEFAULT_MODEL
    recent: Annotated[list[NewMessage], up_to(MAX_RECENT_MESSAGES)] | None = None
    other_conversations: bool = True
    datasets: list[Id] | None = Field(default=None, max_length=100)
    read_source: bool = False
    compress: bool = False

    @field_validator("tools")
    @classmethod
    def _function_tools(cls, tools: list[dict[str, Any]] | None) -> list[dict[str, Any]] | None:
        for position, tool in enumerate(tools or []):
            function = tool.get("function")
            if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
                raise ValueError(
                    f'tool {position} must look like {{"type": "function", "function": '
                    '{"name": …, "description": …, "parameters": …}}'
                )
        return tools

    @field_validator("context")
    @classmethod
    def _fits(cls, context: list[OwnPassage] | None) -> list[OwnPassage] | None:
        if sum(len(each.text) for each in context or []) > MAX_TEXT_CHARS:
            raise ValueError(f"passes {MAX_TEXT_CHARS:,} characters; add it as documents")
        return context

    @model_validator(mode="after")
    def _has_a_task(self) -> Self:
        if self.query is None and self.conversation is None and not self.recent:
            raise ValueError("give a query, or a conversation to go on with")
        if self.query is not None and not self.query.strip():
            raise ValueError("the query is empty; leave it out to go on with a conversation")
        return self
