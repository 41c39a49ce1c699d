"""The bus's CloudEvents over HTTP: one, a batch, or one in binary mode."""

import json
from urllib.parse import unquote

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from starlette.datastructures import Headers

from precontext.client import Precontext
from precontext.schemas.errors import InvalidInput
from precontext.schemas.values import parse_json
from precontext.server.access import Writer
from precontext.server.errors import response_to
from precontext.server.jobs import wake_workers_of
from precontext.workers.events import apply_events

PATH = "/v1/events"
MAX_EVENTS = 1_000

router = APIRouter()


class Published(BaseModel):
    accepted: int
    """The events that are stored, now or when they first came."""


@router.post(PATH, include_in_schema=False)
async def publish(request: Request, client: Writer) -> Response:
    """Apply events in order. One with a known `source` and `id`, here or on the bus, is skipped.

    If any is refused, the answer is a 422 that lists them in `error.refused`. The rest are stored.
    """
    return await to_thread.run_sync(_publish, client, request.headers, await request.body())


def _publish(client: Precontext, headers: Headers, body: bytes) -> Response:
    given = parse_json(body, "The body")
    if "ce-specversion" in headers:
        attributes = {name[3:]: unquote(v) for name, v in headers.items() if name[:3] == "ce-"}
        given = attributes | {"data": given}
    events = given if isinstance(given, list) else [given]
    if len(events) > MAX_EVENTS:
        raise InvalidInput(f"A batch has at most {MAX_EVENTS:,} events. Split it.")
    entries = [
        json.dumps(event, ensure_ascii=False).encode(errors="surrogatepass") for event in events
    ]
    refused = apply_events(client._database, client.namespace, entries, client._author.limits)
    wake_workers_of(client)
    if not refused:
        return Response(
            Published(accepted=len(events)).model_dump_json(), 202, None, "application/json"
        )
    first = min(refused)
    message = refused[first]
    if len(events) > 1:
        message = (
            f"{len(refused)} of {len(events)} events were refused, and the others are stored. "
            f"Event {first}: {message}"
        )
    return response_to(InvalidInput(message), refused)
