"""Probes for an orchestrator. They need no key, and so tell nothing about the deployment."""

from fastapi import APIRouter, Request

router = APIRouter(tags=["health"])


@router.get("/health", operation_id="health")
async def health() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/ready", operation_id="ready", responses={503: {"description": "It is not."}})
def ready(request: Request) -> dict[str, str]:
    """PostgreSQL answers, and has this release's tables. Requests need nothing else."""
    request.app.state.keyring.read(lambda connection: None)
    return {"status": "ok"}
