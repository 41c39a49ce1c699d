"""A chat model behind an OpenAI-compatible server."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field

from precontext.inference.language.errors import BadRequest
from precontext.inference.language.provider import Answer, Provider
from precontext.schemas.errors import ModelError
from precontext.schemas.messages import ChatMessage, text_of
from precontext.schemas.values import clean_text

_UNFINISHED = ("length", "content_filter", "insufficient_system_resource", "aborted")
_FORMATS = ("json_schema", "json_object", None)
_MOST_SCHEMAS_KNOWN = 1_000


class _Message(BaseModel):
    content: str | list[dict[str, Any]] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(Answer):
    choices: list[_Choice] = Field(min_length=1)


class ChatModel:
    """Learns from refusals which parameters its server takes, and keeps to those."""

    def __init__(self, provider: Provider, name: str, options: Mapping[str, Any]) -> None:
        self.name = name
        self._provider = provider
        self._options = options
        self._limit_name = "max_tokens"
        self._takes_temperature = True
        # By schema, since a server may refuse one schema and take the next.
        self._first_format: dict[str, int] = {}

    def reply(
        self,
        messages: Sequence[ChatMessage],
        max_tokens: int,
        schema: Mapping[str, Any] | None = None,
        temperature: float = 0,
    ) -> str:
        """The whole answer without its reasoning. An empty or unfinished one raises ModelError."""
        choice = self._complete(messages, max_tokens, schema, temperature).choices[0]
        if choice.finish_reason in _UNFINISHED:
            raise ModelError(
                f"The reply of {self.name} was cut off ({choice.finish_reason}). If it ran out of "
                "tokens, raise max_tokens or PRECONTEXT_LLM_REPLY_TOKENS."
            )
        text = _without_reasoning(text_of(choice.message.model_dump()))
        if not text:
            raise ModelError(
                f"The reply of {self.name} was empty, or only reasoning. Try again, or turn "
                "reasoning off with PRECONTEXT_LLM_OPTIONS."
            )
        return clean_text(text)

    def _complete(
        self,
        messages: Sequence[ChatMessage],
        max_tokens: int,
        schema: Mapping[str, Any] | None,
        temperature: float,
    ) -> _Completion:
        endpoint = self._provider.sdk.chat.completions.with_streaming_response.create
        schema_key = json.dumps(schema)
        form = self._first_format.get(schema_key, 0)
        limit_name, takes_temperature = self._limit_name, self._takes_temperature
        while True:
            request: dict[str, Any] = {"model": self.name, "messages": messages}
            request |= {limit_name: max_tokens, "extra_body": self._options}
            if takes_temperature:
                request["temperature"] = temperature
            if schema is not None and (kind := _FORMATS[form]):
                request["response_format"] = _response_format(kind, schema)
            try:
                completion = self._provider.send(endpoint, request, _Completion)
            except BadRequest as error:
                if "max_completion_tokens" in error.named and "max_tokens" in request:
                    limit_name = "max_completion_tokens"
                elif "temperature" in error.named and takes_temperature:
                    takes_temperature = False
                elif "response_format" in request:  # Not every server says what it objects to.
                    form += 1
                else:
                    raise
                continue
            # Only what led to an answer is kept.
            self._limit_name, self._takes_temperature = limit_name, takes_temperature
            if form and len(self._first_format) < _MOST_SCHEMAS_KNOWN:
                self._first_format[schema_key] = form
            return completion


def _response_format(kind: str, schema: Mapping[str, Any]) -> dict[str, Any]:
    if kind == "json_object":
        return {"type": kind}
    return {"type": kind, kind: {"name": "answer", "schema": schema, "strict": _is_closed(schema)}}


def _is_closed(part: Any) -> bool:
    """Strict mode needs every object to require all of its properties, and to allow no others."""
    if isinstance(part, list):
        return all(map(_is_closed, part))
    if not isinstance(part, Mapping):
        return True
    if part.get("type") == "object" and (
        part.get("additionalProperties") is not False
        or set(part.get("required", ())) != set(part.get("properties", ()))
    ):
        return False
    return all(map(_is_closed, part.values()))


def _without_reasoning(text: str) -> str:
    """Some chat templates open the tag themselves, so only its end is in the reply."""
    text = text.strip()
    if text.startswith(("{", "[", "```")):
        return text
    _, closing, answer = text.partition("</think>")
    return answer.strip() if closing or text.startswith("<think>") else text
