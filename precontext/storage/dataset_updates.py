"""Datasets as workers see them: what waits to be applied, and publishing the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from precontext.storage import dataset_files, dataset_writes
from precontext.storage.database import Connection, column, rows, scalar


@dataclass(frozen=True, slots=True)
class Input:
    id: int
    source: str | None = field(repr=False)
    """None for appended rows."""
    file: UUID
    size: int


@dataclass(frozen=True, slots=True)
class Pending:
    key: int
    revision: int
    is_loading: bool
    inputs: list[Input]


@dataclass(frozen=True, slots=True)
class Update:
    summary: str
    layout: str = field(repr=False)
    views: str
    state: bytes = field(repr=False)
    is_external: bool
    files: list[UUID]
    """All that the dataset now has."""
    new_files: Mapping[UUID, Sequence[bytes]] = field(repr=False)


def pending(
    connection: Connection, namespace: str, dataset_id: str, *, lock: bool = False
) -> Pending | None:
    found = rows(
        connection,
        f"""
        SELECT key, revision, load_job FROM precontext.datasets WHERE namespace = %s AND id = %s
        {"FOR UPDATE" if lock else ""}
        """,
        (namespace, dataset_id),
    )
    if not found:
        return None
    key, revision, load_job = found[0]
    query = """
        SELECT id, source, file, size FROM precontext.dataset_inputs
        WHERE dataset_key = %s::bigint ORDER BY id
    """
    inputs = [Input(*row) for row in rows(connection, query, (key,))]
    query = "SELECT status IN ('queued', 'running') FROM precontext.jobs WHERE id = %s::bigint"
    return Pending(key, revision, bool(scalar(connection, query, (load_job,))), inputs)


def publish(
    connection: Connection, namespace: str, key: int, applied: Sequence[Input], update: Update
) -> None:
    """Switch the readers of a locked dataset over, and erase what they no longer need."""
    dataset_writes.delete_inputs(connection, [each.id for each in applied])
    if applied[-1].source:
        query = """
            DELETE FROM precontext.dataset_batches
            WHERE dataset_key = %s::bigint AND input_id < %s::bigint
        """
        connection.execute(query, (key, applied[-1].id))
    stored = column(
        connection,
        """
        SELECT file FROM precontext.dataset_files WHERE dataset_key = %(key)s::bigint AND piece = 0
        EXCEPT SELECT file FROM precontext.dataset_inputs WHERE dataset_key = %(key)s::bigint
        """,
        {"key": key},
    )
    dataset_files.delete(connection, set(stored) - set(update.files))
    for file, pieces in update.new_files.items():
        dataset_files.put(connection, namespace, key, file, pieces)
    connection.execute(
        """
        UPDATE precontext.datasets
        SET revision = revision + 1, summary = %s, layout = %s, views = %s, state = %b,
            is_external = %s
        WHERE key = %s::bigint
        """,
        (update.summary, update.layout, update.views, update.state, update.is_external, key),
    )
