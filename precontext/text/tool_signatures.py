"""Tool definitions as models are shown them: TypeScript types. Used only to count their tokens."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

_STRUCTURE = {"type", "description", "properties", "required", "items", "enum", "anyOf", "oneOf"}
_NOT_SHOWN = {"additionalProperties", "$schema"}


def render_tools(tools: Sequence[Mapping[str, Any]]) -> str:
    signatures = "".join(_signature(tool["function"]) for tool in tools)
    namespace = f"namespace functions {{\n\n{signatures}}} // namespace functions"
    return f"# Tools\n\n## functions\n\n{namespace}"


def _signature(function: Mapping[str, Any]) -> str:
    parameters = function.get("parameters")
    takes_any = isinstance(parameters, Mapping) and (
        parameters.get("properties") or parameters.keys() - _STRUCTURE - _NOT_SHOWN
    )
    argument = f"_: {_type(parameters)}" if takes_any else ""
    return f"{_comment(function)}type {function['name']} = ({argument}) => any;\n\n"


def _comment(schema: Any) -> str:
    description = schema.get("description") if isinstance(schema, Mapping) else None
    return "".join(f"// {line}\n" for line in str(description or "").splitlines())


def _type(schema: Any) -> str:
    if not isinstance(schema, Mapping):
        return _json(schema)
    # Whatever has no TypeScript form ($defs, bounds, formats) counts as its JSON, to err high.
    rest = {key: schema[key] for key in schema if key not in _STRUCTURE | _NOT_SHOWN}
    return _shape(schema) + (f" // {_json(rest)}" if rest else "")


def _shape(schema: Mapping[str, Any]) -> str:
    if isinstance(values := schema.get("enum"), list):
        return " | ".join(map(_json, values))
    if isinstance(options := schema.get("anyOf") or schema.get("oneOf"), list):
        return " | ".join(_comment(option) + _type(option) for option in options)
    if isinstance(properties := schema.get("properties"), Mapping):
        required = schema.get("required")
        required = required if isinstance(required, list) else []
        lines = (
            f"{_comment(value)}{name}{'' if name in required else '?'}: {_type(value)},\n"
            for name, value in properties.items()
        )
        return f"{{\n{''.join(lines)}}}"
    if "items" in schema:
        return f"{_comment(schema['items'])}{_type(schema['items'])}[]"
    kind = schema.get("type", "any")
    return " | ".join(map(str, kind)) if isinstance(kind, list) else str(kind)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
