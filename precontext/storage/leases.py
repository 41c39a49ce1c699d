"""The job ledger as workers see it: claims under a lease, fenced commits, retries."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

from precontext.storage import jobs
from precontext.storage.database import Connection, column, rows, scalar
from precontext.storage.jobs import BATCH_SIZE, Author, Kind, NewJob, Priority
from precontext.storage.lanes import Lane
from precontext.storage.turns import Turns

_MOST_IN_A_BATCH = 64

_NAMELESS_ONCE_DONE = [
    kind.value for kind in (*jobs.CONVERSATION_KINDS, *jobs.DOCUMENT_KINDS, *jobs.DATASET_KINDS)
]

# Matches the jobs that are still in the hands of the attempts given.
_HELD = """
    status = 'running'
    AND (id, attempt) IN (SELECT * FROM unnest(%(ids)s::bigint[], %(attempts)s::integer[]))
    AND id = ANY(%(ids)s::bigint[])
"""

_CLAIM_COLUMNS = """
    id, attempt, failures, kind, subject, arguments, priority, parent_id,
    namespace, client, coalesce(origin_id, id), traceparent
"""


class LeaseLost(Exception):
    """Another attempt has taken the job over, so this one must not commit."""


@dataclass(frozen=True, slots=True)
class Claim:
    id: int
    attempt: int
    failures: int
    kind: Kind
    subject: str
    arguments: dict[str, Any]
    priority: Priority
    parent_id: int | None
    author: Author
    """Adds the jobs that follow from this one."""

    @property
    def is_chat(self) -> bool:
        return self.priority == Priority.CHAT


def claim(
    connection: Connection, turns: Turns, lease_seconds: float, lane: Lane = Lane.ALL
) -> list[Claim]:
    """Take a batch of like jobs, and note in `turns` whose they are.

    The commit must wait for the disk. A claim that a crash forgot would be made again under the
    same attempt, and the first holder could then finish a job that later writes have joined.
    """
    first = _next_job(connection, turns, lane)
    if first is None:
        turns.rest()
        return []
    first_id, namespace, kind, priority, size, attempt = first
    turns.note(namespace, Priority(priority))
    ids = [first_id]
    # A job that was tried before runs alone, so that one bad job can't keep failing its batch.
    if attempt == 0 and size < BATCH_SIZE and lane is not Lane.MODEL:
        others = rows(
            connection,
            """
            SELECT id, size FROM (
                SELECT id, size, kind, attempt FROM precontext.jobs
                WHERE status = 'queued' AND (priority > 0) = %s AND namespace = %s
                    AND priority = %s::smallint AND id > %s::bigint
                ORDER BY id LIMIT %s::integer FOR UPDATE SKIP LOCKED
            ) following WHERE kind = %s AND attempt = 0
            """,
            (priority > Priority.CHAT, namespace, priority, first_id, _MOST_IN_A_BATCH - 1, kind),
        )
        totals = accumulate(other_size for _, other_size in others)
        ids += [
            job[0] for job, total in zip(others, totals, strict=True) if size + total <= BATCH_SIZE
        ]
    claimed = rows(
        connection,
        f"""
        UPDATE precontext.jobs
        SET status = 'running', attempt = attempt + 1,
            lease_until = now() + make_interval(secs => %s)
        WHERE id = ANY(%s::bigint[])
        RETURNING {_CLAIM_COLUMNS}
        """,
        (float(lease_seconds), ids),
    )
    return [_claim(row) for row in sorted(claimed)]


def renew(connection: Connection, claims: Sequence[Claim], lease_seconds: float) -> None:
    connection.execute(
        """
        UPDATE precontext.jobs SET lease_until = now() + make_interval(secs => %s)
        WHERE id = ANY(%s::bigint[])
        """,
        (float(lease_seconds), [job.id for job in lock_held(connection, claims)]),
    )


def lock_held(connection: Connection, claims: Sequence[Claim]) -> list[Claim]:
    """Those of the claims that still hold, and aren't being committed."""
    query = f"SELECT id FROM precontext.jobs WHERE {_HELD} FOR UPDATE SKIP LOCKED"
    held = column(connection, query, _holding(claims))
    return [job for job in claims if job.id in held]


def finish(connection: Connection, claims: Sequence[Claim]) -> None:
    """Call first in the transaction that stores the jobs' results. It is the fence."""
    parents = column(
        connection,
        f"""
        UPDATE precontext.jobs SET status = 'done', error = NULL, finished_at = now(),
            -- An id may name a person, and must not outlive their erasure.
            subject = CASE WHEN kind = ANY(%(nameless)s::text[]) THEN '' ELSE subject END
        WHERE {_HELD} RETURNING parent_id
        """,
        _holding(claims) | {"nameless": _NAMELESS_ONCE_DONE},
    )
    if len(parents) < len(claims):
        raise LeaseLost
    for parent_id in filter(None, parents):
        connection.execute(
            """
            UPDATE precontext.jobs
            SET unfinished_children = unfinished_children - 1,
                status = CASE unfinished_children WHEN 1 THEN 'queued' ELSE status END
            WHERE id = %s::bigint AND status = 'waiting'
            """,
            (parent_id,),
        )


def resume_after(connection: Connection, parent: Claim, children: Sequence[NewJob]) -> None:
    """After `finish`: have the job run again once all these new children are done."""
    jobs.add(connection, parent.author, children, parent.id)
    connection.execute(
        """
        UPDATE precontext.jobs
        SET status = 'waiting', unfinished_children = %s::integer, finished_at = NULL,
            subject = %s, failures = 0  -- Each step has all its attempts.
        WHERE id = %s::bigint
        """,
        (len(children), parent.subject, parent.id),
    )


def postpone(
    connection: Connection, job_id: int, subject: str, seconds: float, cause: str | None = None
) -> None:
    """After `finish`: have the job run again, so that whoever waits for it goes on waiting."""
    connection.execute(
        """
        UPDATE precontext.jobs
        SET status = 'queued', subject = %s, finished_at = NULL, error = %s,
            run_at = now() + make_interval(secs => %s)
        WHERE id = %s::bigint
        """,
        (subject, cause, float(seconds), job_id),
    )


def release(connection: Connection, claims: Sequence[Claim]) -> None:
    """Put jobs back without holding anything against them."""
    query = f"UPDATE precontext.jobs SET status = 'queued' WHERE {_HELD}"
    connection.execute(query, _holding(claims))


def record_failure(
    connection: Connection, job: Claim, cause: str, retry_in_seconds: float | None
) -> None:
    """Without a time to retry, the job has failed for good, and so has its parent."""
    is_final = retry_in_seconds is None
    parent_id = scalar(
        connection,
        f"""
        UPDATE precontext.jobs
        SET status = CASE WHEN %(is_final)s THEN 'failed' ELSE 'queued' END,
            finished_at = CASE WHEN %(is_final)s THEN now() END,
            run_at = now() + make_interval(secs => %(delay)s),
            failures = failures + 1, error = %(cause)s
        WHERE {_HELD} RETURNING parent_id
        """,
        _holding([job])
        | {"is_final": is_final, "delay": float(retry_in_seconds or 0), "cause": cause},
    )
    if is_final and parent_id:
        connection.execute(
            """
            UPDATE precontext.jobs SET status = 'failed', finished_at = now(), error = %s
            WHERE id = %s::bigint AND status = 'waiting'
            """,
            (cause, parent_id),
        )


def expired(connection: Connection) -> list[Claim]:
    """Lock the running jobs whose workers have stopped renewing their leases."""
    found = rows(
        connection,
        f"""
        SELECT {_CLAIM_COLUMNS}
        FROM precontext.jobs WHERE status = 'running' AND lease_until < now()
        FOR UPDATE SKIP LOCKED
        """,
    )
    return [_claim(row) for row in found]


def has_ready_job(connection: Connection, lane: Lane = Lane.ALL) -> bool:
    query = f"""
        SELECT true FROM precontext.jobs
        WHERE status = 'queued' AND run_at <= now() AND {lane.value} LIMIT 1
    """
    return bool(scalar(connection, query))


def _next_job(connection: Connection, turns: Turns, lane: Lane) -> tuple[Any, ...] | None:
    starts = turns.starts(only_chat=lane is Lane.CHAT)
    first_ready = f"""
        SELECT * FROM (
            SELECT id, namespace, kind, priority, size, attempt FROM precontext.jobs
            WHERE status = 'queued' AND run_at <= now() AND {lane.value}
                AND (priority > 0) = %s AND (namespace, priority) > (%s, %s::smallint)
            ORDER BY namespace, priority, id LIMIT 1 FOR UPDATE SKIP LOCKED
        ) ready
    """
    # The branches run in order, and only until one has a row, so no other job is locked.
    query = " UNION ALL ".join([first_ready] * len(starts)) + " LIMIT 1"
    found = rows(connection, query, list(chain(*starts)))
    return found[0] if found else None


def _claim(row: tuple[Any, ...]) -> Claim:
    job_id, attempt, failures, kind, subject, arguments, priority, parent_id, *author = row
    return Claim(
        job_id,
        attempt,
        failures,
        Kind(kind),
        subject,
        arguments,
        Priority(priority),
        parent_id,
        Author(*author),
    )


def _holding(claims: Sequence[Claim]) -> dict[str, Any]:
    return {"ids": [job.id for job in claims], "attempts": [job.attempt for job in claims]}
