"""Documents and their versions."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any
from uuid import UUID

from precontext.schemas.documents import NewDocument
from precontext.schemas.formats import Format
from precontext.schemas.results import Document, DocumentInfo
from precontext.settings import Settings
from precontext.storage import erasures, index, jobs, progress
from precontext.storage.blob_store import BlobStore
from precontext.storage.database import Connection, column, rows
from precontext.storage.filters import version_matches
from precontext.storage.jobs import BATCH_SIZE, Author, Kind, NewJob, Priority
from precontext.storage.scopes import in_active_documents

_STORED_FIELDS = (
    "id",
    "fingerprint",
    "format",
    "encoding",
    "title",
    "filename",
    "metadata_json",
    "dates_json",
    "text",
    "data",
)


@dataclass(frozen=True, slots=True)
class PendingVersion:
    id: int
    document_id: str
    replaces: int | None
    format: Format
    encoding: str | None
    title: str | None
    filename: str | None
    outline: Any
    text: str | None
    data: bytes | None


def put(connection: Connection, author: Author, documents: Sequence[NewDocument]) -> list[int]:
    """Store new versions with their jobs. A repeat gets the job of the write that it repeats."""
    by_id = {document.id: document for document in documents}
    known = rows(
        connection,
        """
        INSERT INTO precontext.documents AS document (namespace, id)
        SELECT %s, unnest(%b::text[])
        ON CONFLICT (namespace, id) DO UPDATE SET fingerprint = document.fingerprint
        RETURNING id, fingerprint, latest_version, live_version,
            (SELECT status = 'failed' FROM precontext.jobs WHERE id = document.latest_version)
            OR latest_version IN (
                SELECT (arguments->'version')::bigint FROM precontext.jobs
                WHERE status = 'failed' AND namespace = %s AND kind = 'summarise_document'
            )
        """,
        (
            author.namespace,
            sorted(by_id),
            author.namespace,
        ),  # One order of locking for all writers.
    )
    repeats, overtaken = [], []
    for document_id, fingerprint, latest, live, has_failed in known:
        if fingerprint == by_id[document_id].fingerprint and not has_failed:
            repeats.append(latest)
            del by_id[document_id]
        elif latest != live:
            overtaken.append(latest)
    _delete_versions(connection, overtaken)
    old = [
        erasures.name_of("document", id) for id, _, latest, *_ in known if latest and id in by_id
    ]
    erasing = erasures.after_edits(author, old)
    return repeats + _add_versions(connection, author, list(by_id.values()), erasing)


def delete(connection: Connection, author: Author, document_id: str) -> list[int]:
    found = rows(
        connection,
        """
        DELETE FROM precontext.documents WHERE namespace = %s AND id = %s
        RETURNING latest_version, live_version
        """,
        (author.namespace, document_id),
    )
    versions = [version for row in found for version in row if version]
    job_ids = index.remove(connection, author, "version_id", versions)
    _delete_versions(connection, versions)
    jobs.erase_failures(connection, author.namespace, jobs.DOCUMENT_KINDS, [document_id])
    return job_ids


def pending_versions(connection: Connection, version_ids: Sequence[int]) -> list[PendingVersion]:
    """Those of the versions that no later write or delete has overtaken."""
    found = rows(
        connection,
        """
        SELECT version.id, document.id, document.live_version, version.format, version.encoding,
               version.title, version.filename, version.outline, version.text, blob.data
        FROM precontext.document_versions version
        JOIN precontext.documents document
            ON document.namespace = version.namespace AND document.id = version.document_id
        LEFT JOIN precontext.blobs blob ON blob.version_id = version.id AND version.outline IS NULL
        WHERE version.id = ANY(%s::bigint[]) ORDER BY version.id
        """,
        (list(version_ids),),
    )
    return [PendingVersion(*row) for row in found]


def lock_still_pending(
    connection: Connection, namespace: str, versions: Sequence[PendingVersion]
) -> list[PendingVersion]:
    latest = column(
        connection,
        """
        SELECT latest_version FROM precontext.documents
        WHERE namespace = %s AND id = ANY(%b::text[]) ORDER BY id FOR UPDATE
        """,
        (namespace, [version.document_id for version in versions]),
    )
    return [version for version in versions if version.id in latest]


def store_reading(
    connection: Connection, version_id: int, title: str | None, text: str, outline: Any
) -> None:
    """Keep what a worker has read from the version's source."""
    connection.execute(
        """
        UPDATE precontext.document_versions
        SET title = %s, outline = %s::json, text = %s
        WHERE id = %s::bigint
        """,
        (title, json.dumps(outline, ensure_ascii=False), text, version_id),
    )


def make_live(connection: Connection, author: Author, versions: Sequence[PendingVersion]) -> None:
    """Switch readers to locked versions, and remove those that they replace."""
    replaced = [version.replaces for version in versions if version.replaces]
    index.remove(connection, author, "version_id", replaced)
    _delete_versions(connection, replaced)
    connection.execute(
        """
        UPDATE precontext.documents SET live_version = latest_version
        WHERE namespace = %s AND id = ANY(%b::text[])
        """,
        (author.namespace, [version.document_id for version in versions]),
    )


def get(connection: Connection, namespace: str, document_id: str) -> Document | None:
    found = _describe(
        connection, ", version.text", "AND document.id = %s", [namespace, document_id]
    )
    return Document(*found[0]) if found else None


def original_bytes(connection: Connection, settings: Settings, version_id: int) -> bytes | None:
    """The file that the version was added as, wherever it is kept. None if it came as text."""
    query = "SELECT data, object FROM precontext.blobs WHERE version_id = %s::bigint"
    found: list[tuple[bytes | None, UUID | None]] = rows(connection, query, (version_id,))
    data, name = found[0] if found else (None, None)
    if data is None and name is not None:
        BlobStore(settings).download(name, content := BytesIO())
        return content.getvalue()
    return data


def read_span(
    connection: Connection,
    namespace: str,
    document_id: str,
    where: Mapping[str, Any] | None,
    start_char: int,
    chars: int,
) -> tuple[str | None, str, int] | None:
    """The title, a part of the text, and the whole text's length, if the filter admits them."""
    condition, parameters = version_matches(where)
    found = rows(
        connection,
        f"""
        SELECT title, substr(text, %s::integer + 1, %s::integer), length(text)
        FROM precontext.document_versions version WHERE {condition} AND id =
            (SELECT live_version FROM precontext.documents WHERE namespace = %s AND id = %s)
        """,
        [start_char, chars, *parameters, namespace, document_id],
    )
    return found[0] if found else None


def list_all(connection: Connection, namespace: str) -> list[DocumentInfo]:
    return [DocumentInfo(*row) for row in _describe(connection, "", "", [namespace])]


def _describe(
    connection: Connection, more_columns: str, condition: str, parameters: list[str]
) -> list[tuple[Any, ...]]:
    found = rows(
        connection,
        f"""
        SELECT document.id, version.title, version.metadata, job.status, job.error,
               document.latest_version,
               (SELECT count(*) FROM precontext.passages passage
                WHERE version_id = version.id AND {in_active_documents("document.namespace")})
               {more_columns}
        FROM precontext.documents document
        JOIN precontext.document_versions version
            ON version.id = coalesce(document.live_version, document.latest_version)
        LEFT JOIN precontext.jobs job ON job.id = document.latest_version
        WHERE document.namespace = %s {condition} ORDER BY document.id
        """,
        parameters,
    )
    return [(*row[:3], progress.public_status(row[3]), *row[4:]) for row in found]


def _add_versions(
    connection: Connection, author: Author, new: list[NewDocument], also: list[NewJob]
) -> list[int]:
    if not new:
        return []
    is_small = sum(document.size for document in new) <= BATCH_SIZE
    priority = Priority.SOON if is_small else Priority.BULK
    version_ids = jobs.add(
        connection,
        author,
        [NewJob(Kind.INDEX_DOCUMENT, document.id, priority, document.size) for document in new]
        + also,
    )[: len(new)]
    connection.execute(
        """
        WITH new AS (
            SELECT * FROM unnest(
                %(versions)b::bigint[], %(id)b::text[], %(fingerprint)b::bytea[],
                %(format)b::text[], %(encoding)b::text[], %(title)b::text[], %(filename)b::text[],
                %(metadata_json)b::text[], %(dates_json)b::text[], %(text)b::text[],
                %(data)b::bytea[]
            ) AS new (
                version_id, id, fingerprint, format, encoding, title, filename, metadata, dates,
                text, data
            )
        ), versions AS (
            INSERT INTO precontext.document_versions
                (id, namespace, document_id, format, encoding, title, filename, metadata, dates,
                 text)
            SELECT version_id, %(namespace)s, id, format, encoding, title, filename,
                   metadata::jsonb, dates::jsonb, text
            FROM new
        ), blobs AS (
            INSERT INTO precontext.blobs (version_id, namespace, data)
            SELECT version_id, %(namespace)s, data FROM new WHERE data IS NOT NULL
        )
        INSERT INTO precontext.documents (namespace, id, fingerprint, latest_version)
        SELECT %(namespace)s, id, fingerprint, version_id FROM new
        ON CONFLICT (namespace, id) DO UPDATE
        SET fingerprint = excluded.fingerprint, latest_version = excluded.latest_version
        """,
        {"namespace": author.namespace, "versions": version_ids}
        | {field: [getattr(document, field) for document in new] for field in _STORED_FIELDS},
    )
    return version_ids


def _delete_versions(connection: Connection, version_ids: list[int]) -> None:
    if version_ids:
        query = "DELETE FROM precontext.document_versions WHERE id = ANY(%s::bigint[])"
        connection.execute(query, (version_ids,))
