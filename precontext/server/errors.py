"""How errors reach a remote caller: one JSON shape, and a status for each kind."""

import math
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from precontext.schemas.errors import (
    InvalidInput,
    JobFailed,
    ModelError,
    NotFound,
    NotReady,
    Overloaded,
    PrecontextError,
    Unavailable,
    WaitTimeout,
)
from precontext.schemas.values import clean_text


class Unauthorized(PrecontextError):
    """The request has no key, or one that is unknown or revoked."""


class Forbidden(PrecontextError):
    """The key may only read."""


class TooLarge(PrecontextError):
    """The request's body passes its limit."""


# Any other PrecontextError is about the request's content.
_STATUSES: dict[type, int] = {
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    WaitTimeout: 408,
    JobFailed: 409,
    NotReady: 409,
    TooLarge: 413,
    ModelError: 424,
    Overloaded: 429,
    Unavailable: 503,
    PrecontextError: 422,
}


class Problem(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    type: str
    """The name of the library's exception, such as InvalidInput."""
    message: str
    retryable: bool = False
    refused: dict[int, str] = {}
    """Of a batch of events: why each refused one was refused, by its position."""


class ErrorBody(BaseModel):
    error: Problem


def response_to(error: PrecontextError, refused: Mapping[int, str] | None = None) -> Response:
    status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthorized) else {}
    if error.retry_after_seconds:
        headers["Retry-After"] = str(math.ceil(error.retry_after_seconds))
    problem = _problem(type(error).__name__, str(error))
    problem.retryable = error.retryable
    problem.refused = {position: clean_text(why) for position, why in (refused or {}).items()}
    return _response(status, problem, headers)


def map_errors(app: FastAPI) -> None:
    @app.exception_handler(PrecontextError)
    async def ours(_: Request, error: PrecontextError) -> Response:
        return response_to(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
        return response_to(InvalidInput(f"Invalid request: {'; '.join(problems[:3])}."))

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        kind = HTTPStatus(error.status_code).phrase.replace(" ", "")
        message = f"{error.detail}. /openapi.json lists the routes."
        return _response(error.status_code, _problem(kind, message), error.headers)

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, error: ClientDisconnect) -> Response:
        return response_to(InvalidInput("The request's body was cut short."))


def _problem(kind: str, message: str) -> Problem:
    return Problem(type=kind, message=clean_text(message))


def _response(status: int, problem: Problem, headers: Mapping[str, str] | None) -> Response:
    return Response(ErrorBody(error=problem).model_dump_json(), status, headers, "application/json")
