"""What a generation that is being built has yet to index.

The list starts with all that the namespace has, and every job that indexes something for the
active generation adds it here in the same transaction. An empty list thus means a complete index.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from precontext.schemas.messages import ChatMessage
from precontext.storage import scopes
from precontext.storage.database import Connection, column, rows, scalar
from precontext.storage.documents import PendingVersion
from precontext.storage.passages import SourceColumn


class SourceKind(StrEnum):
    DOCUMENT = "document"
    MESSAGE = "message"
    """With the pins and memories that came from it."""
    MEMORY = "memory"
    """One from `remember`."""


# The key and the rough size in bytes of the source `listed`, if it exists.
_SIZES = {
    SourceKind.DOCUMENT: """
        SELECT id, octet_length(text) FROM precontext.document_versions WHERE id = listed.key
    """,
    SourceKind.MESSAGE: "SELECT key, 4 * tokens FROM precontext.messages WHERE key = listed.key",
    SourceKind.MEMORY: """
        SELECT key, octet_length(text) FROM precontext.standing_notes WHERE key = listed.key
    """,
}
_KEYS_IN_THE_NAMESPACE = {
    SourceKind.DOCUMENT: """
        SELECT live_version FROM precontext.documents WHERE namespace = %(namespace)s
    """,
    SourceKind.MESSAGE: """
        SELECT message.key FROM precontext.conversations conversation
        JOIN precontext.messages message ON message.conversation_key = conversation.key
        WHERE conversation.namespace = %(namespace)s
    """,
    SourceKind.MEMORY: """
        SELECT key FROM precontext.standing_notes
        WHERE namespace = %(namespace)s AND user_id IS NOT NULL AND message_key IS NULL
    """,
}
# Any source costs about as much as this many more bytes, whatever its length.
_SIZE_OF_ANY_SOURCE = 150


@dataclass(frozen=True, slots=True)
class Entry:
    id: int
    kind: SourceKind
    key: int
    size: int


@dataclass(frozen=True, slots=True)
class IndexedMessage:
    key: int
    conversation_key: int
    revision: int
    owner: str
    body: ChatMessage


def add_all(connection: Connection, namespace: str, generation_id: int) -> None:
    """List the namespace's sources, unless that has been done."""
    query = """
        SELECT true FROM precontext.generations WHERE id = %s::bigint AND source_count IS NULL
    """
    if scalar(connection, query, (generation_id,)):
        count = sum(
            _insert(connection, namespace, generation_id, kind, keys, [])
            for kind, keys in _KEYS_IN_THE_NAMESPACE.items()
        )
        query = "UPDATE precontext.generations SET source_count = %s::bigint WHERE id = %s::bigint"
        connection.execute(query, (count, generation_id))


def add(
    connection: Connection,
    namespace: str,
    generation_id: int | None,
    kind: SourceKind,
    keys: Sequence[int],
) -> None:
    """Does nothing unless a generation is being built."""
    if generation_id is not None and keys:
        given = "SELECT unnest(%(keys)s::bigint[])"
        _insert(connection, namespace, generation_id, kind, given, keys)


def first(connection: Connection, generation_id: int, limit: int) -> list[Entry]:
    return _entries(connection, generation_id, "ORDER BY id LIMIT %s::integer", limit)


def among(connection: Connection, generation_id: int, ids: Sequence[int]) -> list[Entry]:
    return _entries(connection, generation_id, "AND id = ANY(%s::bigint[])", list(ids))


def strike(connection: Connection, generation_id: int, done: Sequence[Entry]) -> None:
    query = """
        DELETE FROM precontext.reindex_backlog
        WHERE generation_id = %s::bigint AND id = ANY(%s::bigint[])
    """
    connection.execute(query, (generation_id, [entry.id for entry in done]))


def not_yet_in(
    connection: Connection, generation_id: int, source_column: SourceColumn, keys: Sequence[int]
) -> list[int]:
    """Those of the sources that have no passage in the generation."""
    query = f"""
        SELECT DISTINCT key FROM unnest(%s::bigint[]) source (key) WHERE NOT EXISTS (
            SELECT FROM precontext.passages passage WHERE {source_column} = source.key
                AND (SELECT generation_id FROM precontext.scopes WHERE id = passage.scope_id)
                    = %s::bigint
        ) ORDER BY key
    """
    return column(connection, query, (list(keys), generation_id))


def lock_live(
    connection: Connection, namespace: str, versions: Sequence[PendingVersion]
) -> list[int]:
    """The ids of those that readers still see. None is replaced before the transaction ends."""
    query = """
        SELECT live_version FROM precontext.documents
        WHERE namespace = %s AND id = ANY(%b::text[]) ORDER BY id FOR UPDATE
    """
    live = column(connection, query, (namespace, [version.document_id for version in versions]))
    return [version.id for version in versions if version.id in live]


def indexed_messages(connection: Connection, keys: Sequence[int]) -> list[IndexedMessage]:
    """Whole, also where prompts show a short form. An edit is listed anew once it is indexed."""
    query = """
        SELECT message.key, conversation.key, message.revision, conversation.id,
               conversation.user_id, message.body
        FROM precontext.messages message
        JOIN precontext.conversations conversation ON conversation.key = message.conversation_key
        WHERE message.key = ANY(%s::bigint[]) AND message.is_indexed ORDER BY message.key
    """
    return [
        IndexedMessage(key, conversation_key, revision, scopes.owner_of_messages(id, user), body)
        for key, conversation_key, revision, id, user, body in rows(
            connection, query, (list(keys),)
        )
    ]


def _insert(
    connection: Connection,
    namespace: str,
    generation_id: int,
    kind: SourceKind,
    keys_query: str,
    keys: Sequence[int],
) -> int:
    return connection.execute(
        f"""
        INSERT INTO precontext.reindex_backlog (generation_id, namespace, kind, key, size)
        SELECT %(generation)s::bigint, %(namespace)s, '{kind}', source.key,
               coalesce(source.size, 0) + {_SIZE_OF_ANY_SOURCE}
        FROM ({keys_query}) listed (key), LATERAL ({_SIZES[kind]}) source (key, size)
        """,
        {"generation": generation_id, "namespace": namespace, "keys": list(keys)},
    ).rowcount


def _entries(
    connection: Connection, generation_id: int, choice: str, value: int | list[int]
) -> list[Entry]:
    query = f"""
        SELECT id, kind, key, size FROM precontext.reindex_backlog
        WHERE generation_id = %s::bigint {choice}
    """
    found = rows(connection, query, (generation_id, value))
    return [Entry(id, SourceKind(kind), key, size) for id, kind, key, size in found]
