"""Writes to datasets: each stores its bytes as an input, and a job to apply it."""

from collections.abc import Iterable
from hashlib import sha256
from io import BytesIO
from typing import Any, BinaryIO
from uuid import uuid4

from precontext.schemas.datasets import DatasetFile, NewDataset, RowBatch, Source, SqlDataset
from precontext.schemas.errors import InvalidInput
from precontext.storage import dataset_files, erasures, jobs
from precontext.storage.database import Connection, column, rows, scalar
from precontext.storage.jobs import Author, Kind, NewJob, Priority

_SMALL_BYTES = 1_000_000


def put(connection: Connection, author: Author, dataset: NewDataset) -> list[int]:
    """Add or replace. A repeat gets the job of the write that it repeats, and changes nothing."""
    return _load(connection, author, dataset.id, dataset.source, BytesIO(dataset.content))


def put_file(
    connection: Connection, author: Author, dataset: DatasetFile, content: BinaryIO
) -> list[int]:
    """As `put`, without the whole file in memory."""
    content.seek(0)  # The transaction may be a retry.
    return _load(connection, author, dataset.id, dataset.source, content)


def put_sql(connection: Connection, author: Author, dataset: SqlDataset) -> list[int]:
    """A repeat profiles the table again."""
    return _load(connection, author, dataset.id, dataset.source, BytesIO())


def append(connection: Connection, author: Author, batch: RowBatch) -> list[int]:
    if not batch.content:
        return []
    key, fingerprint, load_input, load_job, has_failed, is_external = _lock(
        connection, author, batch.id
    )
    will_be_external = fingerprint is None if load_job and not has_failed else is_external
    if will_be_external:
        raise InvalidInput(f"{batch.id!r} is a table in your database. Insert the rows there.")
    known = scalar(
        connection,
        """
        SELECT fingerprint FROM precontext.dataset_batches
        WHERE dataset_key = %s::bigint AND id = %s AND input_id > %s::bigint
        ORDER BY input_id DESC LIMIT 1
        """,
        (key, batch.batch_id, 0 if has_failed else load_input or 0),
    )
    if known is None:
        input_id, *_ = _add_input(connection, author, key, None, BytesIO(batch.content))
        connection.execute(
            "INSERT INTO precontext.dataset_batches VALUES (%s, %s::bigint, %s, %s::bigint, %s)",
            (author.namespace, key, batch.batch_id, input_id, batch.fingerprint),
        )
    elif known != batch.fingerprint:
        raise InvalidInput(
            f"The batch {batch.batch_id!r} was appended to {batch.id!r} with other rows. "
            "Give each batch an id of its own."
        )
    job_id = update_later(connection, author, batch.id)
    query = "UPDATE precontext.datasets SET append_job = %s::bigint WHERE key = %s::bigint"
    connection.execute(query, (job_id, key))
    return [job_id]


def delete(connection: Connection, author: Author, dataset_id: str) -> list[int]:
    """Erases it from the database. The job sweeps a worker's cache."""
    query = "DELETE FROM precontext.datasets WHERE namespace = %s AND id = %s RETURNING key"
    is_deleted = scalar(connection, query, (author.namespace, dataset_id))
    jobs.erase_failures(connection, author.namespace, jobs.DATASET_KINDS, [dataset_id])
    return [update_later(connection, author, dataset_id)] if is_deleted else []


def update_later(connection: Connection, author: Author, dataset_id: str) -> int:
    """However many batches arrive meanwhile, one job applies them."""
    return jobs.add_upkeep(connection, author, NewJob(Kind.APPEND_ROWS, dataset_id, Priority.SOON))


def delete_inputs(connection: Connection, input_ids: Iterable[int]) -> None:
    query = "DELETE FROM precontext.dataset_inputs WHERE id = ANY(%s::bigint[]) RETURNING file"
    dataset_files.delete(connection, column(connection, query, (list(input_ids),)))


def _lock(connection: Connection, author: Author, dataset_id: str) -> tuple[Any, ...]:
    return rows(
        connection,
        """
        INSERT INTO precontext.datasets AS dataset (namespace, id) VALUES (%s, %s)
        ON CONFLICT (namespace, id) DO UPDATE SET revision = dataset.revision
        RETURNING key, fingerprint, load_input, load_job,
            (SELECT status = 'failed' FROM precontext.jobs WHERE id = dataset.load_job), is_external
        """,
        (author.namespace, dataset_id),
    )[0]


def _load(
    connection: Connection, author: Author, dataset_id: str, source: Source, content: BinaryIO
) -> list[int]:
    key, known, _, load_job, has_failed, _ = _lock(connection, author, dataset_id)
    query = """
        SELECT id FROM precontext.dataset_inputs
        WHERE dataset_key = %s::bigint AND source IS NOT NULL
    """
    overtaken = column(connection, query, (key,))
    input_id, digest, size = _add_input(connection, author, key, source, content)
    fingerprint = (
        None if source.url else sha256(source.model_dump_json().encode() + digest).digest()
    )
    if fingerprint and fingerprint == known and not has_failed:
        delete_inputs(connection, [input_id])
        return [load_job]
    delete_inputs(connection, overtaken)
    priority = Priority.SOON if 0 < size <= _SMALL_BYTES else Priority.BULK
    job = NewJob(Kind.LOAD_DATASET, dataset_id, priority, arguments={"input": input_id})
    old = [erasures.name_of("dataset", dataset_id)] if load_job else []
    job_id, *_ = jobs.add(connection, author, [job, *erasures.after_edits(author, old)])
    connection.execute(
        """
        UPDATE precontext.datasets
        SET fingerprint = %s, load_input = %s::bigint, load_job = %s::bigint
        WHERE key = %s::bigint
        """,
        (fingerprint, input_id, job_id, key),
    )
    return [job_id]


def _add_input(
    connection: Connection, author: Author, key: int, source: Source | None, content: BinaryIO
) -> tuple[int, bytes, int]:
    """Returns its id, digest and size."""
    file = uuid4()
    digest, size = dataset_files.put_compressed(connection, author.namespace, key, file, content)
    input_id = scalar(
        connection,
        """
        INSERT INTO precontext.dataset_inputs (namespace, dataset_key, source, file, size)
        VALUES (%s, %s::bigint, %s, %s, %s::bigint) RETURNING id
        """,
        (author.namespace, key, source and source.model_dump_json(), file, size),
    )
    return input_id, digest, size
