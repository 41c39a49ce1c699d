"""/metrics, for Prometheus. A key sees its own namespace, and the operator's key sees all."""

import logging
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, FastAPI, Request, Response
from prometheus_client import Metric

from precontext.schemas.errors import Unavailable
from precontext.server.access import Keyring, caller_of
from precontext.settings import Settings
from precontext.storage import counters, reports
from precontext.storage.reports import LANES, Queue
from precontext.telemetry import served
from precontext.telemetry.exporting import exporting_traces
from precontext.telemetry.exposition import as_text, gauge, stored
from precontext.workers.backlogs import backlogs

logger = logging.getLogger(__name__)

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
# Scrapes have threads of their own: they hold up no prompt, and are answered under load.
_SCRAPERS = CapacityLimiter(2)


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    with exporting_traces("precontext-server"):
        yield


router = APIRouter(lifespan=_lifespan)


@router.get("/metrics", include_in_schema=False)
async def metrics(request: Request) -> Response:
    state = request.app.state
    is_operator = _has_key(request, state.settings.metrics_key)
    namespace = None if is_operator else (await caller_of(request)).key.namespace
    text = await to_thread.run_sync(
        lambda: as_text(_collect(state.keyring, state.settings, namespace)), limiter=_SCRAPERS
    )
    return Response(text, media_type=_TEXT_FORMAT)


def _has_key(request: Request, key: str | None) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if not key or scheme.lower() != "bearer":
        return False
    return secrets.compare_digest(given.strip().encode(), key.encode())


def _collect(keyring: Keyring, settings: Settings, namespace: str | None) -> Iterator[Metric]:
    totals, busy = keyring.read(
        lambda db: (counters.totals(db, namespace), reports.queues(db, namespace))
    )
    names = [namespace] if namespace else sorted({row[0] for row in (*totals, *busy)})
    # An empty queue shows as 0, and not as a gap.
    queues = {(name, lane): Queue() for name in names for lane in LANES} | busy
    yield from served.collect(namespace)
    yield from stored(totals)
    yield gauge(
        "jobs",
        "Jobs that are not done.",
        ("namespace", "lane", "status"),
        [
            (*key, status, getattr(queue, status))
            for key, queue in queues.items()
            for status in ("queued", "running", "failed")
        ],
    )
    yield gauge(
        "queue_lag_seconds",
        "How long the oldest ready job has waited.",
        ("namespace", "lane"),
        [(*key, queue.lag_seconds) for key, queue in queues.items()],
    )
    yield from _bus(settings, names)


def _bus(settings: Settings, namespaces: Sequence[str]) -> Iterator[Metric]:
    """Requests need no Redis, so its outage is a figure and not a failed scrape."""
    try:
        found, is_up = backlogs(settings.find_redis(), namespaces), True
    except Unavailable as error:
        logger.debug("%s", error)
        found, is_up = {}, False
    yield gauge("bus_up", "Whether Redis answered.", (), [(is_up,)])
    for field, about in (
        ("events", "Events on the bus that are not yet stored."),
        ("lag_seconds", "The age of the oldest of those events."),
        ("dead_letters", "Events that were refused."),
    ):
        values = [(name, getattr(backlog, field)) for name, backlog in found.items()]
        yield gauge(f"bus_{field}", about, ("namespace",), values)
