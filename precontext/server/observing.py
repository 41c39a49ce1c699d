"""Counts each request and gives it a span. Both name its route, since paths hold users' ids."""

import time
from http import HTTPMethod

from fastapi.telemetry import TelemetryConfig
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from precontext.telemetry import served, tracing

# FastAPI's own spans and logs have the path, the query string and exceptions' messages.
NO_BUILT_IN_TELEMETRY: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False}

_PROBES = ("/health", "/ready", "/metrics")


class Observer:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _PROBES:
            return await self._app(scope, receive, send)
        if not tracing.is_tracing():
            return await self._count(scope, receive, send)
        from opentelemetry.trace import StatusCode

        parent = Headers(scope=scope).get("traceparent")
        with tracing.span("HTTP", {}, parent, "SERVER") as span:
            try:
                return await self._count(scope, receive, send)
            finally:
                span.update_name(_route(scope))
                span.set_attribute("http.request.method", _method(scope))
                span.set_attribute("http.response.status_code", scope["status"])
                if "route" in scope:
                    span.set_attribute("http.route", scope["route"].path_format)
                if scope["status"] >= 500:
                    span.set_status(StatusCode.ERROR)

    async def _count(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def noting_status(message: Message) -> None:
            if message["type"] == "http.response.start":
                scope["status"] = message["status"]
            await send(message)

        scope["status"], started = 500, time.perf_counter()
        try:
            await self._app(scope, receive, noting_status)
        finally:
            namespace = scope["caller"].key.namespace if "caller" in scope else ""
            seconds = time.perf_counter() - started
            served.count_request(namespace, _route(scope), scope["status"], seconds)


def _route(scope: Scope) -> str:
    return f"{_method(scope)} {scope['route'].path_format}" if "route" in scope else "unrouted"


def _method(scope: Scope) -> str:
    return scope["method"] if scope["method"] in HTTPMethod.__members__ else "_OTHER"
