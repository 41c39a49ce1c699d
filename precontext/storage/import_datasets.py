"""Imported datasets. Nothing that a namespace has is ever replaced."""

from collections.abc import Iterable, Sequence
from typing import IO, BinaryIO, cast

from precontext.schemas import exports
from precontext.schemas.exports import Record
from precontext.storage import dataset_writes
from precontext.storage.database import Connection, column, rows, scalar
from precontext.storage.export_datasets import NO_FILE
from precontext.storage.import_sources import Outcome, OutgoingNotReady, differs, fingerprint_at
from precontext.storage.jobs import Author


def put(
    connection: Connection,
    author: Author,
    dataset: exports.Dataset,
    content: IO[bytes],
    appends: Iterable[Record],
) -> Outcome:
    ((key, stored, is_new, is_loading, batch_count),) = rows(
        connection,
        """
        INSERT INTO precontext.datasets AS dataset (namespace, id) VALUES (%s, %s)
        ON CONFLICT (namespace, id) DO UPDATE SET revision = dataset.revision
        RETURNING key, fingerprint, load_job IS NULL AND append_job IS NULL,
            (SELECT status NOT IN ('done', 'failed') FROM precontext.jobs WHERE id = load_job),
            (SELECT count(*) FROM precontext.dataset_batches WHERE dataset_key = dataset.key)
        """,
        (author.namespace, dataset.id),
    )
    is_outgoing = stored == fingerprint_at("outgoing", dataset.fingerprint)
    is_next = (
        is_outgoing and dataset.stage == "incoming" and batch_count == dataset.outgoing_batches
    )
    if is_next and is_loading:
        raise OutgoingNotReady(dataset.id)
    if is_new or is_next:
        return Outcome(_add(connection, author, key, dataset, content, appends), added=1)
    is_newest = (stored or NO_FILE).hex() == dataset.fingerprint
    if dataset.stage == "outgoing":
        is_same = is_outgoing or is_newest
    else:
        is_same = is_newest and all(_has(connection, key, _batches(each)) for each in appends)
    return Outcome(unchanged=1) if is_same else Outcome(reasons=[differs(_named(dataset.id))])


def check_external(
    connection: Connection, author: Author, records: Sequence[exports.ExternalTable]
) -> Outcome:
    query = "SELECT id FROM precontext.datasets WHERE namespace = %s AND is_external"
    known = set(column(connection, query, (author.namespace,)))
    reasons = [
        f"{_named(each.id)} is the table {each.table!r} at {each.address}, and an export holds no "
        "passwords. Add it again with add_dataset(id, url=…, table=…)."
        for each in records
        if each.id not in known
    ]
    return Outcome(unchanged=len(records) - len(reasons), reasons=reasons)


def _add(
    connection: Connection,
    author: Author,
    key: int,
    dataset: exports.Dataset,
    content: IO[bytes],
    appends: Iterable[Record],
) -> list[int]:
    job_ids = []
    if dataset.size:
        file = cast(BinaryIO, content)
        job_ids = dataset_writes.put_file(connection, author, dataset.as_file, file)
    # Batches that the content includes are placed after its input, and its job knows how far.
    query = "SELECT nextval(pg_get_serial_sequence('precontext.dataset_inputs', 'id'))"
    place = scalar(connection, query)
    query = """
        UPDATE precontext.jobs SET arguments = arguments || jsonb_build_object('until', %s::bigint)
        WHERE id = ANY(%s::bigint[])
    """
    connection.execute(query, (place, job_ids))
    query = "UPDATE precontext.datasets SET fingerprint = %s WHERE key = %s::bigint"
    connection.execute(query, (fingerprint_at(dataset.stage, dataset.fingerprint), key))
    for record in appends:
        batches = {"namespace": author.namespace, "key": key, "place": place} | _batches(record)
        if isinstance(record, exports.Rows):
            batch = record.as_write.model_copy(update={"id": dataset.id})
            job_ids += dataset_writes.append(connection, author, batch)
            # The first fingerprint also covered the empty rows, which were not stored.
            query = """
                UPDATE precontext.dataset_batches SET fingerprint = (%(digests)b::bytea[])[1]
                WHERE dataset_key = %(key)s::bigint AND id = ANY(%(ids)b::text[])
                    AND input_id > %(place)s::bigint
            """
        else:
            query = """
                INSERT INTO precontext.dataset_batches
                    (namespace, dataset_key, input_id, id, fingerprint)
                SELECT %(namespace)s, %(key)s::bigint, %(place)s::bigint, *
                FROM unnest(%(ids)b::text[], %(digests)b::bytea[]) ON CONFLICT DO NOTHING
            """
        connection.execute(query, batches)
    return job_ids


def _batches(record: Record) -> dict[str, object]:
    if isinstance(record, exports.Rows):
        record = exports.Batches(fingerprints={record.batch_id: record.fingerprint})
    by_id = cast(exports.Batches, record).fingerprints
    return {"ids": list(by_id), "digests": list(map(bytes.fromhex, by_id.values()))}


def _has(connection: Connection, key: int, batches: dict[str, object]) -> bool:
    query = """
        SELECT bool_and(EXISTS (
            SELECT FROM precontext.dataset_batches
            WHERE dataset_key = %(key)s::bigint AND id = asked.id AND fingerprint = asked.digest
        )) FROM unnest(%(ids)b::text[], %(digests)b::bytea[]) AS asked (id, digest)
    """
    return scalar(connection, query, {"key": key} | batches) is not False


def _named(id: str) -> str:
    return f"The dataset {id!r}"
