"""The library's functions that need no database, for callers in other languages."""

from typing import Annotated, Any

from pydantic import StrictInt

from precontext.client import Precontext
from precontext.schemas.budget import Budget, Strategy
from precontext.schemas.messages import MAX_BATCH_MESSAGES
from precontext.schemas.models import DEFAULT_MODEL
from precontext.schemas.requests import MAX_TOOLS
from precontext.schemas.values import JsonObject, Text, up_to
from precontext.text import compaction, request_tokens


def compact(
    _: Precontext,
    content: Text | dict[str, Any] | list[Any],
    max_tokens: StrictInt = 800,
    query: Text | None = None,
    keys: list[Text] | None = None,
    model: Text = DEFAULT_MODEL,
) -> str:
    """What matters most in a log, JSON or prose, in at most `max_tokens`."""
    return compaction.compact(content, max_tokens, query, keys=keys, model=model)


def count_tokens(
    _: Precontext,
    messages: Annotated[list[JsonObject], up_to(MAX_BATCH_MESSAGES)],
    tools: Annotated[list[JsonObject], up_to(MAX_TOOLS)] | None = None,
    model: Text = DEFAULT_MODEL,
) -> int:
    """The prompt tokens of a chat request."""
    return request_tokens.count_tokens(messages, tools, model)


def budget_for_model(
    _: Precontext, model: Text, strategy: Strategy = "balanced", max_total: StrictInt | None = None
) -> Budget:
    """A `budget` that keeps 15% of the model's window for its answer."""
    return Budget.for_model(model, strategy, max_total)
