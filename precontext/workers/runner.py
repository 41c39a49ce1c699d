"""Claims jobs, keeps their leases while they run, and commits them."""

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from precontext.inference.language.metering import metering
from precontext.schemas.errors import OutcomeUnknown, PrecontextError, Unavailable
from precontext.settings import Settings
from precontext.storage import leases, model_results
from precontext.storage.database import Connection
from precontext.storage.jobs import Kind, Priority
from precontext.storage.lanes import Lane
from precontext.storage.leases import Claim, LeaseLost
from precontext.storage.turns import Turns
from precontext.workers import retries
from precontext.workers.runtime import Commit, Handler, Runtime

logger = logging.getLogger(__name__)

_OUTAGE_POLL_SECONDS = 0.25


def main_lane(settings: Settings) -> Lane:
    """What the runner that Celery wakes takes on. It never waits for a language model."""
    return Lane.WITHOUT_MODEL if settings.llm_model else Lane.ALL


class Runner:
    """Runs one batch at a time, whichever thread asks."""

    def __init__(
        self,
        runtime: Runtime,
        handlers: Mapping[Kind, Handler],
        wake_another: Callable[[], None],
        lane: Lane = Lane.ALL,
    ) -> None:
        self.stopping = threading.Event()
        self._runtime = runtime
        self._database = runtime.database
        self._settings = runtime.settings
        self._handlers = handlers
        self._wake_another = wake_another
        self._lane = lane
        self._draining = threading.Lock()
        self._turns = Turns()
        self._running: tuple[list[Claim], float] | None = None

    @property
    def is_idle(self) -> bool:
        return not self._draining.locked()

    @property
    def is_on_background_work(self) -> bool:
        running = self._running
        return running is not None and not running[0][0].is_chat

    def drain(self, is_needed: Callable[[], bool] = lambda: True) -> None:
        """Run jobs until none is ready."""
        with self._draining:
            try:
                while is_needed() and not self.stopping.is_set():
                    if not (claims := self._database.write(self._claim)):
                        return
                    if claims[0].priority >= Priority.BULK:
                        self._wake_another()
                    self._run(claims)
            except Unavailable as error:
                logger.warning("%s", error)

    def hand_back(self, deadline: float) -> None:
        """Once stopping: what isn't done by then goes to another worker, and isn't blamed."""
        while not self.is_idle and time.monotonic() < deadline:
            time.sleep(0.02)
        if running := self._running:
            with suppress(Unavailable):
                self._database.write(
                    lambda db: leases.release(db, leases.lock_held(db, running[0]))
                )

    def keep_leases(self) -> None:
        """Renew the running batch's lease, until the process ends. For a thread of its own."""
        lease_seconds = self._settings.lease_seconds
        while True:
            time.sleep(min(lease_seconds, self._settings.job_deadline_seconds) / 4)
            if running := self._running:
                with suppress(Unavailable):
                    self._keep(*running)

    def _keep(self, claims: list[Claim], deadline: float) -> None:
        if time.monotonic() < deadline:
            seconds = self._settings.lease_seconds
            self._database.write(lambda connection: leases.renew(connection, claims, seconds))
            return
        cause = (
            f"The job passed its deadline of {self._settings.job_deadline_seconds:g} seconds. "
            "Raise PRECONTEXT_JOB_DEADLINE_SECONDS, or split the input."
        )
        logger.error("Job %d: %s This worker exits.", claims[0].id, cause)

        def record(connection: Connection) -> None:
            held = leases.lock_held(connection, claims)
            if held and len(claims) == 1:
                retries.fail(connection, held[0], cause, self._settings)
            leases.release(connection, held)

        try:
            self._database.write(record)
        finally:
            # Nothing else stops a thread that hangs in native code. The supervisor starts another.
            os._exit(1)

    def _claim(self, connection: Connection) -> list[Claim]:
        return leases.claim(connection, self._turns, self._settings.lease_seconds, self._lane)

    def _run(self, claims: list[Claim]) -> None:
        self._running = (claims, time.monotonic() + self._settings.job_deadline_seconds)
        try:
            commit = self._work_on(claims)

            def finish(connection: Connection) -> None:
                leases.finish(connection, claims)
                commit(connection)

            self._database.write(finish)
        except Exception as error:  # Whatever went wrong is recorded as the job's cause.
            self._give_up(claims, error)
        finally:
            self._running = None

    def _work_on(self, claims: list[Claim]) -> Commit:
        """Calls to a provider are recorded even if the job fails, since they are paid for."""
        namespace = claims[0].author.namespace
        with metering() as spent:
            try:
                return self._handlers[claims[0].kind](self._runtime, claims)
            finally:
                if spent:
                    self._database.write(lambda db: model_results.add_usage(db, namespace, spent))

    def _give_up(self, claims: list[Claim], error: Exception) -> None:
        # A batch's jobs will run one by one, which shows whose fault it is.
        is_to_blame = len(claims) == 1 and not isinstance(error, LeaseLost | OutcomeUnknown)

        def record(connection: Connection) -> None:
            if is_to_blame:
                retries.fail_with(connection, claims[0], error, self._settings)
            else:
                retries.interrupt(connection, claims, error, self._settings)

        if is_to_blame:
            is_expected = isinstance(error, PrecontextError)
            logger.warning(
                "Job %d failed: %s", claims[0].id, type(error).__name__, exc_info=not is_expected
            )
        # Left to its lease, the job would start late, and look as if it had killed its worker.
        while True:
            try:
                return self._database.write(record)
            except Unavailable:
                is_to_blame = is_to_blame and not isinstance(error, Unavailable)
                if self.stopping.wait(_OUTAGE_POLL_SECONDS):
                    raise
