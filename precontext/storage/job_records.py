"""One namespace's jobs, as someone who watches over them sees them. Parts of jobs stay hidden."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from precontext.schemas.errors import InvalidInput, NotFound
from precontext.schemas.results import JobStatus
from precontext.storage.database import Connection, int_array, rows, scalar
from precontext.storage.jobs import Kind
from precontext.storage.progress import public_status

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


@dataclass(frozen=True, slots=True)
class Retried:
    ids: list[int]
    refused: dict[int, str]
    """By id, why a job stays failed."""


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
    retried = _requeue(connection, namespace, id, id)
    job = get(connection, namespace, id)
    if retried.refused:
        raise InvalidInput(retried.refused[id])
    if not retried.ids:
        raise InvalidInput(f"Job {id} is {job.status}. Only a failed job can be retried.")
    return job


def retry_all(connection: Connection, namespace: str) -> Retried:
    return _requeue(connection, namespace, 1, LAST_ID)


def is_overtaken_load(connection: Connection, id: int | None) -> bool:
    """Whether it is a dataset's failed load, and rows were appended after it."""
    query = """
        SELECT true FROM precontext.jobs job
        JOIN precontext.datasets dataset
            ON (dataset.namespace, dataset.id, load_job) = (job.namespace, subject, job.id)
        -- An imported file includes the batches up to `until`.
        JOIN precontext.dataset_batches ON dataset_key = dataset.key
            AND input_id > coalesce((arguments->'until')::bigint, load_input)
        WHERE job.id = %s::bigint AND status = 'failed' LIMIT 1
    """
    return bool(scalar(connection, query, (id,)))


def _requeue(connection: Connection, namespace: str, first_id: int, last_id: int) -> Retried:
    query = """
        SELECT id, kind, subject FROM precontext.jobs
        WHERE namespace = %s AND status = 'failed' AND parent_id IS NULL
            AND id BETWEEN %s::bigint AND %s::bigint
        ORDER BY id FOR UPDATE
    """
    retried = Retried([], {})
    for id, kind, subject in rows(connection, query, (namespace, first_id, last_id)):
        if kind == Kind.LOAD_DATASET and is_overtaken_load(connection, id):
            retried.refused[id] = (
                f"Rows were appended to {subject!r} after job {id}, and a retry would replace "
                "them. If that is what you want, add the dataset again."
            )
        else:
            retried.ids.append(id)
    connection.execute(
        """
        -- A job hands out anew what is left to do, and counts only those parts.
        WITH parts AS (
            DELETE FROM precontext.jobs WHERE parent_id = ANY(%(ids)s::bigint[])
        ), staged AS (
            DELETE FROM precontext.staged_vectors
            WHERE version_id = ANY(%(ids)s::bigint[]) AND embedding IS NULL
        )
        UPDATE precontext.jobs
        SET status = 'queued', failures = 0, error = NULL, run_at = now(), finished_at = NULL
        WHERE id = ANY(%(ids)s::bigint[])
        """,
        {"ids": int_array(retried.ids)},
    )
    return retried


def _record(row: tuple[Any, ...]) -> JobRecord:
    id, kind, subject, status, *rest = row
    return JobRecord(id, kind, subject, public_status(status), *rest)


def _no_such(id: int, namespace: str) -> NotFound:
    return NotFound(f"There is no job {id} in the namespace {namespace!r}.")
