"""The HTTP application."""

import gc
from functools import cache, partial

from fastapi import FastAPI

from precontext.retrieval.hybrid import Query
from precontext.server import errors, events, health, metrics, openapi, routes
from precontext.server.access import Keyring
from precontext.server.gate import Gate
from precontext.server.inspector import routes as inspector
from precontext.server.observing import NO_BUILT_IN_TELEMETRY, Observer
from precontext.settings import Settings, load_settings
from precontext.telemetry.logs import log_without_text
from precontext.text.terms import query_terms
from precontext.text.tokens import tokenizer_named

ROUTERS = [routes.router, events.router, health.router, metrics.router, inspector.router]


def create_app(settings: Settings | None = None) -> FastAPI:
    """Every path under /v1/ needs a key. Elsewhere, a route asks for one by taking `Reader`."""
    app = FastAPI(
        title="precontext",
        version="1",
        # FastAPI's own pages load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        # A redirect could turn a delete with an empty id into a delete of its parent.
        redirect_slashes=False,
        telemetry=NO_BUILT_IN_TELEMETRY,
    )
    app.state.settings = settings or load_settings()
    app.state.keyring = Keyring(app.state.settings)
    app.add_middleware(Gate, keyring=app.state.keyring)
    app.add_middleware(Observer)
    errors.map_errors(app)
    for router in ROUTERS:
        app.include_router(router)
    app.openapi = cache(partial(openapi.describe, app))  # type: ignore[method-assign]
    return app


def warm_app() -> FastAPI:
    """With all loaded that the first request would otherwise wait for."""
    log_without_text()
    settings = load_settings()
    Query("Hello", settings).baseline(settings.embedder)
    tokenizer_named()
    query_terms("Hello 你好")
    app = create_app(settings)
    gc.freeze()  # No request waits while the collector searches all that.
    return app
