"""Reading messages, and recording that they are indexed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

from precontext.schemas.messages import ChatMessage
from precontext.storage.database import Connection, column, rows, scalar

COLUMNS = """
    message.key, message.conversation_key, message.id, message.revision, message.pinned,
    message.tokens, message.counted_with, message.body, message.created_at,
    message.utc_offset_seconds
"""


@dataclass(frozen=True, slots=True)
class StoredMessage:
    key: int
    conversation_key: int
    id: str
    revision: int
    pinned: bool
    tokens: int | None
    """As a turn of a prompt; None until a worker has counted it."""
    counted_with: str | None
    body: ChatMessage
    created_at: datetime
    """In the time zone that it was given in."""


def from_row(row: Sequence[Any]) -> StoredMessage:
    *fields, created_at, utc_offset_seconds = row
    fields.append(created_at.astimezone(timezone(timedelta(seconds=utc_offset_seconds))))
    return StoredMessage(*fields)


def all_of(connection: Connection, conversation_key: int) -> list[StoredMessage]:
    return _select(
        connection, "conversation_key = %s::bigint ORDER BY created_at, key", (conversation_key,)
    )


def latest(connection: Connection, conversation_key: int, limit: int) -> list[StoredMessage]:
    """In order."""
    return _select(
        connection,
        "conversation_key = %s::bigint ORDER BY created_at DESC, key DESC LIMIT %s::integer",
        (conversation_key, limit),
    )[::-1]


def last_from_user(connection: Connection, conversation_key: int) -> list[StoredMessage]:
    return _select(
        connection,
        """
        conversation_key = %s::bigint AND body->>'role' = 'user'
        ORDER BY created_at DESC, key DESC LIMIT 1
        """,
        (conversation_key,),
    )


def unindexed(connection: Connection, keys: Sequence[int]) -> list[StoredMessage]:
    condition = "key = ANY(%s::bigint[]) AND is_indexed IS NOT TRUE ORDER BY created_at, key"
    return _select(connection, condition, (list(keys),))


def count_unindexed(connection: Connection, conversation_key: int) -> int:
    query = """
        SELECT count(*) FROM precontext.messages
        WHERE conversation_key = %s::bigint AND NOT is_indexed
    """
    return int(scalar(connection, query, (conversation_key,)))


def mark_indexed(
    connection: Connection,
    messages: Sequence[StoredMessage],
    tokens: Mapping[int, int],
    counted_with: str,
) -> set[int]:
    """Returns the keys of those that nobody has edited, deleted or indexed since they were read."""
    keys = [message.key for message in messages]
    marked = column(
        connection,
        """
        UPDATE precontext.messages message
        SET is_indexed = true, tokens = new.tokens, counted_with = %s
        FROM unnest(%b::bigint[], %b::integer[], %b::integer[]) AS new (key, revision, tokens)
        WHERE message.key = new.key AND message.revision = new.revision
            AND message.is_indexed IS NOT TRUE
        RETURNING message.key
        """,
        (counted_with, keys, [each.revision for each in messages], [tokens[key] for key in keys]),
    )
    return set(marked)


def _select(connection: Connection, condition: str, parameters: Any) -> list[StoredMessage]:
    query = f"SELECT {COLUMNS} FROM precontext.messages message WHERE {condition}"
    return [from_row(row) for row in rows(connection, query, parameters)]
