"""The standing notes that a model's facts are weighed against."""

from collections.abc import Sequence

from precontext.storage.database import Connection, column, rows
from precontext.storage.messages import StoredMessage


def pins_from(connection: Connection, message_keys: Sequence[int]) -> list[str]:
    """Superseded ones too."""
    query = """
        SELECT text FROM precontext.standing_notes
        WHERE message_key = ANY(%s::bigint[]) AND user_id IS NULL ORDER BY key
    """
    return column(connection, query, (list(message_keys),))


def replaceable(
    connection: Connection, namespace: str, user: str, until: StoredMessage, limit: int
) -> dict[str, int]:
    """Keys by text, newest first. What the caller asked to remember is not among them."""
    found = rows(
        connection,
        """
        SELECT text, key FROM precontext.standing_notes
        WHERE namespace = %s AND user_id = %s AND superseded_by IS NULL
            AND message_key IS NOT NULL AND created_at <= %s
        ORDER BY created_at DESC, key DESC LIMIT %s::integer
        """,
        (namespace, user, until.created_at, limit),
    )
    return dict(found)


def memories_from(connection: Connection, message_key: int) -> list[tuple[int, str]]:
    """Keys and texts, superseded ones too."""
    query = """
        SELECT key, text FROM precontext.standing_notes
        WHERE message_key = %s::bigint AND user_id IS NOT NULL ORDER BY key
    """
    return rows(connection, query, (message_key,))


def outdated_by(connection: Connection, key: int, candidates: Sequence[int]) -> list[int]:
    """Those of the candidates that still stand, and were said before this standing memory."""
    return column(
        connection,
        """
        SELECT old.key FROM precontext.standing_notes old, precontext.standing_notes new
        WHERE new.key = %s::bigint AND old.key = ANY(%s::bigint[])
            AND old.superseded_by IS NULL AND new.superseded_by IS NULL
            AND old.message_key IS NOT NULL
            AND (old.created_at, old.message_key) < (new.created_at, new.message_key)
        """,
        (key, list(candidates)),
    )


def forgotten_among(connection: Connection, message_keys: Sequence[int]) -> set[int]:
    """The messages of which a memory was forgotten."""
    query = """
        SELECT message_key FROM precontext.forgotten_sources WHERE message_key = ANY(%s::bigint[])
    """
    return set(column(connection, query, (list(message_keys),)))
