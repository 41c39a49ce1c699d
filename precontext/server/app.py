"""The HTTP application."""

from fastapi import FastAPI

from precontext.server import errors, health
from precontext.server.access import Keyring
from precontext.server.gate import Gate
from precontext.settings import Settings, load_settings

ROUTERS = [health.router]


def create_app(settings: Settings | None = None) -> FastAPI:
    """Every path under /v1/ needs a key. Elsewhere, a route asks for one by taking `Reader`."""
    app = FastAPI(
        title="precontext",
        version="1",
        responses=errors.DOCUMENTED,
        # FastAPI's own pages load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        # A redirect could turn a delete with an empty id into a delete of its parent.
        redirect_slashes=False,
    )
    app.state.settings = settings or load_settings()
    app.state.keyring = Keyring(app.state.settings)
    app.add_middleware(Gate, keyring=app.state.keyring)
    errors.map_errors(app)
    for router in ROUTERS:
        app.include_router(router)
    return app
