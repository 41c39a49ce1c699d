"""A namespace's documents, conversations, memories and usage, as the records of an export."""

from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from precontext.schemas import exports
from precontext.schemas.usage import NewUsage
from precontext.settings import Settings
from precontext.storage import scopes
from precontext.storage.database import Connection, rows
from precontext.storage.documents import original_bytes
from precontext.storage.messages import zoned

_DIGESTS_IN_A_RECORD = 20_000
_MESSAGES_AT_ONCE = 20  # One may have millions of characters.

_LINKS = """
    ARRAY(SELECT id FROM precontext.standing_notes WHERE superseded_by = note.key ORDER BY key)
        AS replaces,
    (SELECT id FROM precontext.standing_notes WHERE key = note.superseded_by) AS replaced_by
"""


def pages(
    connection: Connection, query: str, parameters: Any, size: int = 1_000
) -> Iterator[list[tuple[Any, ...]]]:
    """The rows, a few at a time. Other queries may run in between. The transaction closes it."""
    cursor = f"precontext_{uuid4().hex}"
    connection.execute(f"DECLARE {cursor} NO SCROLL CURSOR FOR {query}", parameters, prepare=False)
    while page := connection.execute(f"FETCH {size:d} FROM {cursor}", prepare=False).fetchall():
        yield page
    connection.execute(f"CLOSE {cursor}", prepare=False)


def each_row(
    connection: Connection, query: str, parameters: Any, size: int = 1_000
) -> Iterator[tuple[Any, ...]]:
    return (row for page in pages(connection, query, parameters, size) for row in page)


def index(connection: Connection, namespace: str) -> Iterator[exports.Index]:
    if active := scopes.generation(connection, namespace):
        yield exports.Index(
            embedder=active.embedder,
            chunk_tokens=active.chunk_tokens,
            chunk_overlap_tokens=active.overlap_tokens,
        )


def digests(connection: Connection, namespace: str) -> Iterator[exports.Record]:
    """What keeps a redelivery from bringing a message back, or from counting twice."""
    tables = {"message_tombstones": exports.Tombstones, "seen_events": exports.SeenEvents}
    for table, record in tables.items():
        query = f"SELECT digest FROM precontext.{table} WHERE namespace = %s ORDER BY digest"
        for page in pages(connection, query, (namespace,), _DIGESTS_IN_A_RECORD):
            yield record(digests=[digest.hex() for (digest,) in page])


def documents(
    connection: Connection, namespace: str, settings: Settings, *, incoming: bool
) -> Iterator[exports.Document]:
    """The versions that readers see or else the first; or those that are to replace them."""
    query = f"""
        SELECT {"latest_version" if incoming else "coalesce(live_version, latest_version)"},
               id, fingerprint, live_version <> latest_version
        FROM precontext.documents
        WHERE namespace = %s {"AND live_version <> latest_version" * incoming} ORDER BY 1
    """
    for version, id, fingerprint, has_two in each_row(connection, query, (namespace,)):
        stage: exports.Stage = "incoming" if incoming else "outgoing" if has_two else "only"
        source = _version(connection, settings, version)
        yield exports.Document(id=id, fingerprint=fingerprint.hex(), stage=stage, **source)


def conversations(connection: Connection, namespace: str) -> Iterator[exports.Record]:
    """Each owner's messages come in the order of their times, so none arrives late."""
    query = """
        SELECT id, user_id FROM precontext.conversations empty
        WHERE namespace = %s AND user_id IS NOT NULL
            AND NOT EXISTS (SELECT FROM precontext.messages WHERE conversation_key = empty.key)
        ORDER BY id
    """
    for id, user in each_row(connection, query, (namespace,)):
        yield exports.Conversation(id=id, user=user)
    query = f"""
        SELECT conversation.id, user_id, message.id, pinned, body,
               CASE WHEN is_indexed THEN coalesce(notes, '[]') ELSE notes END,
               (SELECT json_agg(note) FROM (
                   SELECT id, text, kind, worth, user_id IS NULL AS is_pin, {_LINKS}
                   FROM precontext.standing_notes note WHERE message_key = message.key ORDER BY key
               ) note),
               EXISTS (SELECT FROM precontext.forgotten_sources WHERE message_key = message.key),
               created_at, utc_offset_seconds
        FROM precontext.conversations conversation
        JOIN precontext.messages message ON conversation_key = conversation.key
        WHERE conversation.namespace = %s
        ORDER BY user_id, CASE WHEN user_id IS NULL THEN conversation.id END,
                 created_at, message.key
    """
    for row in map(zoned, each_row(connection, query, (namespace,), _MESSAGES_AT_ONCE)):
        conversation, user, id, pinned, body, notes, standing, has_forgotten, created_at = row
        yield exports.Message(
            **{"conversation": conversation, "user": user, "id": id, "body": body},
            created_at=created_at,
            pinned=pinned,
            notes=notes
            and [exports.Note(text=text, kind=kind, worth=worth) for text, kind, worth, _ in notes],
            standing=standing or [],
            has_forgotten=has_forgotten,
        )


def memories(connection: Connection, namespace: str) -> Iterator[exports.Memory]:
    names = ("user", "id", "text", "created_at", "replaces", "replaced_by")
    query = f"""
        SELECT user_id, id, text, created_at, {_LINKS} FROM precontext.standing_notes note
        WHERE namespace = %s AND user_id IS NOT NULL AND message_key IS NULL ORDER BY key
    """
    for row in each_row(connection, query, (namespace,)):
        yield exports.Memory(**dict(zip(names, row, strict=True)))


def usage(connection: Connection, namespace: str) -> Iterator[exports.Usage]:
    names = list(NewUsage.model_fields)
    query = f"""
        SELECT {", ".join(names)} FROM precontext.usage WHERE namespace = %s ORDER BY created_at
    """
    for row in each_row(connection, query, (namespace,)):
        yield exports.Usage(request=NewUsage(**dict(zip(names, row, strict=True))))


def _version(connection: Connection, settings: Settings, version_id: int) -> dict[str, Any]:
    names = ("format", "encoding", "title", "filename", "metadata")
    data = original_bytes(connection, settings, version_id)
    query = f"""
        SELECT {", ".join(names)}, CASE WHEN %(is_text)s THEN text END,
               CASE WHEN %(is_text)s AND format = 'html' THEN outline->0 END
        FROM precontext.document_versions WHERE id = %(id)s::bigint
    """
    (row,) = rows(connection, query, {"is_text": data is None, "id": version_id})
    return dict(zip((*names, "text", "sections"), row, strict=True)) | {"data": data}
