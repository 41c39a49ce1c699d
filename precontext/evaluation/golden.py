"""Reads a golden set."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, model_validator

from precontext.files import read_file
from precontext.schemas.budget import Budget
from precontext.schemas.errors import InvalidInput
from precontext.schemas.requests import AssembleRequest
from precontext.schemas.validation import checking
from precontext.schemas.values import Id, Text, clean_json
from precontext.text.decoding import read_text

Golden = str | os.PathLike[str] | Iterable[Mapping[str, Any]]

ARGUMENTS = frozenset({"budget", *AssembleRequest.model_fields})
MAX_FILE_BYTES = 20_000_000

_BAD_LINES_SHOWN = 10


def _not_blank(fact: str) -> str:
    if not fact.strip():
        raise ValueError("is empty, and so in every prompt")
    return fact


_Facts = Annotated[
    list[Annotated[Text, AfterValidator(_not_blank)]],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]


class _Expectations(BaseModel):
    id: Id | None = None
    must_contain: _Facts = []
    must_not_contain: _Facts = []

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not (self.must_contain or self.must_not_contain):
            raise ValueError("give a fact in must_contain or must_not_contain")
        return self


@dataclass(frozen=True, slots=True)
class Question:
    line: int
    id: str
    """As given, or else a digest of the arguments, so that lines may move."""
    arguments: dict[str, Any]
    must_contain: list[str]
    must_not_contain: list[str]


def read_golden(golden: Golden) -> list[Question]:
    """A file of JSON lines, or the objects themselves. One error names all the bad lines."""
    lines: Iterable[Any]
    if isinstance(golden, str | os.PathLike):
        name = os.fsdecode(golden)
        lines = read_text(read_file(name, MAX_FILE_BYTES), None).split("\n")
    else:
        name, lines = "The golden set", golden
    questions, problems = [], []
    first_line_of: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        if isinstance(line, str) and not line.strip():
            continue
        try:
            fields = _parse(line)
            question = _question(number, fields)
            if "id" in fields and first_line_of.setdefault(question.id, number) != number:
                raise InvalidInput(f"Line {first_line_of[question.id]} has the same id.")
            questions.append(question)
        except (ValueError, RecursionError) as error:
            problems.append(f"line {number}: {error}")
    if len(problems) > _BAD_LINES_SHOWN:
        problems[_BAD_LINES_SHOWN:] = [f"and {len(problems) - _BAD_LINES_SHOWN} more lines"]
    if problems:
        raise InvalidInput("\n  ".join([f"{name} can't be used:", *problems]))
    if not questions:
        raise InvalidInput(f"{name} has no questions.")
    return questions


def checked_arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """For `assemble`. In JSON, a budget is a number or an object of slots."""
    arguments = dict(given)
    budget = arguments.pop("budget", None)
    with checking("arguments"):
        AssembleRequest.model_validate(arguments)
    if isinstance(budget, Mapping):
        if unknown := budget.keys() - set(Budget.__slots__):
            raise InvalidInput(f"A budget has no {min(unknown)!r}. Use {_names(Budget.__slots__)}.")
        budget = Budget(**budget)
    elif not isinstance(budget, Budget | None):
        Budget(total=budget)
    return arguments | {"budget": budget}


def _parse(line: Any) -> dict[str, Any]:
    try:
        fields = json.loads(line, object_pairs_hook=_once_each) if isinstance(line, str) else line
    except json.JSONDecodeError as error:
        raise InvalidInput(
            f"Not JSON at column {error.colno} ({error.msg}). Write one whole object on each line."
        ) from None
    if not isinstance(fields, Mapping):
        raise InvalidInput('Write an object such as {"query": "…", "must_contain": ["…"]}.')
    return {name: value for name, value in clean_json(fields).items() if value is not None}


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would keep the last of two lists of facts, and never check the first."""
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise InvalidInput(f"{name!r} is given twice.")
        fields[name] = value
    return fields


def _question(line: int, fields: dict[str, Any]) -> Question:
    known = ARGUMENTS.union(_Expectations.model_fields)
    if unknown := fields.keys() - known:
        raise InvalidInput(f"There is no field {min(unknown)!r}. Use {_names(known)}.")
    with checking("question"):
        expected = _Expectations.model_validate(fields)
    arguments = {name: value for name, value in fields.items() if name in ARGUMENTS}
    checked_arguments(arguments)
    digest = hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).hexdigest()[:12]
    facts = expected.must_contain, expected.must_not_contain
    return Question(line, expected.id or digest, arguments, *facts)


def _names(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
