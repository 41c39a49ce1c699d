"""A generation's life: it is built beside the active one, takes its place, and is dropped.

Whoever commits vectors shares the namespace's lock. A start, a switch and a cancel take it alone.
"""

from dataclasses import astuple

from precontext.schemas.errors import InvalidInput
from precontext.schemas.indexes import IndexStatus, Reindexing
from precontext.settings import Settings
from precontext.storage import job_records, jobs, progress, scopes
from precontext.storage.database import Connection, column, rows, scalar
from precontext.storage.jobs import Author, Kind, NewJob, Priority
from precontext.storage.leases import LeaseLost
from precontext.storage.scopes import GENERATION_COLUMNS, Generation

CANCELLED = "The reindex was cancelled. The namespace has the index that it had."


class Switched(LeaseLost):
    """The job's vectors are of a generation that was replaced meanwhile, so it runs again."""


def find(connection: Connection, generation_id: int) -> Generation | None:
    """None once it has been replaced or cancelled."""
    return _select(connection, "id = %s::bigint AND (is_active OR is_building)", generation_id)


def building(connection: Connection, namespace: str) -> Generation | None:
    return _select(connection, "namespace = %s AND is_building", namespace)


def lock(connection: Connection, namespace: str, *, alone: bool = False) -> None:
    """Until the transaction ends. Unlike a row's lock, it is given in the order of asking."""
    function = "pg_advisory_xact_lock" if alone else "pg_advisory_xact_lock_shared"
    query = f"SELECT {function}(hashtextextended('precontext generations ' || %s, 0))"
    connection.execute(query, (namespace,))


def hold_active(connection: Connection, namespace: str, generation_id: int) -> int | None:
    """Call before storing the generation's vectors. Returns the one that is being built, if any."""
    lock(connection, namespace)
    query = """
        SELECT (SELECT id FROM precontext.generations WHERE namespace = %s AND is_building)
        FROM precontext.generations WHERE id = %s::bigint AND is_active
    """
    found: list[int | None] = column(connection, query, (namespace, generation_id))
    if not found:
        raise Switched
    return found[0]


def hold_building(
    connection: Connection, namespace: str, generation: Generation, *, alone: bool = False
) -> bool:
    """False if its reindex is over."""
    lock(connection, namespace, alone=alone)
    return building(connection, namespace) == generation


def begin(connection: Connection, author: Author, wanted: Settings) -> list[int]:
    """Start a reindex, or join the same one. There is no job if the index is as wanted already."""
    namespace, settings = author.namespace, scopes.index_settings(wanted)
    lock(connection, namespace, alone=True)
    if under_way := building(connection, namespace):
        if under_way.settings != settings:
            raise InvalidInput(
                f"The namespace {namespace!r} is being reindexed with {under_way.settings}. "
                "Wait for that, or end it with `precontext reindex --cancel`."
            )
        return [_resume(connection, author, under_way)]
    if scopes.first_generation(connection, namespace, wanted).settings == settings:
        return []
    query = """
        INSERT INTO precontext.generations
            (namespace, embedder, chunk_tokens, overlap_tokens, is_active, is_building)
        VALUES (%s, %s, %s, %s, false, true) RETURNING id
    """
    generation_id = scalar(connection, query, (namespace, *astuple(settings)))
    return [_add_job(connection, author, generation_id)]


def cancel(connection: Connection, author: Author) -> list[int]:
    """Returns the job that drops what was built."""
    # The job's row comes first, as in a worker's commit. Without its client, only those who are
    # waiting for it now hear of the failure.
    connection.execute(
        """
        UPDATE precontext.jobs
        SET status = 'failed', error = %s, finished_at = now(), client = NULL
        WHERE status <> 'done' AND id =
            (SELECT job_id FROM precontext.generations WHERE namespace = %s AND is_building)
        """,
        (CANCELLED, author.namespace),
    )
    lock(connection, author.namespace, alone=True)
    query = """
        UPDATE precontext.generations SET is_building = false WHERE namespace = %s AND is_building
        RETURNING id
    """
    ended = column(connection, query, (author.namespace,))
    return [drop_later(connection, author, generation_id) for generation_id in ended]


def switch(connection: Connection, author: Author, generation: Generation) -> None:
    """Turn readers to a complete generation. The caller has the namespace's lock alone."""
    query = """
        UPDATE precontext.generations SET is_active = false WHERE namespace = %s AND is_active
        RETURNING id
    """
    drop_later(connection, author, scalar(connection, query, (author.namespace,)))
    connection.execute(
        "UPDATE precontext.generations SET is_active = true, is_building = false WHERE id = %s",
        (generation.id,),
    )


def drop_later(connection: Connection, author: Author, generation_id: int) -> int:
    job = NewJob(Kind.DROP_GENERATION, str(generation_id), Priority.LAST)
    return jobs.add_upkeep(connection, author, job)


def delete(connection: Connection, generation_id: int) -> None:
    """Once it has no scopes."""
    connection.execute("DELETE FROM precontext.generations WHERE id = %s::bigint", (generation_id,))


def status(connection: Connection, namespace: str) -> IndexStatus:
    active, reindexing = scopes.generation(connection, namespace), None
    if new := building(connection, namespace):
        query = """
            SELECT job.status, job.error, source_count,
                   (SELECT count(*) FROM precontext.reindex_backlog WHERE generation_id = new.id)
            FROM precontext.generations new LEFT JOIN precontext.jobs job ON job.id = new.job_id
            WHERE new.id = %s::bigint
        """
        ((job_status, *rest),) = rows(connection, query, (new.id,))
        reindexing = Reindexing(new.settings, progress.public_status(job_status or "failed"), *rest)
    return IndexStatus(active.settings if active else None, reindexing)


def _resume(connection: Connection, author: Author, generation: Generation) -> int:
    query = "SELECT job_id FROM precontext.generations WHERE id = %s::bigint"
    job_id: int = scalar(connection, query, (generation.id,))
    job_status = progress.status_of(connection, [job_id])
    if job_status == "failed":
        job_records.retry(connection, author.namespace, job_id)
    # One that is done without having switched failed so long ago that it is off the record.
    return _add_job(connection, author, generation.id) if job_status == "done" else job_id


def _add_job(connection: Connection, author: Author, generation_id: int) -> int:
    job = NewJob(Kind.REINDEX, str(generation_id), Priority.LAST)
    (job_id,) = jobs.add(connection, author, [job])
    query = "UPDATE precontext.generations SET job_id = %s::bigint WHERE id = %s::bigint"
    connection.execute(query, (job_id, generation_id))
    return job_id


def _select(connection: Connection, condition: str, value: int | str) -> Generation | None:
    query = f"SELECT {GENERATION_COLUMNS} FROM precontext.generations WHERE {condition}"
    found = rows(connection, query, (value,))
    return Generation(*found[0]) if found else None
