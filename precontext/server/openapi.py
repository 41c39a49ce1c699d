"""The OpenAPI document, from the operations' own types."""

import inspect
from typing import Any, Literal

from fastapi import FastAPI
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from starlette.routing import compile_path

from precontext.schemas.events import TYPE_PREFIX, Event
from precontext.server import events
from precontext.server.catalogue import OPERATIONS
from precontext.server.errors import ErrorBody
from precontext.server.operations import Operation
from precontext.storage.writes import WRITES

Schema = dict[str, Any]
_Mode = Literal["validation", "serialization"]
_IN: _Mode = "validation"
_OUT: _Mode = "serialization"


class _Generator(GenerateJsonSchema):
    def field_is_required(self, field: Any, total: bool) -> bool:
        """An answer has all its fields, also those with defaults."""
        return self.mode == _OUT or super().field_is_required(field, total)

    def bytes_schema(self, schema: Any) -> Schema:
        return {"type": "string", "contentEncoding": "base64"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def describe(app: FastAPI) -> Schema:
    """FastAPI's document of its ordinary routes, with the operations and the events added."""
    document = FastAPI.openapi(app)
    types: list[tuple[str, _Mode, TypeAdapter[Any]]] = [
        *((each.name, _IN, each.arguments) for each in OPERATIONS),
        *((each.name, _OUT, TypeAdapter(each.result)) for each in OPERATIONS),
        *((TYPE_PREFIX + name, _IN, TypeAdapter(write.model)) for name, write in WRITES.items()),
        ("publish", _OUT, TypeAdapter(events.Published)),
        ("error", _OUT, TypeAdapter(ErrorBody)),
    ]
    schemas, shared = TypeAdapter.json_schemas(
        types, ref_template="#/components/schemas/{model}", schema_generator=_Generator
    )
    definitions = shared["$defs"]

    def add(path: str, verb: str, name: str, status: int, details: Schema) -> None:
        responses = {
            str(status): _json(schemas[name, _OUT]) | {"description": "The result."},
            "4XX": _json(schemas["error", _OUT]) | {"description": "The request is refused."},
            "503": _json(schemas["error", _OUT]) | {"description": "PostgreSQL is down."},
        }
        common = {"operationId": name, "security": [{"key": []}], "responses": responses}
        document["paths"].setdefault(path, {})[verb.lower()] = common | details

    for each in OPERATIONS:
        arguments = definitions.pop(schemas[each.name, _IN]["$ref"].rpartition("/")[2])
        path = compile_path(each.route)[1]
        add(path, each.verb, each.name, each.status, _inputs(each, arguments))

    definitions["Event"] = {
        "oneOf": [_event(name, schemas[TYPE_PREFIX + name, _IN]) for name in WRITES]
    }
    event = {"$ref": "#/components/schemas/Event"}
    batch = {"type": "array", "items": event, "maxItems": events.MAX_EVENTS}
    body = _json({"anyOf": [event, batch]}) | {"required": True}
    details = {"description": inspect.getdoc(events.publish), "requestBody": body}
    add(events.PATH, "POST", "publish", 202, details)

    components = document.setdefault("components", {})
    components["schemas"] = dict(sorted((components.get("schemas", {}) | definitions).items()))
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return document


def _inputs(operation: Operation, arguments: Schema) -> Schema:
    """Each argument is in the path, the query or the body."""
    properties, required = dict(arguments["properties"]), arguments.get("required", [])
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": properties.pop(name)}
        for name in compile_path(operation.route)[2]
    ]
    details: Schema = {"description": operation.description, "parameters": parameters}
    if operation.takes_json:
        required = [name for name in required if name in properties]
        body = {"type": "object", "properties": properties, "additionalProperties": False}
        if properties:
            body |= {"required": required} if required else {}
            details["requestBody"] = _json(body) | {"required": bool(required)}
        return details
    if operation.takes_file:
        del properties["data"]
        file = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        details["requestBody"] = {"content": file, "required": True}
    for name, schema in properties.items():
        value = _json(schema["contentSchema"]) if "contentSchema" in schema else {"schema": schema}
        parameters.append({"name": name, "in": "query", "required": name in required} | value)
    return details


def _event(name: str, data: Schema) -> Schema:
    envelope = Event.model_json_schema(schema_generator=_Generator)
    envelope["properties"] |= {"type": {"const": TYPE_PREFIX + name}, "data": data}
    return envelope | {"title": TYPE_PREFIX + name}


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}
