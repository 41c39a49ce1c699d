"""Answers in a given shape: validation, a bounded repair, and a vote over samples."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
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

from precontext.confinement import Allowance, confined
from precontext.inference.language.chat import ChatModel
from precontext.schemas.errors import InvalidInput, ModelError
from precontext.schemas.language import Structured
from precontext.schemas.messages import ChatMessage
from precontext.schemas.validation import checking
from precontext.schemas.values import JsonCopier

MAX_SCHEMA_VALUES = 20_000
MAX_SCHEMA_CHARS = 1_000_000

_CHECKING = Allowance(
    "Checking the schema or an answer",
    "Simplify the schema: look for a pattern with nested repeats, such as (a+)+, or for "
    "definitions that refer to each other many times.",
    megabytes=500,
    seconds=60,
    cpu_seconds=5,
)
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
        with _refusing_the_schema():
            copier = JsonCopier(MAX_SCHEMA_VALUES, MAX_SCHEMA_CHARS)
            self.schema = self._model.model_json_schema() if self._model else copier.copy(schema)
        if self._model:
            _check_schema(self.schema)
        else:
            confined(_CHECKING, _check_schema, self.schema)

    def read(self, text: str) -> Any:
        """The value in a reply. A ValueError blames the reply, and InvalidInput the schema."""
        source, value = _json_in(text)
        if self._model:
            try:
                with checking("answer"):
                    return self._model.model_validate_json(source)
            except InvalidInput as error:
                raise ValueError(str(error)) from None
        if problem := confined(_CHECKING, _problem_with, value, self.schema):
            raise ValueError(problem)
        return value


@contextmanager
def _refusing_the_schema() -> Iterator[None]:
    try:
        yield
    except Unresolvable as error:
        raise InvalidInput(
            f"The schema refers to {error.ref!r}, which is not within it. Nothing is fetched: "
            "put the definition under $defs."
        ) from None
    except (SchemaError, PydanticUserError, ValueError, TypeError, OverflowError) as error:
        cause = str(error).partition("\n")[0][:_LONGEST_PROBLEM_CHARS]
        raise InvalidInput(f"The schema is not a valid JSON Schema: {cause}") from None


def _check_schema(schema: dict[str, Any]) -> None:
    with _refusing_the_schema():
        validator_for(schema, Draft202012Validator).check_schema(schema)
        resource = Resource.from_contents(schema, DRAFT202012)
        # An empty registry fetches nothing.
        _resolve_references(resource, Registry().resolver_with_root(resource))


def _problem_with(value: Any, schema: dict[str, Any]) -> str | None:
    kind = validator_for(schema, Draft202012Validator)
    validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    try:
        error = best_match(validator.iter_errors(value))
    except RecursionError:
        return "The schema's references go round in a circle."
    return f"At {error.json_path}: {error.message}" if error else None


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
        except InvalidInput:
            raise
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
