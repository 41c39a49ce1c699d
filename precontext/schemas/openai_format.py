"""A prompt as the arguments of an OpenAI-compatible `chat.completions.create`."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from precontext.schemas.caching import CachePrefix
from precontext.schemas.messages import ChatMessage
from precontext.schemas.models import profile_of
from precontext.schemas.profiles import ModelProfile
from precontext.schemas.values import clean_json

Part = dict[str, Any]

CACHE_MARKS: dict[str, dict[str, str]] = {
    "cache_control": {"type": "ephemeral"},
    "prompt_cache_breakpoint": {"mode": "explicit"},
}

_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id")
_ATTACHMENTS = ("image_url", "input_audio", "file", "video_url")


def openai_request(
    model: str,
    messages: Sequence[ChatMessage],
    tools: Sequence[Mapping[str, Any]],
    prefix: CachePrefix,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    profile = profile_of(model)
    converted = [_message(deepcopy(message), profile, bool(tools)) for message in messages]
    request: dict[str, Any] = {"model": model}
    if profile.cache != "automatic":
        marked = [_mark(converted[:end], profile.cache) for end in prefix.breakpoints]
        if profile.cache == "prompt_cache_breakpoint":
            request["prompt_cache_key"] = prefix.key
            if any(marked):
                # Otherwise the recall, which never comes again, is written to the cache at a price.
                request["prompt_cache_options"] = {"mode": "explicit"}
    request["messages"] = _with_attachments_from_user(converted)
    if tools:
        request["tools"] = [{"type": "function"} | deepcopy(dict(tool)) for tool in tools]
    names = {"max_tokens": profile.max_tokens_field}
    return request | {names.get(name, name): value for name, value in options.items()}


def parts_of(content: str | list[Part] | None) -> list[Part]:
    """Without the cache marks of an earlier request, which would count against the limit."""
    if not isinstance(content, list):
        return [{"type": "text", "text": content}] if content else []
    return [{key: part[key] for key in part if key not in CACHE_MARKS} for part in content]


def as_text_part(part: Part) -> Part:
    """For a part that the provider has no form for."""
    text = part.get("text") if part["type"] == "text" else json.dumps(part, ensure_ascii=False)
    return {"type": "text", "text": text}


def arguments_object(arguments: str) -> dict[str, Any]:
    """What a model wrote for a call. It may have been cut off, or never have been an object."""
    try:
        parsed = clean_json(json.loads(arguments))
    except (ValueError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"invalid_arguments": arguments}


def _message(message: ChatMessage, profile: ModelProfile, has_tools: bool) -> ChatMessage:
    if profile.reply_fields is not None:
        message = {key: message[key] for key in (*_FIELDS, *profile.reply_fields) if key in message}
    if isinstance(message["content"], list):
        is_reply = message["role"] == "assistant"
        message["content"] = [_part(part, is_reply) for part in parts_of(message["content"])]
    if "tool_calls" in message:
        message["tool_calls"] = [_call(call, profile) for call in message["tool_calls"]]
    if profile.needs_reasoning and has_tools and message["role"] == "assistant":
        message.setdefault("reasoning_content", "")
    return message


def _part(part: Part, is_reply: bool) -> Part:
    if part["type"] not in _ATTACHMENTS:
        return as_text_part(part)
    if is_reply:
        return {"type": "text", "text": "[attachment]"}
    if isinstance(part.get("image_url"), str):
        return part | {"image_url": {"url": part["image_url"]}}
    return part


def _call(call: dict[str, Any], profile: ModelProfile) -> dict[str, Any]:
    if profile.reply_fields is not None:
        call = {"id": call["id"], "type": "function", "function": call["function"]}
    # OpenAI shows arguments as they were written. Other servers parse them for a chat template.
    if profile.framing.tools_as == "json":
        arguments = call["function"]["arguments"]
        if (parsed := arguments_object(arguments)) == {"invalid_arguments": arguments}:
            call["function"]["arguments"] = json.dumps(parsed, ensure_ascii=False)
    return call


def _mark(messages: list[ChatMessage], field: str) -> bool:
    """Marks the last text in these messages. Returns whether there is any."""
    for message in reversed(messages):
        parts = message["content"]
        parts = parts if isinstance(parts, list) else parts_of(parts)
        if texts := [part for part in parts if part.get("text", "").strip()]:
            texts[-1][field] = dict(CACHE_MARKS[field])
            message["content"] = parts
            return True
    return False


def _with_attachments_from_user(messages: list[ChatMessage]) -> list[ChatMessage]:
    """A tool's result can only be text, so its images follow the last result of the turn."""
    ordered: list[ChatMessage] = []
    waiting: list[Part] = []
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        if message["role"] == "tool" and isinstance(parts := message["content"], list):
            waiting += [part for part in parts if part["type"] != "text"]
            message["content"] = [part for part in parts if part["type"] == "text"] or ""
        ordered.append(message)
        if waiting and not (following and following["role"] == "tool"):
            ordered.append({"role": "user", "content": waiting})
            waiting = []
    return ordered
