"""How the job ledger stands, and how it did in a period."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from precontext.schemas.usage import Percentiles
from precontext.storage.counters import within
from precontext.storage.database import Connection, rows

Lane = Literal["chat", "background"]
LANES: tuple[Lane, ...] = ("chat", "background")


@dataclass(frozen=True, slots=True)
class Queue:
    queued: int = 0
    running: int = 0
    failed: int = 0
    lag_seconds: float = 0
    """How long the oldest job that is ready to run has waited for a worker."""


@dataclass(frozen=True, slots=True)
class JobTimes:
    done: int
    seconds: Percentiles
    """From a job's acceptance until it was done."""


def queues(connection: Connection, namespace: str | None) -> dict[tuple[str, Lane], Queue]:
    """By namespace and lane. It reads no job that is done, however many there are."""
    found = rows(
        connection,
        f"""
        SELECT namespace, CASE priority WHEN 0 THEN 'chat' ELSE 'background' END,
               count(*) FILTER (WHERE status = 'queued'),
               count(*) FILTER (WHERE status = 'running'),
               count(*) FILTER (WHERE status = 'failed'),
               greatest(
                   extract(epoch FROM now() - min(run_at) FILTER (WHERE status = 'queued')), 0
               )::float8
        FROM (
            SELECT namespace, priority, status, run_at FROM precontext.jobs
            WHERE status IN ('queued', 'running', 'waiting')
            UNION ALL
            SELECT namespace, priority, status, run_at FROM precontext.jobs
            WHERE status = 'failed' AND parent_id IS NULL
        ) job WHERE {within(namespace)} GROUP BY 1, 2
        """,
        {"namespace": namespace},
    )
    return {(name, lane): Queue(*figures) for name, lane, *figures in found}


def job_times(
    connection: Connection, namespace: str, since: datetime | None
) -> dict[str, JobTimes]:
    """By kind."""
    query = """
        SELECT kind, count(*), percentile_cont(ARRAY[0.5, 0.95, 0.99])
            WITHIN GROUP (ORDER BY extract(epoch FROM finished_at - created_at)::float8)
        FROM precontext.jobs
        WHERE namespace = %s AND status = 'done' AND parent_id IS NULL
            AND finished_at >= coalesce(%s::timestamptz, '-infinity')
        GROUP BY 1 ORDER BY 1
    """
    found = rows(connection, query, (namespace, since))
    return {kind: JobTimes(done, Percentiles(*seconds)) for kind, done, seconds in found}
