"""Recovers what was lost: the jobs of dead workers, and wake-ups."""

import logging
import threading
from collections.abc import Callable

from precontext.schemas.errors import Unavailable
from precontext.settings import Settings
from precontext.storage import counters, leases
from precontext.storage.database import Connection
from precontext.workers import retries
from precontext.workers.runner import Runner, main_lane
from precontext.workers.runtime import Runtime

logger = logging.getLogger(__name__)

_INTERVAL_SECONDS = 0.5
_WORKER_DIED = "The worker died or froze while it ran this job; it may have run out of memory."


def sweep(connection: Connection, settings: Settings) -> bool:
    """Take back the jobs whose lease has run out. Returns whether any job is ready to run."""
    for claim in leases.expired(connection):
        logger.warning("Job %d lost its worker.", claim.id)
        retries.fail(connection, claim, _WORKER_DIED, settings)
    counters.fold(connection)
    return leases.has_ready_job(connection, main_lane(settings))


def sweep_until_stopped(runtime: Runtime, runner: Runner, wake: Callable[[], None]) -> None:
    """Every worker sweeps, so no single process has to stay alive."""
    unanswered = 0
    while not runner.stopping.wait(_INTERVAL_SECONDS):
        try:
            is_ready = runtime.database.write(lambda db: sweep(db, runtime.settings))
        except Unavailable:
            continue
        unanswered = unanswered + 1 if is_ready and runner.is_idle else 0
        if unanswered == 1:
            wake()
        elif unanswered > 1:
            # Redis is down, or Celery has yet to reconnect. The ledger needs neither.
            threading.Thread(target=runner.drain, daemon=True).start()
