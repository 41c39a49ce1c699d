"""Answers in a given shape: validation, a bounded repair, and a vote over samples."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from pydantic import BaseModel, PydanticUserError
from pydantic_core import from_json, to_jsonable_python
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from precontext.inference.language.chat import ChatModel
from precontext.schemas.errors import InvalidInput, ModelError
from precontext.schemas.language import Structured
from precontext.schemas.messages import ChatMessage
from precontext.schemas.validation import checking
from precontext.schemas.values import clean_json

_SAMPLING_TEMPERATURE = 0.7
_LONGEST_PROBLEM_CHARS = 400
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_BRACKETED = re.compile(r"^[^{\[]*+(.*[}\]])", re.DOTALL)


class Shape:
    """A JSON Schema or a pydantic model. A schema that can't be used is refused before any call."""

    def __init__(self, schema: Mapping[str, Any] | type[BaseModel]) -> None:
        self._model = schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None
        if not (self._model or isinstance(schema, Mapping)):
            raise InvalidInput("The schema should be a JSON Schema as a dict, or a pydantic model.")
        try:
            self.schema = self._model.model_json_schema() if self._model else clean_json(schema)
            validator = validator_for(self.schema, Draft202012Validator)
            validator.check_schema(self.schema)
            resource = Resource.from_contents(self.schema, DRAFT202012)
            # An empty registry fetches nothing.
            _resolve_references(resource, Registry().resolver_with_root(resource))
        except Unresolvable as error:
            raise InvalidInput(
                f"The schema refers to {error.ref!r}, which is not within it. Nothing is fetched: "
                "put the definition under $defs."
            ) from None
        except (SchemaError, PydanticUserError, ValueError, TypeError) as error:
            cause = str(error).partition("\n")[0]
            raise InvalidInput(f"The schema is not a valid JSON Schema: {cause}") from None
        self._validator = validator(
            self.schema, registry=Registry(), format_checker=validator.FORMAT_CHECKER
        )

    def read(self, text: str) -> Any:
        """The value in a reply. A ValueError says what is wrong with it."""
        source, value = _json_in(text)
        if self._model:
            with checking("answer"):
                return self._model.model_validate_json(source)
        try:
            error = best_match(self._validator.iter_errors(value))
        except RecursionError:
            raise ValueError("The schema's references go round in a circle.") from None
        if error:
            raise ValueError(f"At {error.json_path}: {error.message}")
        return value


def ask(
    model: ChatModel,
    messages: Sequence[ChatMessage],
    shape: Shape,
    max_tokens: int,
    *,
    repairs: int = 1,
    samples: int = 1,
) -> Structured:
    """At most `samples * (1 + repairs)` replies. Raises ModelError if there was none at all."""
    asked = _with_schema(messages, shape)
    temperature = _SAMPLING_TEMPERATURE if samples > 1 else 0
    answers: list[Structured] = []
    for left in reversed(range(samples)):
        try:
            answers.append(_sample(model, asked, shape, max_tokens, repairs, temperature))
        except ModelError as error:
            if not answers and not (left and error.retryable):
                raise
    replies = sum(answer.replies for answer in answers)
    valid = [answer for answer in answers if answer.is_valid]
    if not valid:
        return replace(answers[0], replies=replies)
    ballots = [json.dumps(to_jsonable_python(each.value), sort_keys=True) for each in valid]
    ((winner, votes),) = Counter(ballots).most_common(1)  # Of equals, the earliest.
    return replace(valid[ballots.index(winner)], votes=votes, replies=replies)


def _sample(
    model: ChatModel,
    asked: list[ChatMessage],
    shape: Shape,
    max_tokens: int,
    repairs: int,
    temperature: float,
) -> Structured:
    text = model.reply(asked, max_tokens, shape.schema, temperature)
    replies = 1
    while True:
        try:
            return Structured(shape.read(text), text, None, 1, replies)
        except ValueError as error:
            problem = str(error)[:_LONGEST_PROBLEM_CHARS]
        fallback = Structured(None, text, problem, 0, replies)
        if replies > repairs:
            return fallback
        # Only the last attempt is shown, so that a repair's size is bounded too.
        correction = [
            {"role": "assistant", "content": text},
            {"role": "user", "content": f"{problem}\nReply again, with only the corrected JSON."},
        ]
        try:
            text = model.reply([*asked, *correction], max_tokens, shape.schema, temperature)
        except ModelError:
            return fallback
        replies += 1


def _with_schema(messages: Sequence[ChatMessage], shape: Shape) -> list[ChatMessage]:
    """Some servers ignore response_format, and many chat templates take one system message."""
    schema = json.dumps(shape.schema, ensure_ascii=False, separators=(",", ":"))
    instruction = f"Reply with only JSON that is valid under this JSON Schema:\n{schema}"
    first, *rest = messages
    if first["role"] != "system":
        return [{"role": "system", "content": instruction}, *messages]
    if isinstance(first["content"], str):
        return [first | {"content": f"{first['content']}\n\n{instruction}"}, *rest]
    return [first | {"content": [*first["content"], {"type": "text", "text": instruction}]}, *rest]


def _json_in(text: str) -> tuple[str, Any]:
    """Models put JSON in a code fence, or between remarks."""
    for source in _candidates(text):
        try:
            return source, from_json(source, allow_inf_nan=False)
        except ValueError:
            continue
    raise ValueError("The reply is not valid JSON.")


def _candidates(text: str) -> Iterator[str]:
    yield text
    for pattern in (_FENCED, _BRACKETED):
        if match := pattern.search(text):
            yield match[1]


def _resolve_references(resource: Resource[Any], resolver: Any) -> None:
    if isinstance(resource.contents, Mapping):
        for keyword in ("$ref", "$dynamicRef"):
            if keyword in resource.contents:
                resolver.lookup(resource.contents[keyword])
    for part in resource.subresources():
        _resolve_references(part, resolver.in_subresource(part))
