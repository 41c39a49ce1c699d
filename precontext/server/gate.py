"""What every request passes before it is routed: its key, rate, size and path."""

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from precontext.schemas.errors import PrecontextError
from precontext.server.access import Keyring
from precontext.server.errors import TooLarge, response_to
from precontext.server.paths import for_routing

KEYED_PREFIX = "/v1/"

MAX_READER_BYTES = 20_000_000
MAX_WRITER_BYTES = 150_000_000
_MAX_ANONYMOUS_BYTES = 65_536


class Gate:
    """Refuses a request under /v1/ that has no valid key, before any of its body is read."""

    def __init__(self, app: ASGIApp, keyring: Keyring) -> None:
        self._app, self._keyring = app, keyring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if b"%" in (raw_path := scope.get("raw_path") or b""):
            scope["path"] = for_routing(raw_path)
        request, limit = HTTPConnection(scope), _MAX_ANONYMOUS_BYTES
        try:
            if scope["path"].removeprefix(scope.get("root_path", "")).startswith(KEYED_PREFIX):
                caller = await self._keyring.identify(request)
                caller.rate.take()
                limit = MAX_READER_BYTES if caller.key.read_only else MAX_WRITER_BYTES
            _check_size(int(request.headers.get("content-length", 0)), limit)
        except PrecontextError as error:
            return await response_to(error)(scope, receive, send)
        return await self._app(scope, _limited(receive, limit), send)


def _limited(receive: Receive, limit: int) -> Receive:
    """A chunked body states no length, so it is counted as it arrives."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        _check_size(received, limit)
        return message

    return counting


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"The body passes the limit of {limit:,} bytes. Send it in parts.")
