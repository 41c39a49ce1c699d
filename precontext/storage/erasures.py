"""Jobs that erase the copies that a delete or an edit can't reach in its own transaction.

Such a job names what is gone by a digest. Until it is done, it also tells the bus to leave out
the events that were published before the delete.
"""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from precontext.schemas.digests import digest_of
from precontext.storage import jobs
from precontext.storage.database import Connection, column, int_array, rows, scalar
from precontext.storage.jobs import Author, Kind, NewJob, Priority

Thing = Literal["document", "dataset", "user", "conversation", "message", "memory"]

# An entry's id gives its time in whole milliseconds. A delete counts from this long after its
# start and doesn't return sooner, so no event from before or after it can be taken for the other.
_LEAST_SECONDS = 0.003
_RELEASED_AT_ONCE = 200

_LOCK_KEY = "hashtextextended('precontext erasure ' || %s, 0)"
_NOW = "extract(epoch FROM clock_timestamp())::float8"
_SELECT = f"""
    SELECT id, namespace, subject, arguments,
        coalesce((arguments->'at')::float8, extract(epoch FROM created_at) + {_LEAST_SECONDS})
    FROM precontext.jobs WHERE kind = '{Kind.ERASE_COPIES}'
"""


@dataclass(frozen=True, slots=True)
class Erasure:
    job_id: int
    namespace: str
    name: str
    """Of what was deleted. An edit has none."""
    other_names: list[str]
    conversation_keys: list[int]
    entry: str | None
    """The id of the bus's entry, if that is how the write came."""
    at_seconds: float
    """By the database's clock."""


def name_of(thing: Thing, *ids: str | None) -> str:
    """A message has its conversation's id first and a memory its user's. None is for no id."""
    return digest_of(json.dumps([thing, *ids])).hex()


class Deletion:
    """Make one before a delete's first statement, and call `finish` after its last."""

    def __init__(self, connection: Connection, author: Author) -> None:
        self._connection, self._author = connection, author
        self._when: dict[str, Any] = {"entry": author.entry}
        self._earliest_end = 0.0
        if author.entry is None:
            query = f"SELECT {_NOW} FROM pg_advisory_xact_lock_shared({_LOCK_KEY})"
            self._when = {"at": scalar(connection, query, (author.namespace,)) + _LEAST_SECONDS}
            self._earliest_end = time.monotonic() + _LEAST_SECONDS

    def finish(
        self, name: str, other_names: Iterable[str] = (), conversation_keys: Iterable[int] = ()
    ) -> list[int]:
        arguments = self._when | {"names": [*other_names], "conversations": [*conversation_keys]}
        job = NewJob(Kind.ERASE_COPIES, name, Priority.UPKEEP, 0, arguments)
        job_ids = jobs.add(self._connection, self._author, [job])
        time.sleep(max(self._earliest_end - time.monotonic(), 0))
        return job_ids


def after_edits(
    author: Author, names: Sequence[str], conversation_keys: Iterable[int] = ()
) -> list[NewJob]:
    """The job, if any, to add together with those of a write that replaces these things."""
    arguments = {"entry": author.entry, "names": names, "conversations": [*conversation_keys]}
    return [NewJob(Kind.ERASE_COPIES, "", Priority.LAST, 0, arguments)] if names else []


def find(connection: Connection, job_ids: Sequence[int]) -> list[Erasure]:
    return _erasures(connection, "id = ANY(%s::bigint[])", (int_array(job_ids),))


def lock_deletions(connection: Connection, namespace: str, names: Iterable[str]) -> list[Erasure]:
    """The unfinished deletes of these things. Until the transaction ends, no other can start."""
    connection.execute(f"SELECT pg_advisory_xact_lock({_LOCK_KEY})", (namespace,))
    condition = "status <> 'done' AND namespace = %s AND subject = ANY(string_to_array(%s, ' '))"
    return _erasures(connection, condition, (namespace, " ".join(names)))


def clock_seconds(connection: Connection) -> float:
    return float(scalar(connection, f"SELECT {_NOW}"))


def park(connection: Connection, erasures: Sequence[Erasure]) -> None:
    """After `finish`: the jobs wait for `release`, however long, and use up no attempts."""
    connection.cursor().executemany(
        """
        UPDATE precontext.jobs SET status = 'waiting', subject = %s, finished_at = NULL
        WHERE id = %s::bigint
        """,
        [(each.name, each.job_id) for each in erasures],
    )


def parked(connection: Connection) -> dict[str, list[Erasure]]:
    """The earliest of each namespace."""
    query = f"""
        SELECT DISTINCT namespace FROM precontext.jobs
        WHERE kind = '{Kind.ERASE_COPIES}' AND status = 'waiting'
    """
    condition = f"status = 'waiting' AND namespace = %s ORDER BY id LIMIT {_RELEASED_AT_ONCE}"
    return {
        namespace: _erasures(connection, condition, (namespace,))
        for namespace in column(connection, query)
    }


def release(connection: Connection, erasures: Sequence[Erasure]) -> None:
    query = """
        UPDATE precontext.jobs SET status = 'queued'
        WHERE id = ANY(%s::bigint[]) AND status = 'waiting'
    """
    connection.execute(query, (int_array(each.job_id for each in erasures),))


def _erasures(connection: Connection, condition: str, parameters: tuple[Any, ...]) -> list[Erasure]:
    return [
        Erasure(id, namespace, name, given["names"], given["conversations"], given.get("entry"), at)
        for id, namespace, name, given, at in rows(
            connection, f"{_SELECT} AND {condition}", parameters
        )
    ]
