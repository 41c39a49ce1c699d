"""The tools that an MCP client gets. They only read, and never messages or memory."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from precontext.assembly.read_source import NAME as READ_SOURCE
from precontext.assembly.read_source import Readable
from precontext.assembly.tool_calls import Toolbox
from precontext.client import Precontext
from precontext.datasets.answers import error_result
from precontext.datasets.arguments import tool_definitions
from precontext.schemas.errors import InvalidInput, NotFound, PrecontextError
from precontext.schemas.filters import parse_where
from precontext.schemas.requests import SearchMode
from precontext.schemas.results import Hit
from precontext.schemas.tools import ToolResult
from precontext.schemas.validation import checking
from precontext.schemas.values import Id
from precontext.text import markup

_Tokens = Annotated[int, Field(ge=100, le=8_000)]


class McpTools:
    """With `where`, only those documents can be read, and only the datasets that are named."""

    def __init__(
        self, client: Precontext, where: Mapping[str, Any], datasets: Sequence[str] | None
    ) -> None:
        try:
            parse_where(where)
        except ValueError as error:
            raise InvalidInput(f"Invalid --where: {error}.") from None
        self._client, self._where = client, dict(where)
        self._datasets = list(datasets or []) if datasets or where else None
        readable = Readable((), self._where, "", self._datasets)
        self._toolbox = Toolbox(client._database, client.namespace, client.settings, readable)
        own: list[Any] = [self.search, self.read_source]
        if self._datasets != []:
            own += [self.list_datasets, self.profile, self.chart]
        # An adapter of a function checks the arguments, and calls it.
        self._own: dict[str, tuple[str | None, TypeAdapter[ToolResult]]] = {
            tool.__name__: (inspect.getdoc(tool), TypeAdapter(tool)) for tool in own
        }

    def definitions(self) -> list[dict[str, Any]]:
        """Each has a name, a description and parameters."""
        found = [
            {"name": name, "description": about, "parameters": arguments.json_schema()}
            for name, (about, arguments) in self._own.items()
        ]
        if self._datasets != []:
            for tool in tool_definitions(self._datasets or [], with_series=True):
                if self._datasets is None:  # Clients keep this list, while datasets come and go.
                    tool["function"]["parameters"]["properties"]["dataset"] = {"type": "string"}
                found.append(tool["function"])
        return found

    def call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        try:
            if name not in self._own:
                return self._toolbox.run(name, arguments)
            given = {key: value for key, value in arguments.items() if value is not None}
            with checking(f"arguments of {name}"):
                return self._own[name][1].validate_python(given)
        except PrecontextError as error:
            return error_result(str(error))

    def search(
        self,
        query: str,
        limit: Annotated[int, Field(ge=1, le=50)] = 5,
        where: Annotated[
            dict[str, Any] | None, Field(description='A metadata filter, such as {"dept": "hr"}')
        ] = None,
        mode: SearchMode = "hybrid",
    ) -> ToolResult:
        """Find the passages of the documents that best match a question or keywords."""
        if fixed := sorted(self._where.keys() & (where or {})):
            raise InvalidInput(f"The filter on {', '.join(fixed)} is fixed. Leave it out.")
        hits = self._client.search(query, limit, where=(where or {}) | self._where, mode=mode)
        return ToolResult("\n".join(map(_passage, hits)) or "No passage matches.")

    def read_source(self, document: Id, offset: int = 0) -> ToolResult:
        """Read a page of a document, from an offset that search or an earlier page gave."""
        return self._toolbox.run(READ_SOURCE, {"document": document, "offset": offset})

    def list_datasets(self) -> ToolResult:
        """The tables that can be queried, with their sizes and columns."""
        lines = [
            json.dumps(
                {"dataset": each.id, "rows": each.rows, "columns": each.columns}, ensure_ascii=False
            )
            for each in self._client.list_datasets()
            if self._datasets is None or each.id in self._datasets
        ]
        return ToolResult(markup.escape_lightly("\n".join(lines)) or "There are no datasets.")

    def profile(self, dataset: Id, max_tokens: _Tokens = 1_200) -> ToolResult:
        """A table's size, and each column's kind and statistics. Read it before a query."""
        return self._of_dataset(dataset, lambda: self._client.profile(dataset, max_tokens))

    def chart(
        self,
        dataset: Id,
        max_tokens: _Tokens = 2_000,
        columns: list[str] | None = None,
        start: str | None = None,
        end: str | None = None,
    ) -> ToolResult:
        """The shape of a table's numbers over time, as chosen points that keep its extremes."""
        options: dict[str, Any] = {"columns": columns, "start": start, "end": end}
        return self._of_dataset(
            dataset, lambda: self._client.chart(dataset, max_tokens, **options).text
        )

    def _of_dataset(self, dataset: str, read: Callable[[], str]) -> ToolResult:
        # The library's own message would name datasets that aren't offered.
        if self._datasets is None or dataset in self._datasets:
            with suppress(NotFound):
                return ToolResult(read())
        raise NotFound(f"There is no dataset {dataset!r}. list_datasets shows those that exist.")


def _passage(hit: Hit) -> str:
    """Its first line has the arguments with which read_source goes on."""
    details = {"title": hit.title, "page": hit.page, "metadata": hit.metadata}
    place = {"document": hit.document_id, "offset": hit.start_char}
    label = json.dumps(place | {k: v for k, v in details.items() if v}, ensure_ascii=False)
    body = markup.escape_lightly(f"{label}\n{hit.text}")
    return f"<source>\n{body}\n</source>"
