"""Reading messages, and recording that they are indexed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cache
from typing import Any, NamedTuple

from precontext.schemas.messages import ChatMessage
from precontext.schemas.notes import Line, NoteKind
from precontext.storage import tombstones
from precontext.storage.conversations import Position
from precontext.storage.database import Connection, column, rows, scalar

StoredNote = tuple[str, NoteKind, float, int]
"""Text, kind, worth and tokens."""

_COLUMNS = """
    key, conversation_key, id, revision, speaker, pinned, tokens, counted_with, notes, fingerprint,
    coalesce(compacted, body), compacted IS NOT NULL, created_at, utc_offset_seconds
"""
_AFTER = "conversation_key = %s::bigint AND (created_at, key) > (%s, %s::bigint)"


class StoredMessage(NamedTuple):
    key: int
    conversation_key: int
    id: str
    revision: int
    speaker: str
    pinned: bool
    tokens: int | None
    """As a turn of a prompt; None until a worker has indexed it."""
    counted_with: str | None
    notes: list[StoredNote] | None
    fingerprint: bytes
    body: ChatMessage
    is_compacted: bool
    """The body is a large tool result's short form."""
    created_at: datetime
    """In the time zone that it was given in."""

    @property
    def role(self) -> str:
        return str(self.body["role"])

    @property
    def position(self) -> Position:
        return self.created_at, self.key

    def lines(self, age: int = 0) -> list[Line]:
        """Its notes, as lines of a summary."""
        origin = (self.speaker, self.id, self.created_at.isoformat())
        return [
            Line(
                text,
                kind,
                worth,
                worth,
                age,
                tokens,
                *origin,
                self.created_at.timestamp(),
                self.key,
                place,
            )
            for place, (text, kind, worth, tokens) in enumerate(self.notes or [])
        ]


@dataclass(frozen=True, slots=True)
class Indexed:
    message: StoredMessage
    tokens: int
    notes: list[StoredNote]
    compacted: ChatMessage | None


def zoned(row: tuple[Any, ...]) -> tuple[Any, ...]:
    """Join a row's last two fields, a time and its UTC offset in seconds, into one."""
    return (*row[:-2], row[-2].astimezone(_zone(row[-1])))


@cache
def _zone(offset_seconds: int | None) -> timezone:
    return timezone(timedelta(seconds=offset_seconds or 0))


def original(
    connection: Connection, namespace: str, conversation: str, message_id: str
) -> ChatMessage | None:
    body: ChatMessage | None = scalar(
        connection,
        """
        SELECT body FROM precontext.messages WHERE id = %s AND conversation_key =
            (SELECT key FROM precontext.conversations WHERE namespace = %s AND id = %s)
        """,
        (message_id, namespace, conversation),
    )
    return body


def all_of(connection: Connection, conversation_key: int) -> list[ChatMessage]:
    """As they were added, each with its id, time and pin."""
    query = """
        SELECT id, body, pinned, created_at, utc_offset_seconds FROM precontext.messages
        WHERE conversation_key = %s::bigint ORDER BY created_at, key
    """
    return [
        {"id": id, **body, "created_at": created_at.isoformat(), "pinned": pinned}
        for id, body, pinned, created_at in map(zoned, rows(connection, query, (conversation_key,)))
    ]


def latest(
    connection: Connection, conversation_key: int, after: Position, limit: int
) -> list[StoredMessage]:
    """In order, like all lists here."""
    condition = f"{_AFTER} ORDER BY created_at DESC, key DESC LIMIT %s::integer"
    return _select(connection, condition, (conversation_key, *after, limit))[::-1]


def earliest(
    connection: Connection, conversation_key: int, after: Position, limit: int
) -> list[StoredMessage]:
    condition = f"{_AFTER} ORDER BY created_at, key LIMIT %s::integer"
    return _select(connection, condition, (conversation_key, *after, limit))


def between(
    connection: Connection, conversation_key: int, after: Position, until: Position
) -> list[StoredMessage]:
    condition = f"{_AFTER} AND (created_at, key) <= (%s, %s::bigint) ORDER BY created_at, key"
    return _select(connection, condition, (conversation_key, *after, *until))


def count_after(connection: Connection, conversation_key: int, after: Position) -> int:
    query = f"SELECT count(*) FROM precontext.messages WHERE {_AFTER}"
    return int(scalar(connection, query, (conversation_key, *after)))


def last_from_user(connection: Connection, conversation_key: int) -> list[StoredMessage]:
    condition = """
        conversation_key = %s::bigint AND role = 'user' ORDER BY created_at DESC, key DESC LIMIT 1
    """
    return _select(connection, condition, (conversation_key,))


def pinned(connection: Connection, conversation_key: int, limit: int) -> list[StoredMessage]:
    condition = """
        conversation_key = %s::bigint AND pinned
        ORDER BY created_at DESC, key DESC LIMIT %s::integer
    """
    return _select(connection, condition, (conversation_key, limit))[::-1]


def known_ids(
    connection: Connection, namespace: str, conversation: str, ids: list[str]
) -> set[str]:
    """Those of the ids that are stored, or were until a delete."""
    query = """
        SELECT id FROM precontext.messages WHERE id = ANY(%b::text[]) AND conversation_key =
            (SELECT key FROM precontext.conversations WHERE namespace = %s AND id = %s)
    """
    deleted = tombstones.among(connection, namespace, [(conversation, id) for id in ids])
    return {
        *column(connection, query, (ids, namespace, conversation)),
        *(id for _, id in deleted if id),
    }


def unindexed(
    connection: Connection, keys: Sequence[int]
) -> list[tuple[StoredMessage, ChatMessage | None]]:
    """Each with the message before it; for a tool's result, the user's last one."""
    query = f"""
        SELECT (
            SELECT body FROM precontext.messages earlier
            WHERE earlier.conversation_key = message.conversation_key
                AND (earlier.created_at, earlier.key) < (message.created_at, message.key)
                AND (message.role <> 'tool' OR earlier.role = 'user')
            ORDER BY created_at DESC, key DESC LIMIT 1
        ), {_COLUMNS}
        FROM precontext.messages message
        WHERE key = ANY(%s::bigint[]) AND is_indexed IS NOT TRUE ORDER BY created_at, key
    """
    return [
        (StoredMessage._make(zoned(row[1:])), row[0])
        for row in rows(connection, query, (list(keys),))
    ]


def count_unindexed(connection: Connection, conversation_key: int) -> int:
    query = """
        SELECT count(*) FROM precontext.messages
        WHERE conversation_key = %s::bigint AND NOT is_indexed
    """
    return int(scalar(connection, query, (conversation_key,)))


def mark_indexed(connection: Connection, indexed: Sequence[Indexed], counted_with: str) -> set[int]:
    """Returns the keys of those that nobody has edited, deleted or indexed since they were read."""
    described = [
        {
            "key": each.message.key,
            "revision": each.message.revision,
            "tokens": each.tokens,
            "notes": each.notes,
            "compacted": each.compacted,
        }
        for each in indexed
    ]
    marked = column(
        connection,
        """
        UPDATE precontext.messages message
        SET is_indexed = true, tokens = new.tokens,
            notes = coalesce(message.notes, new.notes),  -- An imported one has its own.
            compacted = new.compacted, counted_with = %s
        FROM json_to_recordset(%s::json)
            AS new (key bigint, revision integer, tokens integer, notes json, compacted json)
        WHERE message.key = new.key AND message.revision = new.revision
            AND message.is_indexed IS NOT TRUE
        RETURNING message.key
        """,
        (counted_with, json.dumps(described, ensure_ascii=False)),
    )
    return set(marked)


def mark_unindexable(connection: Connection, keys: Sequence[int]) -> None:
    """Give messages whose job has failed a rough size, so that the summary can move past them."""
    connection.execute(
        """
        UPDATE precontext.messages SET tokens = octet_length(body::text) / 4
        WHERE key = ANY(%s::bigint[]) AND is_indexed IS NOT TRUE
        """,
        (list(keys),),
    )


def drop_note(connection: Connection, key: int, text: str) -> None:
    """A model's fact may be only a part of the note's sentence."""
    connection.execute(
        """
        UPDATE precontext.messages SET notes = (
            SELECT coalesce(json_agg(note), '[]') FROM json_array_elements(notes) note
            WHERE strpos(lower(note->>0), lower(%s)) = 0
        ) WHERE key = %s::bigint
        """,
        (text.rstrip(".!。！"), key),
    )


def _select(connection: Connection, condition: str, parameters: Any) -> list[StoredMessage]:
    query = f"SELECT {_COLUMNS} FROM precontext.messages WHERE {condition}"
    return [StoredMessage._make(zoned(row)) for row in rows(connection, query, parameters)]
