"""A namespace at a glance."""

from dataclasses import dataclass

from precontext.storage.database import Connection, column, rows, scalar


@dataclass(frozen=True, slots=True)
class Backlog:
    queued: int
    running: int
    failed: int
    lag_seconds: float | None
    """The age of the oldest unfinished job."""


def backlog(connection: Connection, namespace: str) -> Backlog:
    query = """
        SELECT count(*) FILTER (WHERE status = 'queued'),
               count(*) FILTER (WHERE status IN ('running', 'waiting')),
               count(*) FILTER (WHERE status = 'failed'),
               extract(epoch FROM now() - min(created_at) FILTER (WHERE status <> 'failed'))::float8
        FROM precontext.jobs WHERE namespace = %s AND parent_id IS NULL
            AND (status IN ('queued', 'running', 'waiting') OR status = 'failed')
    """
    return Backlog(*rows(connection, query, (namespace,))[0])


def count_documents(connection: Connection, namespace: str) -> int:
    query = """
        SELECT count(*) FROM precontext.documents WHERE namespace = %s AND live_version IS NOT NULL
    """
    return int(scalar(connection, query, (namespace,)))


def newest_conversations(connection: Connection, namespace: str, limit: int) -> list[str]:
    query = """
        SELECT id FROM precontext.conversations WHERE namespace = %s
        ORDER BY key DESC LIMIT %s::integer
    """
    return column(connection, query, (namespace, limit))
