"""Runs a model's tool calls, within the scope of the request that offered the tools."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter

from precontext.assembly import dataset_tools, read_source
from precontext.datasets.answers import error_result
from precontext.schemas.anthropic_format import as_tool_call
from precontext.schemas.errors import InvalidInput, NotFound
from precontext.schemas.messages import ToolCall
from precontext.schemas.tools import ToolResult
from precontext.schemas.validation import checking
from precontext.schemas.values import clean_json
from precontext.settings import Settings
from precontext.storage.database import Database
from precontext.telemetry.tracing import traced

_MAX_ARGUMENT_CHARS = 100_000
_NAMES = {read_source.NAME, *dataset_tools.TOOL_NAMES}


def _in_one_form(call: Any) -> Any:
    call = clean_json(call)
    is_block = isinstance(call, dict) and call.keys() >= {"id", "name", "input"}
    return as_tool_call(call) if is_block else call


_CALL: TypeAdapter[ToolCall] = TypeAdapter(Annotated[ToolCall, BeforeValidator(_in_one_form)])


@dataclass(frozen=True, slots=True)
class Toolbox:
    database: Database
    namespace: str
    settings: Settings
    readable: read_source.Readable

    @traced("answer_tool_call")
    def answer(self, tool_call: Any) -> ToolResult:
        """One of a reply's `tool_calls` or `tool_use` blocks, as a dict or the SDK's object."""
        with checking("tool call"):
            call = _CALL.validate_python(tool_call)
        return replace(self.run(call.function.name, call.function.arguments), tool_call_id=call.id)

    def run(self, name: str, arguments: Mapping[str, Any] | str) -> ToolResult:
        """A model's mistake comes back as text, worded so that it can correct itself."""
        try:
            return self._dispatch(name, _parsed(arguments))
        except (InvalidInput, NotFound) as error:
            return error_result(str(error))

    def _dispatch(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        if name == read_source.NAME:
            return self.database.read_replica(
                lambda db: read_source.read_source(db, self.namespace, arguments, self.readable)
            )
        if name in dataset_tools.TOOL_NAMES:
            allowed = self.readable.datasets
            return dataset_tools.run_tool(
                self.database, self.namespace, self.settings, name, arguments, allowed
            )
        raise NotFound(f"There is no tool {name!r}. Use {', '.join(sorted(_NAMES))}.")


def _parsed(arguments: Mapping[str, Any] | str) -> Mapping[str, Any]:
    if isinstance(arguments, str) and len(arguments) > _MAX_ARGUMENT_CHARS:
        raise InvalidInput(f"The arguments pass {_MAX_ARGUMENT_CHARS:,} characters.")
    try:
        parsed = clean_json(
            json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        )
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The arguments are not valid JSON: {error}.") from None
    if not isinstance(parsed, dict):
        raise InvalidInput("The arguments must be a JSON object.")
    return parsed
