"""Probes for an orchestrator. They need no key, and so tell nothing about the deployment."""

from fastapi import APIRouter, Request

from precontext.schemas.errors import Unavailable

router = APIRouter(tags=["health"])


@router.get("/health")
async def health() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/ready")
def ready(request: Request) -> dict[str, str]:
    """PostgreSQL answers, and has this release's tables. Requests need nothing else."""
    try:
        request.app.state.keyring.database.read(lambda connection: None)
    except Unavailable:
        raise Unavailable("The database is not ready. `precontext status` says why.") from None
    return {"status": "ok"}
