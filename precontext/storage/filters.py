"""Metadata filters as SQL. Keys and values only ever travel as parameters."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from precontext.schemas.filters import Among, parse_where
from precontext.schemas.passages import Numbers
from precontext.storage.database import Connection, column, int_array, scalar
from precontext.storage.scopes import Scope

# As it is indexed: under its namespace, so that a look-up meets no other tenant's documents.
_NAMESPACED_METADATA = "jsonb_set('{}', ARRAY[version.namespace], version.metadata)"


def version_matches(where: Mapping[str, Any] | None) -> tuple[str, list[Any]]:
    """A condition on the document version called `version`, and its parameters."""
    clauses, parameters = ["true"], list[Any]()
    for condition in parse_where(where or {}):
        if isinstance(condition, Among):
            clauses.append("NOT " * condition.is_negated + "version.metadata @> ANY(%s::jsonb[])")
            parameters.append(list(map(json.dumps, _forms(condition))))
        else:
            value = "version.dates -> %s" if condition.kind == "date" else "version.metadata -> %s"
            clauses.append(
                f"jsonb_typeof({value}) = 'number' AND {value} {condition.operator} %s::jsonb"
            )
            parameters += [condition.key, condition.key, json.dumps(condition.bound)]
    return " AND ".join(clauses), parameters


def version_among(namespace: str, where: Mapping[str, Any] | None) -> tuple[str, list[Any]]:
    """Like `version_matches`, for finding a namespace's versions by the index that suits best."""
    condition, parameters = version_matches(where)
    equalities = [
        each for each in parse_where(where or {}) if isinstance(each, Among) and not each.is_negated
    ]
    if not equalities:
        return f"version.namespace = %s AND {condition}", [namespace, *parameters]
    indexed = f"{_NAMESPACED_METADATA} @> ANY(%s::jsonb[]) AND " * len(equalities)
    wanted = [[json.dumps({namespace: form}) for form in _forms(each)] for each in equalities]
    return indexed + condition, [*wanted, *parameters]


def admitted_of(
    connection: Connection, scope_id: int, where: Mapping[str, Any], numbers: list[int]
) -> Numbers:
    condition, parameters = _passage_matches(where)
    query = f"""
        SELECT number FROM precontext.passages passage
        WHERE {condition} AND scope_id = %s::bigint AND number = ANY(%s::integer[])
    """
    found = column(connection, query, [*parameters, scope_id, int_array(numbers)])
    return np.array(found, np.int64)


def share_admitted(
    connection: Connection, scope: Scope, where: Mapping[str, Any], sampled: int
) -> float:
    """Estimated from a sample of passages, which is the same for the same scope."""
    condition, parameters = _passage_matches(where)
    query = f"""
        SELECT avg(({condition})::integer)::float FROM unnest(%s::integer[]) start, LATERAL (
            SELECT version_id FROM precontext.passages
            WHERE scope_id = %s::bigint AND number >= start ORDER BY scope_id, number LIMIT 1
        ) passage
    """
    # Steps of the golden ratio fall in with no pattern of the documents' order.
    starts = (int(step * 0.6180339887 % 1 * scope.next_number) for step in range(sampled))
    return scalar(connection, query, [*parameters, int_array(starts), scope.id]) or 0.0


def _forms(condition: Among) -> list[dict[str, Any]]:
    return [{condition.key: form} for value in condition.values for form in (value, [value])]


def _passage_matches(where: Mapping[str, Any]) -> tuple[str, list[Any]]:
    """As a subquery, so that the planner starts from the passages and not from the filter."""
    condition, parameters = version_matches(where)
    source = "precontext.document_versions version WHERE version.id = passage.version_id"
    return f"(SELECT ({condition}) IS TRUE FROM {source})", parameters
