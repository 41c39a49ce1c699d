"""One namespace's jobs, as someone who watches over them sees them. Parts of jobs stay hidden."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from precontext.schemas.errors import InvalidInput, NotFound
from precontext.schemas.results import JobStatus
from precontext.storage.database import Connection, int_array, rows, scalar
from precontext.storage.jobs import Kind, public_status

LAST_ID = 2**63 - 1

_SELECT = """
    SELECT id, kind, subject, status, failures, error, created_at, finished_at
    FROM precontext.jobs WHERE namespace = %(namespace)s AND parent_id IS NULL
"""
# Each of these has an index of its own.
_CONDITIONS: dict[JobStatus, str] = {
    "queued": "status = 'queued'",
    "running": "status IN ('running', 'waiting')",
    "done": "status = 'done'",
    "failed": "status = 'failed'",
}


@dataclass(frozen=True, slots=True)
class JobRecord:
    id: int
    kind: str
    subject: str
    """The id of what it works on."""
    status: JobStatus
    failures: int
    error: str | None
    """The last failure's cause, also while the job waits for its next attempt."""
    created_at: datetime
    finished_at: datetime | None


def get(connection: Connection, namespace: str, id: int) -> JobRecord:
    query = f"{_SELECT} AND id = %(id)s::bigint"
    if not (found := rows(connection, query, {"namespace": namespace, "id": id})):
        raise _no_such(id, namespace)
    return _record(found[0])


def newest(
    connection: Connection,
    namespace: str,
    status: JobStatus | None,
    limit: int,
    before: int = LAST_ID,
) -> list[JobRecord]:
    page = "ORDER BY id DESC LIMIT %(limit)s::integer"
    by_status = [
        f"({_SELECT} AND {condition} AND id < %(before)s::bigint {page})"
        for name, condition in _CONDITIONS.items()
        if status in (None, name)
    ]
    query = f"SELECT * FROM ({' UNION ALL '.join(by_status)}) job {page}"
    parameters = {"namespace": namespace, "limit": limit, "before": before}
    return [_record(row) for row in rows(connection, query, parameters)]


def check_own(connection: Connection, namespace: str, ids: Sequence[int]) -> None:
    """Refuse ids that are another namespace's, or were never given out."""
    query = """
        SELECT id FROM unnest(%s::bigint[]) asked (id) LEFT JOIN precontext.jobs job USING (id)
        WHERE job.namespace <> %s OR id > (SELECT coalesce(max(id), 0) FROM precontext.jobs)
        LIMIT 1
    """
    if (foreign := scalar(connection, query, (int_array(ids), namespace))) is not None:
        raise _no_such(foreign, namespace)


def retry(connection: Connection, namespace: str, id: int) -> JobRecord:
    """Queue a failed job again, with all its attempts before it."""
    requeued = connection.execute(
        """
        UPDATE precontext.jobs
        SET status = 'queued', failures = 0, error = NULL, run_at = now(), finished_at = NULL
        WHERE id = %s::bigint AND namespace = %s AND parent_id IS NULL AND status = 'failed'
        """,
        (id, namespace),
    )
    job = get(connection, namespace, id)
    if not requeued.rowcount:
        raise InvalidInput(f"Job {id} is {job.status}. Only a failed job can be retried.")
    if job.kind == Kind.LOAD_DATASET and _has_later_rows(connection, namespace, job):
        raise InvalidInput(
            f"Rows were appended to {job.subject!r} after job {id}, and a retry would replace "
            "them. If that is what you want, add the dataset again."
        )
    # The job hands out anew what is left to do, and counts only those parts.
    connection.execute("DELETE FROM precontext.jobs WHERE parent_id = %s::bigint", (id,))
    connection.execute(
        "DELETE FROM precontext.staged_vectors WHERE version_id = %s::bigint AND embedding IS NULL",
        (id,),
    )
    return job


def _has_later_rows(connection: Connection, namespace: str, load: JobRecord) -> bool:
    query = """
        SELECT true FROM precontext.datasets dataset
        JOIN precontext.dataset_batches ON dataset_key = dataset.key AND input_id > load_input
        WHERE dataset.namespace = %s AND dataset.id = %s AND load_job = %s::bigint LIMIT 1
    """
    return bool(scalar(connection, query, (namespace, load.subject, load.id)))


def _record(row: tuple[Any, ...]) -> JobRecord:
    id, kind, subject, status, *rest = row
    return JobRecord(id, kind, subject, public_status(status), *rest)


def _no_such(id: int, namespace: str) -> NotFound:
    return NotFound(f"There is no job {id} in the namespace {namespace!r}.")
