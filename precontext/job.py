"""Following background work."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from precontext.schemas.errors import JobFailed, WaitTimeout
from precontext.schemas.results import JobStatus
from precontext.storage import progress
from precontext.storage.database import Database
from precontext.storage.progress import Failure

DEFAULT_TIMEOUT_SECONDS = 600

_FAILURES_SHOWN = 5
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.002, 0.25
_LATENESS = 0.02
"""An end is noticed within this share of the time that was waited."""


@dataclass(frozen=True, slots=True)
class Job:
    """The background work of one write. A write that needs none is done at once."""

    ids: Sequence[int]
    _database: Database = field(repr=False, compare=False)

    @property
    def status(self) -> JobStatus:
        return self._database.read(lambda connection: progress.status_of(connection, self.ids))

    @property
    def error(self) -> str | None:
        """The cause, if the work has failed."""
        failures = self._database.read(lambda db: progress.failures_among(db, self.ids))
        return describe(failures) if failures else None

    def wait(self, timeout: float | None = DEFAULT_TIMEOUT_SECONDS) -> None:
        """Return once what was written can be recalled. Raises JobFailed or WaitTimeout."""
        started = time.monotonic()
        if len(self.ids) > 1:  # Asking for a large batch is slow, and its last job ends late.
            wait_until(Job(self.ids[-1:], self._database)._is_finished, timeout, started)
        wait_until(self._is_finished, timeout, started)
        self._database.await_replica(seconds_left(timeout, started))
        if error := self.error:
            raise JobFailed(error)

    def _is_finished(self) -> bool:
        return not self.ids or self.status in ("done", "failed")


def wait_until(is_finished: Callable[[], bool], timeout: float | None, started: float) -> None:
    while not is_finished():
        waited = time.monotonic() - started
        if timeout is not None and waited >= timeout:
            raise WaitTimeout(
                f"Jobs are still unfinished after {timeout:g} seconds. Nothing is lost: wait "
                "longer, and check with `precontext status` that workers are running."
            )
        time.sleep(min(max(waited * _LATENESS, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))


def seconds_left(timeout: float | None, started: float) -> float:
    return math.inf if timeout is None else started + timeout - time.monotonic()


def describe(failures: Sequence[Failure]) -> str:
    lines = [
        f"Job {failure.job_id} ({failure.kind} {failure.subject!r}) failed: {failure.cause}"
        for failure in failures[:_FAILURES_SHOWN]
    ]
    if len(failures) > _FAILURES_SHOWN:
        lines.append(f"{len(failures) - _FAILURES_SHOWN:,} more jobs failed.")
    return "\n".join(lines)
