"""Moving bytes from PostgreSQL to the blob store.

A write stores its bytes in PostgreSQL, in its own transaction, and a job moves them later. So a
write never waits for the store, and one that doesn't commit leaves nothing there. Deleting a row
that names an object adds the job that erases it: see the migration's trigger.
"""

from collections.abc import Iterable
from typing import IO
from uuid import UUID

from precontext.storage import dataset_files, jobs
from precontext.storage.database import Connection, rows, scalar
from precontext.storage.jobs import BATCH_SIZE, Author, Kind, NewJob, Priority

_LEAST_JOB_SIZE = 1_000
_BYTES_PER_UNIT_OF_SIZE = 1_000


def move_originals_later(connection: Connection, author: Author, versions: Iterable[int]) -> None:
    """Only for versions that have been read, so that indexing never needs the store."""
    query = f"""
        UPDATE precontext.blobs SET object = gen_random_uuid()
        WHERE version_id = ANY(%s::bigint[]) AND object IS NULL
        RETURNING object, {_LEAST_JOB_SIZE} + length(data) / {_BYTES_PER_UNIT_OF_SIZE}
    """
    _move_later(connection, author, rows(connection, query, (list(versions),)))


def move_parts_later(connection: Connection, author: Author, files: Iterable[UUID]) -> None:
    query = f"""
        UPDATE precontext.dataset_files SET object = gen_random_uuid()
        WHERE file = ANY(%s::uuid[]) AND piece = 0 RETURNING object, {BATCH_SIZE}
    """
    _move_later(connection, author, rows(connection, query, (list(files),)))


def copy_unmoved(connection: Connection, name: UUID, target: IO[bytes]) -> bool:
    """Returns whether PostgreSQL still has the object's bytes."""
    query = """
        SELECT data FROM (
            SELECT 0 AS piece, data FROM precontext.blobs WHERE object = %(name)s
            UNION ALL
            SELECT piece, data FROM precontext.dataset_files
            WHERE file = (SELECT file FROM precontext.dataset_files WHERE object = %(name)s)
        ) pieces WHERE data IS NOT NULL ORDER BY piece
    """
    target.seek(0)  # The transaction may be a retry.
    target.truncate()
    with dataset_files.streamed(connection, query, {"name": name}) as pieces:
        target.writelines(pieces)
    return target.tell() > 0


def finish_move(connection: Connection, author: Author, name: UUID) -> None:
    """Drop PostgreSQL's copy. If the row has gone, the upload may have come after its erasure."""
    is_wanted = scalar(
        connection,
        """
        WITH original AS (
            UPDATE precontext.blobs SET data = NULL WHERE object = %(name)s RETURNING true
        ), part AS (
            UPDATE precontext.dataset_files SET data = NULL WHERE object = %(name)s RETURNING file
        ), later_pieces AS (
            DELETE FROM precontext.dataset_files WHERE file = (SELECT file FROM part) AND piece > 0
        )
        SELECT EXISTS (SELECT FROM original) OR EXISTS (SELECT FROM part)
        """,
        {"name": name},
    )
    if not is_wanted:
        erasure = NewJob(Kind.ERASE_OBJECT, str(name), Priority.UPKEEP, _LEAST_JOB_SIZE)
        jobs.add(connection, author, [erasure])


def any_moved(connection: Connection) -> UUID | None:
    """One object that the store must have."""
    name: UUID | None = scalar(
        connection,
        """
        SELECT object FROM precontext.blobs WHERE object IS NOT NULL AND data IS NULL UNION ALL
        SELECT object FROM precontext.dataset_files WHERE object IS NOT NULL AND data IS NULL
        LIMIT 1
        """,
    )
    return name


def _move_later(connection: Connection, author: Author, sized: list[tuple[UUID, int]]) -> None:
    # For the trigger: whoever waits for this write also waits for the erasure of what it replaces.
    query = "SELECT set_config('precontext.origin_id', %s, true)"
    connection.execute(query, (str(author.origin_id or ""),))
    moves = [NewJob(Kind.MOVE_OBJECT, str(name), Priority.BULK, size) for name, size in sized]
    jobs.add(connection, author, moves)
