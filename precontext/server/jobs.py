"""Following and retrying a namespace's jobs."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field

from precontext.client import Precontext
from precontext.job import Job
from precontext.schemas.results import JobStatus
from precontext.storage import job_records
from precontext.storage.job_records import LAST_ID, JobRecord
from precontext.workers.waking import wake_workers

# Node's fetch gives up on an answer after 300 seconds.
Timeout = Annotated[float, Field(ge=0, le=240)]
JobId = Annotated[int, Field(ge=1, le=LAST_ID)]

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


def list_jobs(
    client: Precontext,
    status: JobStatus | None = None,
    limit: Annotated[int, Field(ge=1, le=1_000)] = 100,
    before: JobId | None = None,
) -> list[JobRecord]:
    """Newest first. For the next page, pass the last id as `before`."""
    return client._database.read(
        lambda db: job_records.newest(db, client.namespace, status, limit, before or LAST_ID)
    )


def get_job(client: Precontext, id: JobId) -> JobRecord:
    return client._database.read(lambda db: job_records.get(db, client.namespace, id))


def retry_job(client: Precontext, id: JobId) -> JobRecord:
    """Queue a failed job again."""
    job = client._database.write(lambda db: job_records.retry(db, client.namespace, id))
    wake_workers_of(client)
    return job


def wake_workers_of(client: Precontext) -> None:
    if redis_url := client._find_redis():
        wake_workers(redis_url)
