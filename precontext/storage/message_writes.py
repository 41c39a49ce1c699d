"""Adding, editing and deleting messages. Each write holds its conversation's lock."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta

from precontext.schemas.errors import NotFound
from precontext.schemas.messages import MessageBatch, NewMessage
from precontext.schemas.writes import MessageReference
from precontext.storage import conversations, index, jobs, scopes, standing_notes, summaries
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection, column, rows
from precontext.storage.jobs import BATCH_SIZE, Author, Kind, NewJob, Priority
from precontext.storage.messages import ID_DIGEST
from precontext.text.markup import speaker_of

# Any message costs about as much as this many more characters, whatever its length.
_SIZE_OF_ANY_MESSAGE = 150
_LARGEST_CHAT_SIZE = 4 * BATCH_SIZE


def put(connection: Connection, author: Author, batches: Sequence[MessageBatch]) -> list[int]:
    """Append new messages and apply edits. Repeats, and messages that were deleted, do nothing."""
    batches = [batch for batch in batches if batch.messages]
    if not batches:
        return []
    first_users = {batch.conversation: batch.user for batch in reversed(batches)}
    opened = conversations.open_locked(connection, author.namespace, first_users)
    latest: dict[tuple[int, str], NewMessage] = {}
    for batch in batches:
        conversation = opened[batch.conversation]
        conversation.check_user(batch.user)
        for message in batch.messages:
            slot = (conversation.key, message.id)
            latest[slot] = _as_edit(latest[slot], message) if slot in latest else message

    written = _upsert(connection, author.namespace, latest)
    if len(written) < len(latest):
        conversations.drop(connection, [each.key for each in opened.values()], only_empty=True)
    edited = [key for key, _, _, is_edit, _ in written if is_edit]
    summaries.hide_around(
        connection, [key for key, _, _, is_edit, is_late in written if is_edit or is_late]
    )
    standing_notes.delete_of_messages(connection, edited)
    job_ids = index.remove(connection, author, "message_key", edited)
    sizes: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for key, conversation_key, message_id, *_ in written:
        message = latest[conversation_key, message_id]
        sizes[conversation_key][key] = len(message.body_json) + _SIZE_OF_ANY_MESSAGE
    names = {conversation.key: conversation.id for conversation in opened.values()}
    indexing = [job for key in sizes for job in _indexing_jobs(names[key], sizes[key])]
    return job_ids + jobs.add(connection, author, indexing)


def delete_message(connection: Connection, author: Author, target: MessageReference) -> list[int]:
    conversation_id, message_id = target.conversation, target.id
    # Opening it also locks a conversation whose first message is only now being added.
    opened = conversations.open_locked(connection, author.namespace, {conversation_id: None})
    conversation = opened[conversation_id]
    connection.execute(
        f"""
        INSERT INTO precontext.message_tombstones (namespace, conversation, id_digest)
        VALUES (%s, %s, {ID_DIGEST.format("%s")}) ON CONFLICT DO NOTHING
        """,
        (author.namespace, conversation_id, message_id),
    )
    keys = column(
        connection,
        "SELECT key FROM precontext.messages WHERE conversation_key = %s::bigint AND id = %s",
        (conversation.key, message_id),
    )
    job_ids = index.remove(connection, author, "message_key", keys)
    if summaries.hide_around(connection, keys):
        job_ids.append(summaries.roll_up_later(connection, author, conversation))
    connection.execute("DELETE FROM precontext.messages WHERE key = ANY(%s::bigint[])", (keys,))
    if conversation.user is None:
        conversations.drop(connection, [conversation.key], only_empty=True)
    return job_ids


def delete_conversation(connection: Connection, author: Author, conversation_id: str) -> list[int]:
    conversation = conversations.find(connection, author.namespace, conversation_id, lock=True)
    if conversation is None:
        return []
    job_ids = []
    if conversation.user is None:
        index.drop_owner(connection, author.namespace, conversation.owner)
    else:
        query = "SELECT key FROM precontext.messages WHERE conversation_key = %s::bigint"
        keys = column(connection, query, (conversation.key,))
        job_ids = index.remove(connection, author, "message_key", keys)
    _bury(connection, [conversation])
    return job_ids


def delete_user(connection: Connection, author: Author, user: str) -> list[int]:
    owned = conversations.lock_of_user(connection, author.namespace, user)
    index.drop_owner(connection, author.namespace, scopes.owner_of_messages(None, user))
    standing_notes.delete_of_user(connection, author.namespace, user)
    _bury(connection, owned)
    return []


def set_pinned(
    connection: Connection, author: Author, target: MessageReference, pinned: bool
) -> list[int]:
    """Unpinning also lifts the pins that were detected in the message."""
    keys = column(
        connection,
        """
        UPDATE precontext.messages SET pinned = %s
        WHERE id = %s AND conversation_key =
            (SELECT key FROM precontext.conversations WHERE namespace = %s AND id = %s)
        RETURNING key
        """,
        (pinned, target.id, author.namespace, target.conversation),
    )
    if not keys:
        raise NotFound(f"The conversation {target.conversation!r} has no message {target.id!r}.")
    if not pinned:
        standing_notes.delete_of_messages(connection, keys, only_pins=True)
    return []


def _as_edit(earlier: NewMessage, later: NewMessage) -> NewMessage:
    pinned = earlier.pinned if later.pinned is None else later.pinned
    return later.model_copy(update={"created_at": earlier.created_at, "pinned": pinned})


def _upsert(
    connection: Connection, namespace: str, messages: dict[tuple[int, str], NewMessage]
) -> list[tuple[int, int, str, bool, bool]]:
    """Of each that is new or changed: key, conversation key, id, is it an edit, is it late."""
    described = [
        {
            "conversation_key": conversation_key,
            "id": message.id,
            "created_at": message.created_at and message.created_at.isoformat(),
            "utc_offset_seconds": _utc_offset(message),
            "role": message.role,
            "speaker": speaker_of(message.role, message.name),
            "pinned": bool(message.pinned),
            "fingerprint": "\\x" + message.fingerprint.hex(),
            "body": message.body_json,
        }
        for (conversation_key, _), message in messages.items()
    ]
    return rows(
        connection,
        f"""
        INSERT INTO precontext.messages AS message (
            namespace, conversation_key, id, created_at, utc_offset_seconds, role, speaker,
            pinned, fingerprint, body
        )
        SELECT %(namespace)s, conversation_key, id,
               -- A message without a time goes last, even after those of a clock that runs ahead.
               coalesce(created_at, greatest(statement_timestamp(), (
                   SELECT max(created_at) FROM precontext.messages
                   WHERE conversation_key = new.conversation_key
               ))),
               utc_offset_seconds, role, speaker, pinned, fingerprint, body::json
        FROM json_to_recordset(%(messages)s::json) AS new (
            conversation_key bigint, id text, created_at timestamptz, utc_offset_seconds integer,
            role text, speaker text, pinned boolean, fingerprint bytea, body text
        )
        WHERE (
            SELECT true FROM precontext.message_tombstones
            WHERE namespace = %(namespace)s AND id_digest = {ID_DIGEST.format("new.id")}
                AND conversation =
                    (SELECT id FROM precontext.conversations WHERE key = new.conversation_key)
        ) IS NULL
        ON CONFLICT (conversation_key, id) DO UPDATE
        SET body = excluded.body, fingerprint = excluded.fingerprint, role = excluded.role,
            speaker = excluded.speaker, notes = NULL, compacted = NULL,
            pinned = message.pinned OR excluded.pinned, revision = message.revision + 1,
            is_indexed = false, tokens = NULL, counted_with = NULL
        WHERE message.fingerprint <> excluded.fingerprint OR excluded.pinned > message.pinned
        RETURNING key, conversation_key, id, revision > 1, EXISTS (
            SELECT FROM precontext.messages other
            WHERE other.conversation_key = message.conversation_key
                AND other.created_at > message.created_at
        ) OR created_at < (
            SELECT folded_at FROM precontext.conversations WHERE key = message.conversation_key
        )
        """,
        {"namespace": namespace, "messages": json.dumps(described, ensure_ascii=False)},
    )


def _utc_offset(message: NewMessage) -> int:
    offset = message.created_at.utcoffset() if message.created_at else None
    return int((offset or timedelta()).total_seconds())


def _indexing_jobs(conversation: str, sizes: dict[int, int]) -> Iterator[NewJob]:
    """A job for each batch's worth of messages. An import gives way to live chat."""
    priority = Priority.CHAT if sum(sizes.values()) <= _LARGEST_CHAT_SIZE else Priority.BULK
    keys: list[int] = []
    total = 0
    for position, (key, size) in enumerate(sizes.items(), 1):
        keys.append(key)
        total += size
        if total >= BATCH_SIZE or position == len(sizes):
            yield NewJob(Kind.INDEX_MESSAGES, conversation, priority, total, {"keys": keys})
            keys, total = [], 0


def _bury(connection: Connection, gone: Sequence[Conversation]) -> None:
    """Delete conversations, and leave a tombstone for each of their messages."""
    keys = [conversation.key for conversation in gone]
    connection.execute(
        f"""
        INSERT INTO precontext.message_tombstones (namespace, conversation, id_digest)
        SELECT conversation.namespace, conversation.id, {ID_DIGEST.format("message.id")}
        FROM precontext.conversations conversation
        JOIN precontext.messages message ON message.conversation_key = conversation.key
        WHERE conversation.key = ANY(%s::bigint[]) ON CONFLICT DO NOTHING
        """,
        (keys,),
    )
    conversations.drop(connection, keys)
