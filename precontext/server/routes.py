"""Turns each operation into a route."""

import os
from collections.abc import Awaitable, Callable
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

from precontext.client import Precontext
from precontext.schemas.errors import InvalidInput
from precontext.schemas.values import parse_json
from precontext.server.access import reader, writer
from precontext.server.catalogue import OPERATIONS
from precontext.server.operations import Operation

# Calls that sleep have threads of their own, so that they hold up no prompt.
_SLEEPERS = CapacityLimiter(200)
# More threads than this only fight the event loop for the interpreter's lock.
_PROMPTS = CapacityLimiter(2 * (os.cpu_count() or 1))


def _endpoint(operation: Operation) -> Callable[[Request], Awaitable[Response]]:
    client_of = writer if operation.writes else reader
    limiter = _SLEEPERS if operation.is_slow else None
    if operation.name in ("assemble", "search"):
        limiter = _PROMPTS

    def answer(client: Precontext, request: Request, body: bytes) -> bytes:
        result = operation.run(client, _arguments(operation, request, body))
        return to_json(result, inf_nan_mode="null")

    async def endpoint(request: Request) -> Response:
        client, body = await client_of(request), await request.body()
        # All that takes time happens in one visit to a thread.
        content = await to_thread.run_sync(
            answer, client, request, body, abandon_on_cancel=True, limiter=limiter
        )
        return Response(content, operation.status, media_type="application/json")

    return endpoint


def _arguments(operation: Operation, request: Request, body: bytes) -> dict[str, Any]:
    if operation.takes_json:
        if request.scope["query_string"]:
            raise InvalidInput("This route takes its arguments in a JSON body, not in the query.")
        given = parse_json(body or b"{}", "The body")
        if not isinstance(given, dict):
            raise InvalidInput("The body must be a JSON object, with the arguments by name.")
    elif operation.takes_file:
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            raise InvalidInput("Send the file itself as the body, as `curl -T FILE` does.")
        given = {**request.query_params, "data": body}
    elif body.strip() in (b"", b"{}"):
        given = dict(request.query_params)
    else:
        raise InvalidInput(f"{operation.verb} takes no body. Put the arguments in the query.")
    for name, value in request.path_params.items():
        if given.get(name) is not None and str(given[name]) != str(value):
            raise InvalidInput(f"The argument `{name}` differs from the one in the path.")
    return {**given, **request.path_params}


router = APIRouter()
for each in OPERATIONS:
    router.add_api_route(each.route, _endpoint(each), methods=[each.verb], include_in_schema=False)
