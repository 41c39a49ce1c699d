"""Metadata filters as SQL. Keys and values only ever travel as parameters."""

import json
from collections.abc import Mapping
from typing import Any

from precontext.schemas.filters import Among, parse_where


def version_matches(where: Mapping[str, Any] | None) -> tuple[str, list[Any]]:
    """A condition on the document version called `version`, and its parameters."""
    clauses, parameters = ["true"], list[Any]()
    for condition in parse_where(where or {}):
        if isinstance(condition, Among):
            clauses.append("NOT " * condition.is_negated + "version.metadata @> ANY(%s::jsonb[])")
            forms = (form for value in condition.values for form in (value, [value]))
            parameters.append([json.dumps({condition.key: form}) for form in forms])
        else:
            value = "version.dates -> %s" if condition.kind == "date" else "version.metadata -> %s"
            clauses.append(
                f"jsonb_typeof({value}) = 'number' AND {value} {condition.operator} %s::jsonb"
            )
            parameters += [condition.key, condition.key, json.dumps(condition.bound)]
    return " AND ".join(clauses), parameters
