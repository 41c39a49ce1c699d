"""A stored message as a turn that every provider accepts."""

import re
from collections.abc import Callable
from typing import Any

from precontext.schemas.anthropic_format import THINKING
from precontext.schemas.digests import digest_of
from precontext.schemas.messages import ChatMessage, text_of
from precontext.text.markup import escape, escape_lightly, one_line

_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_NAME = 64
_LONGEST_CALL_ID = 40
_REWRITTEN = {"role", "content", "name", "tool_calls", "tool_call_id"}
# Replies carry these, but requests may not.
_ONLY_IN_REPLIES = {"annotations", "parsed", "audio"}


def as_turn(body: ChatMessage) -> ChatMessage:
    role, content = (
        body["role"],
        _escaped(body.get("content"), escape if body["role"] == "user" else escape_lightly),
    )
    if role in ("system", "developer"):
        # Only the caller's `system` argument may speak with that authority.
        return {"role": "user", "content": f"<note>\n{escape(text_of(body))}\n</note>"}
    if role == "tool":
        return {"role": role, "tool_call_id": call_id(body["tool_call_id"]), "content": content}

    turn: ChatMessage = {"role": role, "content": content}
    if name := one_line(body.get("name") or ""):
        if name.isascii():
            turn["name"] = _name(name)
        elif content:  # No provider takes such a name, but the model should know who spoke.
            turn["content"] = prefixed(content, f"{escape(name)}: ")
    if role == "assistant":
        if body.get("tool_calls"):
            turn["tool_calls"] = [_call(call) for call in body["tool_calls"]]
        elif not content:
            turn["content"] = escape(str(body.get("refusal") or ""))
        turn |= {key: body[key] for key in body if key not in _REWRITTEN | _ONLY_IN_REPLIES}
        if isinstance(turn["content"], list):
            turn |= _thinking_set_apart(turn["content"])
    return turn


def prefixed(content: str | list[dict[str, Any]], prefix: str) -> str | list[dict[str, Any]]:
    if isinstance(content, str):
        return prefix + content
    return [{"type": "text", "text": prefix}, *content]


def call_id(given: str, repeat: int = 0) -> str:
    """The id itself where providers accept it; otherwise one made from it, the same each time."""
    if not repeat and 0 < len(given) <= _LONGEST_CALL_ID and not _NOT_IN_NAMES.search(given):
        return given
    return "call_" + digest_of(f"{repeat} {given}", 6).hex()


def _thinking_set_apart(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """Thinking must go back unchanged, also when the content is shortened."""
    thinking = [part for part in parts if part["type"] in THINKING]
    rest = [part for part in parts if part["type"] not in THINKING]
    return {"content": rest or "", "thinking_blocks": thinking} if thinking else {}


def _name(name: str) -> str:
    return _NOT_IN_NAMES.sub("_", name)[:_LONGEST_NAME] or "_"


def _call(call: dict[str, Any]) -> dict[str, Any]:
    function = call["function"]
    kept = {key: value for key, value in call.items() if key != "index"}  # From streamed replies.
    arguments = function["arguments"] or "{}"
    return kept | {
        "id": call_id(call["id"]),
        "function": {"name": _name(function["name"]), "arguments": arguments},
    }


def _escaped(content: Any, defuse: Callable[[str], str]) -> Any:
    if isinstance(content, list):
        parts = [
            part | {"text": defuse(part["text"])} if "text" in part else part for part in content
        ]
        return parts or ""
    return content and defuse(content)
