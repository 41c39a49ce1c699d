"""Following a namespace's jobs."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field

from precontext.client import Precontext
from precontext.facade.jobs import JobId
from precontext.job import Job
from precontext.storage import job_records

# Node's fetch gives up on an answer after 300 seconds.
Timeout = Annotated[float, Field(ge=0, le=240)]

_DEFAULT_TIMEOUT_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Accepted:
    """The write is stored. These jobs finish it; one that needs none has no ids."""

    ids: list[int]

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(list(job.ids))


def wait(client: Precontext, timeout: Timeout = _DEFAULT_TIMEOUT_SECONDS) -> None:
    client.wait(timeout)


def wait_for_jobs(
    client: Precontext, ids: list[JobId], timeout: Timeout = _DEFAULT_TIMEOUT_SECONDS
) -> None:
    """Return once these jobs are done. A failure is a 409 with its cause, a timeout a 408."""
    client._database.read(lambda db: job_records.check_own(db, client.namespace, ids))
    Job(ids, client._database).wait(timeout)


def wake_workers_of(client: Precontext) -> None:
    client._wake_workers()
