"""A prompt as the arguments of Anthropic's `messages.create`, and its reply as a chat message."""

import json
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from precontext.schemas.caching import CachePrefix
from precontext.schemas.errors import InvalidInput
from precontext.schemas.messages import ChatMessage
from precontext.schemas.models import profile_of
from precontext.schemas.openai_format import (
    CACHE_MARKS,
    Part,
    arguments_object,
    as_text_part,
    parts_of,
)
from precontext.schemas.values import clean_json

THINKING = ("thinking", "redacted_thinking")

_ANSWER_TOKENS = 4_096
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*;base64,(.*)", re.DOTALL)
_MEDIA_TYPES = {
    "image/jpeg": "image",
    "image/png": "image",
    "image/gif": "image",
    "image/webp": "image",
    "application/pdf": "document",
}


def anthropic_request(
    model: str,
    messages: Sequence[ChatMessage],
    tools: Sequence[Mapping[str, Any]],
    prefix: CachePrefix,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    definitions = [_tool(tool["function"]) for tool in tools]
    blocks = [_blocks(deepcopy(message)) for message in messages]
    for end in prefix.breakpoints:
        before = [*definitions, *(block for each in blocks[:end] for block in each)]
        if markable := [block for block in before if block.get("type") not in THINKING]:
            markable[-1]["cache_control"] = dict(CACHE_MARKS["cache_control"])

    by_role = [(message["role"], each) for message, each in zip(messages, blocks, strict=True)]
    system = [block for role, each in by_role if role == "system" for block in each]
    # max_tokens includes thinking.
    max_tokens = _ANSWER_TOKENS + (options.get("thinking") or {}).get("budget_tokens", 0)
    request = {"model": model, "max_tokens": max_tokens, "messages": _turns(by_role)}
    request |= {
        name: value for name, value in [("system", system), ("tools", definitions)] if value
    }
    request |= options
    has_thinking = any(block["type"] in THINKING for each in blocks for block in each)
    if has_thinking and profile_of(model).binds_thinking:
        request |= _dropping_stale_thinking(options)
    return request


def from_anthropic(response: Any) -> ChatMessage:
    """A reply, as the SDK's object or a dict, in the form that `add_messages` takes."""
    try:
        blocks = clean_json(response)["content"]
        calls = [as_tool_call(block) for block in blocks if block["type"] == "tool_use"]
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
    except (ValueError, LookupError, TypeError):
        raise InvalidInput("from_anthropic takes what `messages.create` returned.") from None
    thinking = [block for block in blocks if block["type"] in THINKING]
    more = {"tool_calls": calls, "thinking_blocks": thinking}
    message = {"role": "assistant", "content": text or (None if calls else "")}
    return message | {name: value for name, value in more.items() if value}


def as_tool_call(block: Part) -> dict[str, Any]:
    function = {"name": block["name"], "arguments": json.dumps(block["input"], ensure_ascii=False)}
    return {"id": block["id"], "type": "function", "function": function}


def _tool(function: Mapping[str, Any]) -> dict[str, Any]:
    schema = {"type": "object", "properties": {}} | deepcopy(function.get("parameters") or {})
    described = {"description": function["description"]} if function.get("description") else {}
    return {"name": function["name"], **described, "input_schema": schema}


def _blocks(message: ChatMessage) -> list[Part]:
    role = message["role"]
    blocks = [_block(part, role) for part in parts_of(message["content"])]
    blocks = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    if role == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
        return [result | ({"content": blocks} if blocks else {})]
    if blocks and role == "user" and (name := message.get("name")):
        # There is no field for it. On the assistant's turns, the model would take up the habit.
        blocks.insert(0, _text(f"{name}:"))
    for call in message.get("tool_calls", []):
        name, arguments = call["function"]["name"], arguments_object(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    thinking = message.get("thinking_blocks")
    if not (blocks and isinstance(thinking, list)):
        return blocks
    return [*filter(_is_signed, thinking), *blocks]


def _is_signed(block: Any) -> bool:
    """Only what Anthropic itself wrote can go back to it."""
    is_thinking = isinstance(block, dict) and block.get("type") in THINKING
    return is_thinking and bool(block.get("signature") or block.get("data"))


def _block(part: Part, role: str) -> Part:
    kind = part["type"]
    if kind not in ("image_url", "file", "input_audio", "video_url", "image", "document"):
        return as_text_part(part)
    if role != "assistant":
        if "source" in part:  # Already in Anthropic's form.
            return part
        given = part.get(kind)
        url = str(given.get("url") or given.get("file_data") if isinstance(given, dict) else given)
        if kind == "image_url" and url.startswith(("https://", "http://")):
            return {"type": "image", "source": {"type": "url", "url": url}}
        if data := _DATA_URL.match(url):
            media_type = data[1].lower().replace("/jpg", "/jpeg")
            if media_type in _MEDIA_TYPES:
                source = {"type": "base64", "media_type": media_type, "data": data[2]}
                return {"type": _MEDIA_TYPES[media_type], "source": source}
    return _text("[an attachment that can't be shown]")


def _turns(by_role: list[tuple[str, list[Part]]]) -> list[dict[str, Any]]:
    """Turns alternate, and the user has the first and the last."""
    turns: list[dict[str, Any]] = []
    for role, blocks in by_role:
        if blocks and role != "system":
            speaker = "assistant" if role == "assistant" else "user"
            if not turns or turns[-1]["role"] != speaker:
                turns.append({"role": speaker, "content": []})
            turns[-1]["content"] += blocks
    for turn in turns:
        turn["content"].sort(key=lambda block: block["type"] not in THINKING)
    if turns and turns[0]["role"] == "assistant":
        turns.insert(0, {"role": "user", "content": [_text("(start)")]})
    if not turns or turns[-1]["role"] == "assistant":
        turns.append({"role": "user", "content": [_text("(continue)")]})
    return turns


def _dropping_stale_thinking(options: Mapping[str, Any]) -> dict[str, Any]:
    """Recall and summaries change what came before a thinking block. By default that is a 400."""
    thinking = options.get("thinking") or {"type": "adaptive"}
    if thinking["type"] == "disabled":
        return {}
    headers = options.get("extra_headers") or {}
    betas = ",".join(filter(None, [headers.get("anthropic-beta"), _BINDING_BETA]))
    return {
        "thinking": {"block_binding": {"prefix_mismatch_behavior": "drop_block"}} | thinking,
        "extra_headers": {**headers, "anthropic-beta": betas},
    }


def _text(text: str) -> Part:
    return {"type": "text", "text": text}
