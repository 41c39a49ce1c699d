"""Options that several commands share."""

import dataclasses
import json
from typing import Annotated, Any

import typer

from precontext.schemas.errors import InvalidInput

Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="By default PRECONTEXT_NAMESPACE.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Where = Annotated[
    list[str] | None,
    typer.Option(help="A metadata filter, as KEY=VALUE or a JSON object. May be repeated."),
]
Conversation = Annotated[str | None, typer.Option(help="A conversation's id.")]
User = Annotated[str | None, typer.Option(help="A user's id.")]


def parse_fields(given: list[str] | None) -> dict[str, Any]:
    """Merge KEY=VALUE pairs and JSON objects. A value is JSON if it parses, and else a string."""
    fields: dict[str, Any] = {}
    for each in given or []:
        key, has_value, value = each.partition("=")
        if isinstance(whole := _json_or_text(each), dict):
            fields |= whole
        elif key and has_value:
            fields[key] = _json_or_text(value)
        else:
            raise InvalidInput(f"{each!r} should be KEY=VALUE, such as dept=hr, or a JSON object.")
    return fields


def print_json(value: Any) -> None:
    def plain(item: Any) -> Any:
        if dataclasses.is_dataclass(item):
            return {
                field.name: getattr(item, field.name)
                for field in dataclasses.fields(item)
                if field.repr
            }
        return item.isoformat()

    print(json.dumps(value, default=plain, ensure_ascii=False, indent=2))


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        return text
