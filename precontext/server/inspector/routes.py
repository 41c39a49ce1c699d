"""The page's files, which hold no data and need no key, and its calls, which need one."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePosixPath

from fastapi import APIRouter, Request, Response

from precontext.schemas.requests import AssembleRequest
from precontext.server.access import caller_of
from precontext.server.inspector import prompts, views
from precontext.server.operations import Operation
from precontext.server.prompts import JSON_TYPES
from precontext.server.routes import _endpoint

PREFIX = "/v1/inspector/"
OPERATIONS = [
    Operation(
        "prompt", prompts.explain, method="assemble", checked_by=AssembleRequest, types=JSON_TYPES
    ),
    Operation("contents", views.contents, "GET"),
    Operation("conversation", views.conversation, "GET"),
    Operation("curves", views.curves, "GET"),
    Operation("backlog", views.backlog, "GET"),
]

# With trusted types and no policy to make them, the browser refuses to parse any string as HTML.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

# These serve one page and change with it, so they are not in the OpenAPI document.
router = APIRouter(include_in_schema=False)


@router.get(PREFIX + "key")
async def describe_key(request: Request) -> dict[str, str | bool]:
    key = (await caller_of(request)).key
    return {"namespace": key.namespace, "read_only": key.read_only}


def _serving(content: bytes, media_type: str) -> Callable[[], Response]:
    return lambda: Response(content, headers=_HEADERS, media_type=media_type)


for each in OPERATIONS:
    router.add_api_route(PREFIX + each.name, _endpoint(each), methods=[each.verb])
for file in (files(__package__) / "static").iterdir():
    if media_type := _MEDIA_TYPES.get(PurePosixPath(file.name).suffix):
        path = "/" if file.name == "index.html" else f"/inspector/{file.name}"
        router.add_api_route(path, _serving(file.read_bytes(), media_type))
