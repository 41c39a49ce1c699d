"""How errors reach a remote caller: one JSON shape, and a status for each kind."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from precontext.schemas.errors import (
    JobFailed,
    ModelError,
    NotFound,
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
    TooLarge: 413,
    ModelError: 424,
    Unavailable: 503,
    PrecontextError: 422,
}


class Problem(BaseModel):
    type: str
    """The name of the library's exception, such as InvalidInput."""
    message: str
    retryable: bool = False


class ErrorBody(BaseModel):
    error: Problem


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorBody, "description": "The request is refused."},
    503: {"model": ErrorBody, "description": "PostgreSQL can't be reached."},
}


def response_to(error: PrecontextError) -> Response:
    status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthorized) else None
    return _response(status, type(error).__name__, str(error), error.retryable, headers)


def map_errors(app: FastAPI) -> None:
    @app.exception_handler(PrecontextError)
    async def ours(_: Request, error: PrecontextError) -> Response:
        return response_to(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
        return _response(422, "InvalidInput", f"Invalid request: {'; '.join(problems[:3])}.")

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        kind = HTTPStatus(error.status_code).phrase.replace(" ", "")
        message = f"{error.detail}. /openapi.json lists the routes."
        return _response(error.status_code, kind, message, headers=error.headers)

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, error: ClientDisconnect) -> Response:
        return _response(400, "InvalidInput", "The request's body was cut short.")


def _response(
    status: int, kind: str, message: str, retryable: bool = False, headers: Any = None
) -> Response:
    body = ErrorBody(error=Problem(type=kind, message=clean_text(message), retryable=retryable))
    return Response(body.model_dump_json(), status, headers, "application/json")
