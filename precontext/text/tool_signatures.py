"""Tool definitions as models are shown them: TypeScript types. Used only to count their tokens."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from precontext.schemas.errors import InvalidInput
from precontext.schemas.values import MAX_TEXT_CHARS

_STRUCTURE = {"type", "description", "properties", "required", "items", "enum", "anyOf", "oneOf"}
_NOT_SHOWN = {"additionalProperties", "$schema"}
_RENDERED = _STRUCTURE | _NOT_SHOWN | {"$ref"}
_DEFINITIONS = ("$defs", "definitions")
# Definitions that refer to each other can multiply without end.
_MOST_EXPANSIONS = 2_000
_DEEPEST_TYPE = 100


def render_tools(tools: Sequence[Mapping[str, Any]]) -> str:
    signatures = "".join(_signature(tool["function"]) for tool in tools)
    namespace = f"namespace functions {{\n\n{signatures}}} // namespace functions"
    return f"# Tools\n\n## functions\n\n{namespace}"


def render_response_format(json_schema: Mapping[str, Any]) -> str:
    shown = _as_shown(json_schema.get("schema", {}))
    schema = json.dumps(shown, ensure_ascii=False, separators=(",", ":"))
    return f"# Response Formats\n\n## {json_schema.get('name')}\n\n{_comment(json_schema)}{schema}"


def _as_shown(schema: Any) -> Any:
    """A model isn't shown which properties are required or forbidden."""
    if isinstance(schema, list):
        return list(map(_as_shown, schema))
    if not isinstance(schema, Mapping):
        return schema
    return {
        key: _as_shown(value)
        for key, value in schema.items()
        if key not in ("required", "additionalProperties") or isinstance(value, Mapping)
    }


def _signature(function: Mapping[str, Any]) -> str:
    parameters, argument = function.get("parameters"), ""
    if isinstance(parameters, Mapping) and (
        parameters.get("properties") or parameters.keys() - _STRUCTURE - _NOT_SHOWN
    ):
        argument = f"_: {_comment(parameters)}{_Types(parameters).whole()}"
    return f"{_comment(function)}type {function['name']} = ({argument}) => any;\n\n"


def _comment(schema: Any) -> str:
    description = schema.get("description") if isinstance(schema, Mapping) else None
    return "".join(f"// {line}\n" for line in str(description or "").splitlines() if line.strip())


class _Types:
    """Renders one schema, with each reference replaced by what it refers to."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = {key: root[key] for key in root if key not in _DEFINITIONS}
        self._definitions = {
            f"#/{key}/{name}": definition
            for key in _DEFINITIONS
            if isinstance(root.get(key), Mapping)
            for name, definition in root[key].items()
        }
        self._expanded: list[str] = []
        self._open: set[str] = set()
        self._depth = self._expanded_chars = 0

    def whole(self) -> str:
        rendered = self._type(self._root)
        used = set(self._expanded)
        unused = (each for name, each in self._definitions.items() if name not in used)
        return rendered + "".join(map(_json, unused))

    def _type(self, schema: Any) -> str:
        if not isinstance(schema, Mapping):
            return _json(schema)
        # Whatever has no TypeScript form (bounds, formats, titles) is counted too, to err high.
        rest = [f"{key}: {_json(schema[key])}" for key in schema if key not in _RENDERED]
        self._depth += 1
        if self._depth > _DEEPEST_TYPE or self._expanded_chars > MAX_TEXT_CHARS:
            raise InvalidInput(
                f"With its $refs filled in, a tool's schema passes {_DEEPEST_TYPE} levels or "
                f"{MAX_TEXT_CHARS:,} characters. Simplify it."
            )
        shape = self._shape(schema)
        self._depth -= 1
        return shape + (f" // {', '.join(rest)}" if rest else "")

    def _shape(self, schema: Mapping[str, Any]) -> str:
        if "$ref" in schema:
            return self._referred(str(schema["$ref"]))
        if isinstance(values := schema.get("enum"), list):
            return " | ".join(map(_json, values))
        if isinstance(options := schema.get("anyOf") or schema.get("oneOf"), list):
            return " | ".join(_comment(option) + self._type(option) for option in options)
        if isinstance(properties := schema.get("properties"), Mapping):
            required = schema.get("required")
            required = set(map(str, required if isinstance(required, list) else ()))
            lines = (
                f"{_comment(value)}{name}{'' if name in required else '?'}: {self._type(value)},\n"
                for name, value in properties.items()
            )
            return f"{{\n{''.join(lines)}}}"
        if "items" in schema:
            return f"{_comment(schema['items'])}{self._type(schema['items'])}[]"
        kind = schema.get("type", "any")
        return " | ".join(map(str, kind)) if isinstance(kind, list) else str(kind)

    def _referred(self, reference: str) -> str:
        definition = self._definitions.get(reference)
        is_spent = len(self._expanded) >= _MOST_EXPANSIONS
        if definition is None or reference in self._open or is_spent:
            return reference
        self._expanded.append(reference)
        self._open.add(reference)
        rendered = _comment(definition) + self._type(definition)
        self._open.remove(reference)
        self._expanded_chars += len(rendered)
        return rendered


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
