"""The kinds of jobs, and adding them to the ledger."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from typing import Any
from uuid import UUID

from precontext.storage import back_pressure
from precontext.storage.back_pressure import IS_FULL, Limits
from precontext.storage.database import Connection, rows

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
    ERASE_COPIES = "erase_copies"


DATASET_KINDS = (Kind.LOAD_DATASET, Kind.APPEND_ROWS)
DOCUMENT_KINDS = (
    Kind.INDEX_DOCUMENT,
    Kind.EMBED_PART,
    Kind.SUMMARISE_DOCUMENT,
    Kind.SUMMARISE_PARTS,
)
CONVERSATION_KINDS = (Kind.INDEX_MESSAGES, Kind.ROLL_UP)
# Those of writes that add something. A delete has none of them, and so is never refused.
_LIMITED_KINDS = (Kind.INDEX_DOCUMENT, Kind.INDEX_MESSAGES, Kind.INDEX_MEMORY, *DATASET_KINDS)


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
    is_bulk: bool = field(default=False, kw_only=True)
    """However small its jobs are, they give way to live writes."""
    client: UUID | None = None
    origin_id: int | None = None
    traceparent: str | None = None
    limits: Limits | None = None
    """Without them, nothing is refused."""
    entry: str | None = None
    """The id of the bus's entry that is being stored."""


def add(
    connection: Connection, author: Author, jobs: Sequence[NewJob], parent_id: int | None = None
) -> list[int]:
    """The new jobs' ids, in order. Raises Overloaded if the author's backlog is full."""
    if not jobs:
        return []
    if author.is_bulk:
        jobs = [replace(job, priority=max(job.priority, Priority.BULK)) for job in jobs]
    described = [[job.kind, job.subject, job.priority, _size(job), job.arguments] for job in jobs]
    added = rows(
        connection,
        f"""
        INSERT INTO precontext.jobs AS job
            (namespace, client, origin_id, traceparent, parent_id,
             kind, subject, priority, size, arguments)
        SELECT %s, %s, %s::bigint, %s, %s::bigint,
               new->>0, new->>1, (new->2)::smallint, (new->3)::integer, new->4
        FROM jsonb_array_elements(%s::jsonb) new
        RETURNING id, kind, priority, {IS_FULL}
        """,
        (
            *(author.namespace, author.client, author.origin_id, author.traceparent),
            *(parent_id, json.dumps(described), author.limits and author.limits.as_array),
        ),
    )
    return _admit(connection, author, added)


def add_upkeep(connection: Connection, author: Author, job: NewJob) -> int:
    """Add a job that brings its subject up to date, or join the same one if it hasn't started."""
    added = rows(
        connection,
        f"""
        INSERT INTO precontext.jobs AS job
            (namespace, client, origin_id, traceparent, kind, subject, priority, size, is_upkeep)
        VALUES (%s, %s, %s::bigint, %s, %s, %s, %s::smallint, %s::integer, true)
        ON CONFLICT (namespace, kind, subject) WHERE is_upkeep AND attempt = 0 AND status = 'queued'
        DO UPDATE SET origin_id = least(coalesce(job.origin_id, job.id), excluded.origin_id)
        RETURNING id, kind, priority, {IS_FULL}
        """,
        (
            *(author.namespace, author.client, author.origin_id, author.traceparent),
            *(job.kind.value, job.subject, job.priority.value, _size(job)),
            author.limits and author.limits.as_array,
        ),
    )
    return _admit(connection, author, added)[0]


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


def _admit(connection: Connection, author: Author, added: list[tuple[Any, ...]]) -> list[int]:
    """Each row is a new job's id, kind and priority, and whether its backlog is full."""
    if author.limits:
        classes = Counter(
            (priority == Priority.CHAT, is_full)
            for _, kind, priority, is_full in added
            if kind in _LIMITED_KINDS
        )
        for (is_chat, is_full), count in classes.items():
            if is_full:
                raise back_pressure.refusal(author.namespace, author.limits, is_chat)
            back_pressure.sample(connection, author.namespace, author.limits, is_chat, count)
    return sorted(row[0] for row in added)


def _size(job: NewJob) -> int:
    return min(job.size + _SIZE_OF_ANY_JOB, _LARGEST_SIZE)
