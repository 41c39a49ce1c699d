"""Token counts of whole chat requests, by OpenAI's framing."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from precontext.schemas.errors import InvalidInput
from precontext.schemas.models import DEFAULT_MODEL, ModelProfile, profile_of
from precontext.text.tokens import Tokenizer, tokenizer_named
from precontext.text.tool_signatures import render_tools

_MESSAGE_TOKENS = 3
_NAME_TOKENS = 1
_TOOL_CALL_TOKENS = 8
_LOW_DETAIL_IMAGE_TOKENS = 85
# An address doesn't tell an image's size, so it counts as the largest: eight tiles of 170.
_IMAGE_TOKENS = _LOW_DETAIL_IMAGE_TOKENS + 8 * 170


def count_tokens(
    messages: Sequence[Mapping[str, Any]],
    tools: Sequence[Mapping[str, Any]] | None = None,
    model: str = DEFAULT_MODEL,
) -> int:
    """The prompt tokens of a chat request, with framing, names, tool calls, tools and images."""
    try:
        profile = profile_of(model)
        tokenizer = tokenizer_named(profile.tokenizer)
        in_messages = sum(count_message(message, tokenizer) for message in messages)
        return profile.request_tokens + in_messages + count_tools(tools, profile)
    except (AttributeError, KeyError, TypeError) as error:
        raise InvalidInput(
            "count_tokens takes a list of messages and a list of tools in the OpenAI format, "
            f'such as [{{"role": "user", "content": "Hello"}}] ({error!r}).'
        ) from None


def count_message(message: Mapping[str, Any], tokenizer: Tokenizer) -> int:
    tokens = _MESSAGE_TOKENS
    for field, value in message.items():
        if field == "tool_calls":
            tokens += sum(_count_call(call, tokenizer) for call in value or [])
        elif field == "content" and isinstance(value, list):
            tokens += sum(_count_part(part, tokenizer) for part in value)
        elif value is not None:
            tokens += _count_value(value, tokenizer) + _NAME_TOKENS * (field == "name")
    return tokens


def count_tools(tools: Sequence[Mapping[str, Any]] | None, profile: ModelProfile) -> int:
    if not tools:
        return 0
    tokenizer = tokenizer_named(profile.tokenizer)
    return profile.tools_tokens + count_repeated(render_tools(tools), tokenizer)


@lru_cache(maxsize=1024)
def count_repeated(text: str, tokenizer: Tokenizer) -> int:
    """For text that comes with request after request, such as a system prompt or a tag."""
    return tokenizer.count(text)


def _count_value(value: Any, tokenizer: Tokenizer) -> int:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return tokenizer.count(text)


def _count_call(call: Mapping[str, Any], tokenizer: Tokenizer) -> int:
    function = call["function"]
    parts = (function["name"], function.get("arguments", ""))
    return _TOOL_CALL_TOKENS + sum(_count_value(part, tokenizer) for part in parts)


def _count_part(part: Mapping[str, Any], tokenizer: Tokenizer) -> int:
    if part["type"] == "text":
        return tokenizer.count(part["text"])
    if part["type"] == "image_url":
        image = part.get("image_url")
        is_low = isinstance(image, Mapping) and image.get("detail") == "low"
        return _LOW_DETAIL_IMAGE_TOKENS if is_low else _IMAGE_TOKENS
    return _count_value(part, tokenizer)
