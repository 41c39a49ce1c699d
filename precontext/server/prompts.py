"""Prompts over HTTP. The server keeps nothing between `assemble` and the model's tool calls."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    SkipValidation,
    StrictInt,
    Tag,
    model_validator,
)

from precontext.assembly.read_source import Readable
from precontext.assembly.tool_calls import Toolbox
from precontext.client import Precontext
from precontext.schemas import anthropic_format
from precontext.schemas.budget import Budget
from precontext.schemas.errors import InvalidInput
from precontext.schemas.filters import parse_where
from precontext.schemas.messages import ChatMessage, ToolCall
from precontext.schemas.requests import OwnPassage
from precontext.schemas.results import Context, Source
from precontext.schemas.tools import ToolResult
from precontext.schemas.values import Id, JsonObject
from precontext.telemetry import served

_Budget = Annotated[
    Annotated[StrictInt, Tag("total")] | Annotated[Budget, Tag("slots")],
    Discriminator(lambda budget: "slots" if isinstance(budget, dict) else "total"),
]
JSON_TYPES = {
    "budget": _Budget,
    "context": Annotated[list[str | OwnPassage] | None, SkipValidation],
}


class Citation(BaseModel):
    citation: int
    document_id: Id
    start_char: Annotated[int, Field(ge=0, lt=2**30)] | None


class ToolScope(BaseModel):
    """What a prompt's model may read. Send it back as it came; no part may be left out."""

    model_config = ConfigDict(extra="forbid")

    where: JsonObject | None
    conversation: Id | None
    datasets: list[Id]
    citations: list[Citation]

    @model_validator(mode="after")
    def _has_a_filter(self) -> Self:
        parse_where(self.where or {})
        return self


@dataclass(frozen=True, kw_only=True)
class Prompt(Context):
    """The library's Context, and the `scope` that its tool calls run in."""

    scope: ToolScope
    openai: dict[str, Any] | None
    anthropic: dict[str, Any] | None


def assemble(
    client: Precontext,
    /,
    to_openai: JsonObject | bool = False,
    to_anthropic: JsonObject | bool = False,
    **arguments: Any,
) -> Prompt:
    """A prompt within the budget. Without a query, it goes on from the last user message.

    `to_openai` and `to_anthropic` are true, or options for that provider's request. The answer
    then has the whole request in `openai` or `anthropic`.
    """
    context = client.assemble(**arguments)
    served.count_prompt(client.namespace, context)
    citations = [
        Citation(citation=each.citation, document_id=each.document_id, start_char=each.start_char)
        for each in context.sources
        if each.citation and each.document_id and each.kind != "context"
    ]
    scope = ToolScope(
        where=arguments.get("where"),
        conversation=arguments.get("conversation"),
        datasets=arguments.get("datasets", []),
        citations=citations,
    )
    return Prompt(
        **{each.name: getattr(context, each.name) for each in fields(context)},
        scope=scope,
        openai=_request(context.to_openai, to_openai),
        anthropic=_request(context.to_anthropic, to_anthropic),
    )


def answer_tool_call(
    client: Precontext, tool_call: SkipValidation[ToolCall], scope: ToolScope
) -> ToolResult:
    """Run one of a reply's `tool_calls` within a prompt's `scope`, as `Context.call_tool` does."""
    sources = [Source("recall", "document", 0, **dict(each)) for each in scope.citations]
    readable = Readable(sources, scope.where, scope.conversation or "", scope.datasets)
    return Toolbox(client._database, client.namespace, client.settings, readable).answer(tool_call)


def from_anthropic(_: Precontext, response: Any) -> ChatMessage:
    """Anthropic's reply as a message for `add_messages`, with its tool calls and thinking."""
    return anthropic_format.from_anthropic(response)


def _request(
    convert: Callable[..., dict[str, Any]], options: dict[str, Any] | bool
) -> dict[str, Any] | None:
    if options is False:
        return None
    try:
        return convert(**({} if options is True else options))
    except (AttributeError, LookupError, TypeError) as error:
        raise InvalidInput(
            f"{convert.__name__} needs options and tools as the provider takes them ({error})."
        ) from None
