"""Limits on the writes that wait for a worker, in each namespace.

Counting a backlog takes too long for every write. So a sample of writes counts it and marks it as
full, every write reads that mark in the statement that adds its jobs, and workers take it away.
"""

import random
from dataclasses import dataclass
from typing import Self

from precontext.schemas.errors import Overloaded
from precontext.settings import Settings
from precontext.storage.database import Connection, int_array, rows, scalar

# On the way to its limit, a backlog is counted about this often.
_SAMPLES = 50
_RECOUNT_SECONDS = 2.0
# Reopening at the limit itself would let only one write in for each count.
_REOPENS_AT = 0.9

_sampler = random.SystemRandom()

IS_FULL = """EXISTS (
    SELECT FROM precontext.full_backlogs mark
    WHERE mark.namespace = job.namespace AND mark.is_chat = (job.priority = 0)
        AND mark.most_jobs >= (%s::bigint[])[mark.is_chat::integer + 1]
)"""
"""Of a row `job`. Its parameter is `Limits.as_array`: a mark for a lower limit doesn't count."""


@dataclass(frozen=True, slots=True)
class Limits:
    bulk_jobs: int
    chat_jobs: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.backlog_jobs, settings.chat_backlog_jobs)

    @property
    def as_array(self) -> str:
        return int_array([self.bulk_jobs, self.chat_jobs])


def refusal(namespace: str, limits: Limits, is_chat: bool) -> Overloaded:
    most_jobs = limits.chat_jobs if is_chat else limits.bulk_jobs
    return Overloaded(
        f"The namespace {namespace!r} has reached its limit of {most_jobs:,} unfinished jobs, so "
        f"this write was not stored. Send it again in {Overloaded.retry_after_seconds:g} seconds. "
        "If that goes on, check with `precontext status` that enough workers are running, or "
        f"raise PRECONTEXT_{'CHAT_' * is_chat}BACKLOG_JOBS."
    )


def sample(
    connection: Connection, namespace: str, limits: Limits, is_chat: bool, added_jobs: int
) -> None:
    """After a write has added its jobs. The write that fills the backlog is still accepted."""
    most_jobs = limits.chat_jobs if is_chat else limits.bulk_jobs
    is_sampled = _sampler.random() * most_jobs < added_jobs * _SAMPLES
    if is_sampled and _reaches(connection, namespace, is_chat, most_jobs):
        query = """
            INSERT INTO precontext.full_backlogs VALUES (%s, %s, %s::bigint)
            ON CONFLICT (namespace, is_chat) DO UPDATE SET most_jobs = excluded.most_jobs
        """
        connection.execute(query, (namespace, is_chat, most_jobs))


def reopen(connection: Connection, after_seconds: float = _RECOUNT_SECONDS) -> None:
    """Count the full backlogs that no worker has counted for that long."""
    due = rows(
        connection,
        """
        UPDATE precontext.full_backlogs SET counted_at = now() WHERE (namespace, is_chat) IN (
            SELECT namespace, is_chat FROM precontext.full_backlogs
            WHERE counted_at <= now() - make_interval(secs => %s) FOR UPDATE SKIP LOCKED
        ) RETURNING namespace, is_chat, most_jobs
        """,
        (float(after_seconds),),
    )
    for namespace, is_chat, most_jobs in due:
        if not _reaches(connection, namespace, is_chat, max(int(_REOPENS_AT * most_jobs), 1)):
            query = "DELETE FROM precontext.full_backlogs WHERE namespace = %s AND is_chat = %s"
            connection.execute(query, (namespace, is_chat))


def _reaches(connection: Connection, namespace: str, is_chat: bool, jobs: int) -> bool:
    """Only writes' own jobs count: what follows from them is no choice of the writer's."""
    query = """
        SELECT true FROM precontext.jobs
        WHERE namespace = %s AND status IN ('queued', 'running', 'waiting')
            AND (priority = 0) = %s AND origin_id IS NULL AND kind <> 'erase_copies'
        OFFSET %s::bigint LIMIT 1
    """
    return bool(scalar(connection, query, (namespace, is_chat, jobs - 1)))
