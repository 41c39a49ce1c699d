"""The facade's methods for watching over a namespace's jobs."""

from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter

from precontext.facade.base import ClientBase
from precontext.schemas.results import JobStatus
from precontext.schemas.validation import checking
from precontext.storage import job_records
from precontext.storage.job_records import LAST_ID, JobRecord, Retried

JobId = Annotated[int, Field(ge=1, le=LAST_ID)]
PageSize = Annotated[int, Field(ge=1, le=1_000)]


class _Page(BaseModel):
    status: JobStatus | None
    limit: PageSize
    before: JobId | None


_JOB_ID = TypeAdapter(JobId)


class JobMethods(ClientBase):
    def list_jobs(
        self, status: JobStatus | None = None, limit: PageSize = 100, before: JobId | None = None
    ) -> list[JobRecord]:
        """Newest first. For the next page, pass the last id as `before`."""
        with checking("arguments of list_jobs"):
            page = _Page(status=status, limit=limit, before=before)
        return self._database.read(
            lambda db: job_records.newest(
                db, self.namespace, page.status, page.limit, page.before or LAST_ID
            )
        )

    def get_job(self, id: JobId) -> JobRecord:
        id = _checked(id)
        return self._database.read(lambda db: job_records.get(db, self.namespace, id))

    def retry_job(self, id: JobId) -> JobRecord:
        """Queue a failed job again."""
        id = _checked(id)
        job = self._database.write(lambda db: job_records.retry(db, self.namespace, id))
        self._wake_workers()
        return job

    def retry_failed_jobs(self) -> Retried:
        """Queue all failed jobs again, but for any whose retry would replace newer data."""
        retried = self._database.write(lambda db: job_records.retry_all(db, self.namespace))
        self._wake_workers()
        return retried


def _checked(id: int) -> int:
    with checking("job id"):
        return _JOB_ID.validate_python(id)
