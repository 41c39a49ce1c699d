"""How jobs stand, for those who wait for them or report a lag."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from precontext.schemas.results import JobStatus
from precontext.storage import counters
from precontext.storage.database import Connection, column, rows, scalar
from precontext.storage.jobs import Author, Kind


@dataclass(frozen=True, slots=True)
class Failure:
    job_id: int
    kind: str
    subject: str
    cause: str


@dataclass(frozen=True, slots=True)
class Horizon:
    """The jobs that were accepted by some moment."""

    last_job_id: int
    time: datetime
    has_bus: bool = True
    """Without Redis, erasures can't finish, and nobody should wait for them."""


def public_status(status: str | None) -> JobStatus:
    """A job that waits for its children is running, and one no longer on record is done."""
    names: dict[str | None, JobStatus] = {"queued": "queued", "failed": "failed"}
    return names.get(status, "running" if status in ("running", "waiting") else "done")


def status_of(connection: Connection, job_ids: Sequence[int]) -> JobStatus:
    """How the jobs stand together. They have failed only once none is unfinished."""
    found = column(
        connection,
        "SELECT DISTINCT status FROM precontext.jobs WHERE id = ANY(%s::bigint[])",
        (list(job_ids),),
    )
    statuses = set(map(public_status, found))
    if statuses == {"queued"}:
        return "queued"
    if statuses & {"queued", "running"}:
        return "running"
    return "failed" if "failed" in statuses else "done"


def failures_among(connection: Connection, job_ids: Sequence[int]) -> list[Failure]:
    return _failures(connection, "id = ANY(%s::bigint[])", (list(job_ids),))


def horizon(connection: Connection) -> Horizon:
    query = "SELECT coalesce(max(id), 0), now() FROM precontext.jobs"
    return Horizon(*rows(connection, query)[0])


def count_unfinished(connection: Connection, namespace: str, until: Horizon, at_most: int) -> int:
    """The jobs within the horizon, and those that follow from them."""
    count: int = scalar(
        connection,
        """
        SELECT count(*) FROM (
            SELECT FROM precontext.jobs
            WHERE namespace = %s AND coalesce(origin_id, id) <= %s::bigint
                AND status IN ('queued', 'running', 'waiting')
                AND (%s OR kind <> 'erase_copies' OR status <> 'waiting')
            LIMIT %s::bigint
        ) unfinished
        """,
        (namespace, until.last_job_id, until.has_bus, at_most),
    )
    return count


def failures_within(connection: Connection, author: Author, until: Horizon) -> list[Failure]:
    """The failed jobs that this client added, or that were unfinished at the horizon."""
    return _failures(
        connection,
        """
        namespace = %s AND coalesce(origin_id, id) <= %s::bigint AND parent_id IS NULL
            AND (client = %s OR finished_at >= %s)
        """,
        (author.namespace, until.last_job_id, author.client, until.time),
    )


def count_unindexed_documents(connection: Connection, namespace: str, at_most: int) -> int:
    count: int = scalar(
        connection,
        """
        SELECT count(*) FROM (
            SELECT FROM precontext.jobs
            WHERE namespace = %s AND status IN ('queued', 'running', 'waiting') AND kind = %s
            LIMIT %s::bigint
        ) unfinished
        """,
        (namespace, Kind.INDEX_DOCUMENT.value, at_most),
    )
    return count


def count_by_status(connection: Connection) -> dict[str, int]:
    """Over all namespaces. It reads no job that is done: those are counted as they finish."""
    counts = {"queued": 0, "running": 0, "done": counters.count_jobs_done(connection), "failed": 0}
    query = """
        SELECT status, count(*) FROM precontext.jobs
        WHERE status IN ('queued', 'running', 'waiting') OR status = 'failed' GROUP BY 1
    """
    for status, count in rows(connection, query):
        counts[public_status(status)] += count
    return counts


def _failures(connection: Connection, condition: str, parameters: tuple[Any, ...]) -> list[Failure]:
    query = f"""
        SELECT id, kind, subject, error FROM precontext.jobs
        WHERE status = 'failed' AND {condition} ORDER BY id
    """
    return [Failure(*row) for row in rows(connection, query, parameters)]
