"""Recovers what was lost: the jobs of dead workers, and wake-ups."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from precontext.schemas.errors import Unavailable
from precontext.settings import Settings
from precontext.storage import counters, leases, stalls
from precontext.storage.database import Connection
from precontext.workers import retries
from precontext.workers.runner import Runner, main_lane
from precontext.workers.runtime import Runtime

logger = logging.getLogger(__name__)

_INTERVAL_SECONDS = 0.5
_STALL_SECONDS = 10
_STALL_INTERVAL_SECONDS = 5


def sweep(connection: Connection, settings: Settings, *, takes_back: bool = True) -> bool:
    """Take back the jobs whose lease has run out. Returns whether any job is ready to run."""
    for claim in leases.expired(connection) if takes_back else []:
        logger.warning("Job %d lost its worker.", claim.id)
        retries.take_back(connection, claim, settings)
    counters.fold(connection)
    return leases.has_ready_job(connection, main_lane(settings))


def sweep_until_stopped(runtime: Runtime, runner: Runner, wake: Callable[[], None]) -> None:
    """Every worker sweeps, so no single process has to stay alive."""
    unanswered, out_of_reach_at = 0, time.monotonic()
    while not runner.stopping.wait(_INTERVAL_SECONDS):
        # No lease can be renewed during an outage, so living workers get the time to do that.
        takes_back = time.monotonic() - out_of_reach_at > runtime.settings.lease_seconds / 3
        try:
            is_ready = runtime.database.write(
                partial(sweep, settings=runtime.settings, takes_back=takes_back)
            )
        except Unavailable:
            out_of_reach_at = time.monotonic()
            continue
        unanswered = unanswered + 1 if is_ready and runner.is_idle else 0
        if unanswered == 1:
            wake()
        elif unanswered > 1:
            # Redis is down, or Celery has yet to reconnect. The ledger needs neither.
            threading.Thread(target=runner.drain, daemon=True).start()


def end_stalls_until(runtime: Runtime, stopping: threading.Event) -> None:
    """Apart from the sweep, which may itself be waiting for a stalled writer's locks."""
    watched: set[stalls.Stall] = set()
    while not stopping.wait(_STALL_INTERVAL_SECONDS):
        with suppress(Unavailable):
            watched = runtime.database.look_up(
                partial(stalls.end_lasting, earlier=watched, seconds=_STALL_SECONDS)
            )
