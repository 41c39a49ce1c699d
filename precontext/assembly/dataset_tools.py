"""Runs a model's call of a dataset tool."""

from collections.abc import Collection, Mapping
from typing import Any

from precontext.datasets.answers import error_result
from precontext.datasets.arguments import TOOL_ARGUMENTS, AggregateQuery, SeriesQuery
from precontext.schemas.errors import InvalidInput, NotFound, PrecontextError
from precontext.schemas.tools import ToolResult
from precontext.schemas.validation import checking
from precontext.settings import Settings
from precontext.storage.database import Database

TOOL_NAMES = frozenset(TOOL_ARGUMENTS)


def run_tool(
    database: Database,
    namespace: str,
    settings: Settings,
    name: str,
    arguments: Mapping[str, Any],
    allowed_datasets: Collection[str] | None,
) -> ToolResult:
    """A failure comes back in <error>. None allows all the namespace's datasets."""
    from precontext.retrieval.dataset_reads import DatasetReader  # Loads DuckDB.

    try:
        query = _checked(name, dict(arguments), allowed_datasets)
        return DatasetReader(database, namespace, settings, query.dataset).query(query)
    except NotFound as error:
        # Deleted since the prompt was made. The message names datasets that aren't this caller's.
        return error_result(str(error) if allowed_datasets is None else "The dataset is gone.")
    except PrecontextError as error:
        return error_result(str(error))


def _checked(
    name: str, arguments: dict[str, Any], allowed: Collection[str] | None
) -> AggregateQuery | SeriesQuery:
    model = TOOL_ARGUMENTS[name]
    if allowed is not None and len(allowed) == 1:
        arguments.setdefault("dataset", next(iter(allowed)))
    try:
        with checking(f"arguments of {name}"):
            query = model.model_validate(arguments)
    except InvalidInput as error:
        names = ", ".join(model.model_fields).replace("start, end", "from, to")
        raise InvalidInput(f"{error} It takes: {names}.") from None
    if allowed is not None and query.dataset not in allowed:
        raise InvalidInput(
            f"There is no dataset {query.dataset!r}. You can query: {', '.join(allowed) or 'none'}."
        )
    return query
