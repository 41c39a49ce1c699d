"""Token counts of whole chat requests. A request costs the sum of its messages and tools."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from precontext.schemas.errors import InvalidInput
from precontext.schemas.messages import MAX_BATCH_MESSAGES
from precontext.schemas.models import DEFAULT_MODEL, shipped_profile
from precontext.schemas.values import check_extent
from precontext.text.image_tokens import count_image
from precontext.text.tokens import Tokenizer, tokenizer_for
from precontext.text.tool_signatures import render_response_format, render_tools

_LONG_CHARS = 100_000
_NAME_TOKENS = 1
_FORCED_CALL_TOKENS = 6
_RESPONSE_FORMAT_TOKENS = 3

_Objects = Sequence[Mapping[str, Any]]


def count_tokens(
    messages: _Objects,
    tools: _Objects | None = None,
    model: str = DEFAULT_MODEL,
    *,
    tool_choice: Mapping[str, Any] | str | None = None,
    response_format: Mapping[str, Any] | None = None,
    functions: _Objects | None = None,
    function_call: Mapping[str, Any] | str | None = None,
) -> int:
    """The prompt tokens of a chat request, with framing, names, tool calls, tools and images.

    The keyword arguments are those of the request. Without the model's tokenizer, it errs high.
    """
    try:
        tokenizer = tokenizer_for(model)
        messages = list(islice(messages, MAX_BATCH_MESSAGES + 1))
        if len(messages) > MAX_BATCH_MESSAGES:
            raise InvalidInput(f"A request can have {MAX_BATCH_MESSAGES:,} messages.")
        tools = [*(tools or []), *({"function": function} for function in functions or [])]
        check_extent([messages, tools, response_format], "The request")
        has_system = bool(messages) and messages[0].get("role") == "system"
        tokens = tokenizer.profile.framing.request + count_tools(tools, tokenizer, has_system)
        tokens += sum(count_message(message, tokenizer) for message in messages)
        tokens += _count_choice(tool_choice or function_call, tokenizer)
        if response_format and (schema := response_format.get("json_schema")):
            tokens += _count_format(schema, tokenizer, has_system or bool(tools))
        return tokens
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise InvalidInput(
            "count_tokens takes a list of messages and a list of tools in the OpenAI format, "
            f'such as [{{"role": "user", "content": "Hello"}}], and a model\'s name ({error!r}).'
        ) from None


def count_message(message: Mapping[str, Any], tokenizer: Tokenizer) -> int:
    tokens = tokenizer.profile.framing.message
    for field, value in message.items():
        if value is None or field == "tool_call_id":  # The model sees the function's name instead.
            continue
        if field == "tool_calls":
            tokens += _count_calls([call["function"] for call in value], tokenizer)
        elif field == "function_call":
            tokens += _count_calls([value], tokenizer)
        elif field == "content" and isinstance(value, list):
            tokens += sum(_count_part(part, message.get("role"), tokenizer) for part in value)
        else:
            tokens += _count_value(value, tokenizer) + _NAME_TOKENS * (field == "name")
    return tokens


def is_framed_as_stored(message: Mapping[str, Any], tokenizer: Tokenizer) -> bool:
    """Whether a count that workers made with the same vocabulary holds for this model too."""
    ours, stored = tokenizer.profile, shipped_profile(DEFAULT_MODEL)
    has_calls = "tool_calls" in message or "function_call" in message
    return (
        ours.framing.message == stored.framing.message
        and (not has_calls or ours.framing == stored.framing)
        and (not isinstance(message["content"], list) or ours.images == stored.images)
    )


def count_tools(tools: _Objects | None, tokenizer: Tokenizer, has_system: bool) -> int:
    if not tools:
        return 0
    framing = tokenizer.profile.framing
    if framing.tools_as == "json":
        text = json.dumps(list(tools), ensure_ascii=False)
    else:
        text = render_tools(tools)
    return framing.tools - framing.tools_in_system * has_system + count_repeated(text, tokenizer)


def count_repeated(text: str, tokenizer: Tokenizer) -> int:
    """For text that comes with request after request, such as a system prompt or a tag."""
    return (_count_short if len(text) < _LONG_CHARS else _count_long)(text, tokenizer)


def _count(text: str, tokenizer: Tokenizer) -> int:
    return tokenizer.count(text)


# A cache keeps its texts, so it holds few long ones.
_count_short, _count_long = lru_cache(1024)(_count), lru_cache(8)(_count)


def _count_value(value: Any, tokenizer: Tokenizer) -> int:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return tokenizer.count(text)


def _count_calls(functions: _Objects, tokenizer: Tokenizer) -> int:
    framing = tokenizer.profile.framing
    tokens = len(functions) * (framing.call + framing.parallel_call * (len(functions) > 1))
    for function in functions:
        arguments = function.get("arguments") or ""
        # The name also heads the call's result.
        tokens += 2 * tokenizer.count(function["name"]) + _count_value(arguments, tokenizer)
        tokens += framing.argument * str(arguments).count('":')
    return tokens


def _count_part(part: Mapping[str, Any], role: str | None, tokenizer: Tokenizer) -> int:
    if part["type"] == "text":
        return tokenizer.count(part["text"])
    if part["type"] == "image_url":
        # OpenAI takes a tool's image only in a user message of its own.
        moved = count_message({"role": "user"}, tokenizer) if role == "tool" else 0
        return moved + count_image(part.get("image_url"), tokenizer.profile.images)
    return _count_value(part, tokenizer)


def _count_choice(choice: Mapping[str, Any] | str | None, tokenizer: Tokenizer) -> int:
    """A forced call starts the reply for the model."""
    if isinstance(choice, Mapping) and (name := choice.get("function", choice).get("name")):
        return _FORCED_CALL_TOKENS + tokenizer.count(name)
    return int(choice == "none")


def _count_format(json_schema: Mapping[str, Any], tokenizer: Tokenizer, has_system: bool) -> int:
    framing = tokenizer.profile.framing
    if framing.tools_as == "json":  # Such providers may offer the schema as a tool.
        return framing.tools + _count_value(json_schema, tokenizer)
    own_message = 0 if has_system else count_message({"role": "system"}, tokenizer)
    text = render_response_format(json_schema)
    return _RESPONSE_FORMAT_TOKENS + own_message + tokenizer.count(text)
