"""Runs a golden set under one configuration."""

import time
from typing import Any

from precontext.client import Precontext
from precontext.evaluation.facts import has_fact, searchable_text
from precontext.evaluation.golden import ARGUMENTS, Golden, Question, checked_arguments, read_golden
from precontext.evaluation.reports import Outcome, Problem, Report
from precontext.facade.base import _INDEX_SETTINGS
from precontext.schemas.errors import BudgetTooSmall, InvalidInput, NotFound
from precontext.schemas.values import clean_json
from precontext.settings import Settings


def evaluate(golden: Golden, /, **configuration: Any) -> Report:
    """Assemble each question's prompt, and look for its facts. It only reads.

    `configuration` holds a `namespace`, settings, and arguments of `assemble`, which replace the
    lines' own.
    """
    questions = read_golden(golden)
    overrides = {name: value for name, value in configuration.items() if name in ARGUMENTS}
    settings = {name: value for name, value in configuration.items() if name not in ARGUMENTS}
    _check_settings(settings)
    client = Precontext(**settings)
    # The cache is passed by, or a second configuration would be timed on the first one's work.
    requests = [
        checked_arguments({"refresh": True} | each.arguments | overrides) for each in questions
    ]
    for _ in ("load models and dictionaries", "measure"):
        outcomes = [_ask(client, *each) for each in zip(questions, requests, strict=True)]
    secret = {name for name, field in Settings.model_fields.items() if not field.repr}
    shown = {name: "…" if name in secret else value for name, value in configuration.items()}
    return Report(
        configuration=clean_json(shown | {"namespace": client.namespace}), outcomes=outcomes
    )


def _check_settings(settings: dict[str, Any]) -> None:
    if unknown := settings.keys() - Settings.model_fields.keys():
        raise InvalidInput(
            f"{min(unknown)!r} is neither an argument of assemble, such as budget or model, "
            "nor a setting, such as namespace or reranker."
        )
    if fixed := _INDEX_SETTINGS & settings.keys():
        raise InvalidInput(
            f"{min(fixed)} takes effect when documents are added, so it would change nothing here. "
            "Add them to a second namespace with it, and compare the namespaces."
        )


def _ask(client: Precontext, question: Question, arguments: dict[str, Any]) -> Outcome:
    query = arguments.get("query")
    asked: dict[str, Any] = {"line": question.line, "id": question.id, "query": query}
    started = time.perf_counter()
    try:
        context = client.assemble(**arguments)
    except (BudgetTooSmall, InvalidInput, NotFound) as error:  # An outage ends the run instead.
        return Outcome(**asked, problems=[Problem(kind="error", text=str(error))])
    milliseconds = round((time.perf_counter() - started) * 1_000, 2)
    text = searchable_text(context, query)
    missing = [fact for fact in question.must_contain if not has_fact(text, fact)]
    forbidden = [fact for fact in question.must_not_contain if has_fact(text, fact)]
    return Outcome(
        **asked,
        problems=[
            *(Problem(kind="missing", text=fact) for fact in missing),
            *(Problem(kind="forbidden", text=fact) for fact in forbidden),
        ],
        tokens=context.tokens,
        milliseconds=milliseconds,
        is_lagging=bool(context.lag),
    )
