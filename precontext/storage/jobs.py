"""The job ledger as writers see it: adding jobs, and asking how they stand."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, StrEnum
from typing import Any
from uuid import UUID

from precontext.schemas.results import JobStatus
from precontext.storage.database import Connection, column, rows, scalar

BATCH_SIZE = 12_000
"""Characters of work that a worker takes at once: about a third of a second of embedding."""

_SIZE_OF_ANY_JOB = 150
_LARGEST_SIZE = 2**30


class Kind(StrEnum):
    INDEX_DOCUMENT = "index_document"
    EMBED_PART = "embed_part"
    SUMMARISE_DOCUMENT = "summarise_document"
    SUMMARISE_PARTS = "summarise_parts"
    INDEX_MESSAGES = "index_messages"
    ROLL_UP = "roll_up"
    INDEX_MEMORY = "index_memory"
    LEARN_MARGIN = "learn_margin"
    TIDY_INDEX = "tidy_index"
    MOVE_OBJECT = "move_object"
    ERASE_OBJECT = "erase_object"
    LOAD_DATASET = "load_dataset"
    APPEND_ROWS = "append_rows"
    COMPRESS = "compress"
    REINDEX = "reindex"
    REINDEX_PART = "reindex_part"
    DROP_GENERATION = "drop_generation"


DATASET_KINDS = (Kind.LOAD_DATASET, Kind.APPEND_ROWS)
DOCUMENT_KINDS = (
    Kind.INDEX_DOCUMENT,
    Kind.EMBED_PART,
    Kind.SUMMARISE_DOCUMENT,
    Kind.SUMMARISE_PARTS,
)
CONVERSATION_KINDS = (Kind.INDEX_MESSAGES, Kind.ROLL_UP)


class Priority(IntEnum):
    """Chat goes before all else. Otherwise namespaces take turns, each with its lowest first."""

    CHAT = 0
    UPKEEP = 1
    SOON = 2
    BULK = 3
    SUMMARY = 4
    LAST = 9


@dataclass(frozen=True, slots=True)
class NewJob:
    kind: Kind
    subject: str
    priority: Priority
    size: int = BATCH_SIZE
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Author:
    """Who adds jobs: a client that writes, or a worker that follows up on a job."""

    namespace: str
    client: UUID | None = None
    origin_id: int | None = None
    traceparent: str | None = None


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


def add(
    connection: Connection, author: Author, jobs: Sequence[NewJob], parent_id: int | None = None
) -> list[int]:
    """The new jobs' ids, in order."""
    if not jobs:
        return []
    described = [[job.kind, job.subject, job.priority, _size(job), job.arguments] for job in jobs]
    ids = column(
        connection,
        """
        INSERT INTO precontext.jobs
            (namespace, client, origin_id, traceparent, parent_id,
             kind, subject, priority, size, arguments)
        SELECT %s, %s, %s::bigint, %s, %s::bigint,
               job->>0, job->>1, (job->2)::smallint, (job->3)::integer, job->4
        FROM jsonb_array_elements(%s::jsonb) job
        RETURNING id
        """,
        (
            *(author.namespace, author.client, author.origin_id, author.traceparent),
            *(parent_id, json.dumps(described)),
        ),
    )
    return sorted(ids)


def add_upkeep(connection: Connection, author: Author, job: NewJob) -> int:
    """Add a job that brings its subject up to date, or join the same one if it hasn't started."""
    job_id: int = scalar(
        connection,
        """
        INSERT INTO precontext.jobs AS job
            (namespace, client, origin_id, traceparent, kind, subject, priority, size, is_upkeep)
        VALUES (%s, %s, %s::bigint, %s, %s, %s, %s::smallint, %s::integer, true)
        ON CONFLICT (namespace, kind, subject) WHERE is_upkeep AND attempt = 0 AND status = 'queued'
        DO UPDATE SET origin_id = least(coalesce(job.origin_id, job.id), excluded.origin_id)
        RETURNING id
        """,
        (
            *(author.namespace, author.client, author.origin_id, author.traceparent),
            *(job.kind.value, job.subject, job.priority.value, _size(job)),
        ),
    )
    return job_id


def erase_failures(
    connection: Connection, namespace: str, kinds: Sequence[Kind], deleted_ids: Sequence[str]
) -> None:
    """A failed job names its subject, and its cause may quote it. Neither outlives a delete."""
    connection.execute(
        """
        UPDATE precontext.jobs SET status = 'done', subject = '', error = NULL
        WHERE status = 'failed' AND namespace = %s
            AND kind = ANY(%s::text[]) AND subject = ANY(%b::text[])
        """,
        (namespace, [kind.value for kind in kinds], list(deleted_ids)),
    )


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
            LIMIT %s::bigint
        ) unfinished
        """,
        (namespace, until.last_job_id, at_most),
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
    """Over all namespaces."""
    counts = {"queued": 0, "running": 0, "done": 0, "failed": 0}
    for status, count in rows(
        connection, "SELECT status, count(*) FROM precontext.jobs GROUP BY 1"
    ):
        counts[public_status(status)] += count
    return counts


def _failures(connection: Connection, condition: str, parameters: tuple[Any, ...]) -> list[Failure]:
    query = f"""
        SELECT id, kind, subject, error FROM precontext.jobs
        WHERE status = 'failed' AND {condition} ORDER BY id
    """
    return [Failure(*row) for row in rows(connection, query, parameters)]


def _size(job: NewJob) -> int:
    return min(job.size + _SIZE_OF_ANY_JOB, _LARGEST_SIZE)
