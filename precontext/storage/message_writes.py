"""Adding, editing and deleting messages. Each write holds its conversation's lock."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from precontext.schemas.errors import NotFound
from precontext.schemas.messages import MessageBatch, NewMessage
from precontext.schemas.writes import MemoryReference, MessageReference
from precontext.storage import (
    conversations,
    erasures,
    index,
    jobs,
    messages,
    scopes,
    standing_notes,
    summaries,
    tombstones,
)
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection, column, int_array, rows
from precontext.storage.erasures import Deletion, name_of
from precontext.storage.jobs import BATCH_SIZE, Author, Kind, NewJob, Priority
from precontext.text.markup import speaker_of

# Any message costs about as much as this many more characters, whatever its length.
_SIZE_OF_ANY_MESSAGE = 150
_LARGEST_CHAT_SIZE = 4 * BATCH_SIZE
_CLOCKS_DIFFER_BY = timedelta(minutes=5)


def put(connection: Connection, author: Author, batches: Sequence[MessageBatch]) -> list[int]:
    """Append new messages and apply edits. Repeats, and messages that were deleted, do nothing."""
    batches = [batch for batch in batches if batch.messages]
    if not batches:
        return []
    first_users = {batch.conversation: batch.user for batch in reversed(batches)}
    opened = conversations.open_locked(connection, author.namespace, first_users)
    for batch in batches:
        opened[batch.conversation].check_user(batch.user)
    latest = _latest_versions(connection, author.namespace, batches, opened)
    written = _upsert(connection, author.namespace, latest)
    if not {key for key, _ in latest} >= {each.key for each in opened.values()}:
        conversations.drop(connection, [each.key for each in opened.values()], only_empty=True)
    for (key, message_id), message in latest.items():
        if message.pinned:
            _set_pinned(connection, key, message_id, True)
    edited = [key for key, _, _, is_edit, *_ in written if is_edit]
    summaries.hide_around(
        connection, [key for key, _, _, is_edit, is_late, _ in written if is_edit or is_late]
    )
    outdated = [key for key, _, _, is_edit, _, has_notes in written if is_edit and not has_notes]
    standing_notes.delete_of_messages(connection, outdated)
    job_ids = index.remove(connection, author, "message_key", edited)
    sizes: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for key, conversation_key, message_id, *_ in written:
        message = latest[conversation_key, message_id]
        sizes[conversation_key][key] = len(message.body_json) + _SIZE_OF_ANY_MESSAGE
    names = {conversation.key: conversation.id for conversation in opened.values()}
    indexing = [job for key in sizes for job in _indexing_jobs(names[key], sizes[key])]
    edits = [(key, id) for _, key, id, is_edit, *_ in written if is_edit]
    old = [name_of("message", names[key], each) for key, id in edits for each in (id, None)]
    erasing = erasures.after_edits(author, old, {key for key, _ in edits})
    return job_ids + jobs.add(connection, author, erasing + indexing)[len(erasing) :]


def delete_message(connection: Connection, author: Author, target: MessageReference) -> list[int]:
    conversation_id, message_id = target.conversation, target.id
    deletion = Deletion(connection, author)
    # Opening it also locks a conversation whose first message is only now being added.
    opened = conversations.open_locked(connection, author.namespace, {conversation_id: None})
    conversation = opened[conversation_id]
    tombstones.leave(connection, author.namespace, [(conversation_id, message_id)])
    keys = column(
        connection,
        "SELECT key FROM precontext.messages WHERE conversation_key = %s::bigint AND id = %s",
        (conversation.key, message_id),
    )
    job_ids = index.remove(connection, author, "message_key", keys)
    if summaries.hide_around(connection, keys):
        job_ids.append(summaries.roll_up_later(connection, author, conversation))
    standing_notes.delete_of_messages(connection, keys)
    connection.execute("DELETE FROM precontext.messages WHERE key = ANY(%s::bigint[])", (keys,))
    if conversation.user is None and conversations.drop(
        connection, [conversation.key], only_empty=True
    ):
        # Its scope and its failed jobs have its id, and no later delete would find them.
        index.drop_owner(connection, author.namespace, conversation.owner)
        jobs.erase_failures(
            connection, author.namespace, jobs.CONVERSATION_KINDS, [conversation.id]
        )
    # A refused message without an id may be an earlier attempt at this one.
    names = [name_of("message", conversation_id, id) for id in (message_id, None)]
    return job_ids + deletion.finish(names[0], names[1:], [conversation.key])


def delete_conversation(connection: Connection, author: Author, conversation_id: str) -> list[int]:
    deletion, name = Deletion(connection, author), name_of("conversation", conversation_id)
    conversation = conversations.find(connection, author.namespace, conversation_id, lock=True)
    if conversation is None:
        return deletion.finish(name)
    job_ids = []
    if conversation.user is None:
        index.drop_owner(connection, author.namespace, conversation.owner)
    else:
        query = "SELECT key FROM precontext.messages WHERE conversation_key = %s::bigint"
        keys = column(connection, query, (conversation.key,))
        job_ids = index.remove(connection, author, "message_key", keys)
        standing_notes.delete_of_messages(connection, keys)
    _bury(connection, author.namespace, [conversation])
    return job_ids + deletion.finish(name)


def delete_user(connection: Connection, author: Author, user: str) -> list[int]:
    deletion = Deletion(connection, author)
    owned = conversations.lock_of_user(connection, author.namespace, user)
    index.drop_owner(connection, author.namespace, scopes.owner_of_messages(None, user))
    standing_notes.delete_of_user(connection, author.namespace, user)
    _bury(connection, author.namespace, owned)
    # A reply that is still on its way has no user on it, and must not start these afresh.
    tombstones.leave(connection, author.namespace, [(each.id, None) for each in owned])
    return deletion.finish(
        name_of("user", user), [name_of("conversation", each.id) for each in owned]
    )


def set_pinned(
    connection: Connection, author: Author, target: MessageReference, pinned: bool
) -> list[int]:
    """Unpinning also lifts the pins that were detected in the message."""
    conversation = conversations.find(connection, author.namespace, target.conversation)
    keys = _set_pinned(connection, conversation.key, target.id, pinned) if conversation else []
    if not keys:
        raise NotFound(f"The conversation {target.conversation!r} has no message {target.id!r}.")
    if not pinned:
        standing_notes.delete_of_messages(connection, keys, only_pins=True)
    return []


def forget(connection: Connection, author: Author, target: MemoryReference) -> list[int]:
    """Take the fact out of the user's memory, and out of its conversation's summary."""
    deletion = Deletion(connection, author)
    job_ids, keys = [], []
    for conversation_key, message_key, text in standing_notes.forget(
        connection, author.namespace, target
    ):
        for conversation in conversations.lock(connection, [conversation_key]).values():
            keys.append(conversation_key)
            messages.drop_note(connection, message_key, text)
            if summaries.hide_around(connection, [message_key]):
                job_ids.append(summaries.roll_up_later(connection, author, conversation))
    names = [name_of("memory", target.user, id) for id in (target.id, None)]
    return job_ids + deletion.finish(names[0], names[1:], keys)


def _set_pinned(
    connection: Connection, conversation_key: int, message_id: str, pinned: bool
) -> list[int]:
    query = """
        UPDATE precontext.messages SET pinned = %s WHERE conversation_key = %s::bigint AND id = %s
        RETURNING key
    """
    return column(connection, query, (pinned, conversation_key, message_id))


def _latest_versions(
    connection: Connection,
    namespace: str,
    batches: Sequence[MessageBatch],
    opened: dict[str, Conversation],
) -> dict[tuple[int, str], NewMessage]:
    """By conversation key and id, without those that were deleted."""
    names: list[tombstones.Name] = [
        (each.conversation, one.id) for each in batches for one in each.messages
    ]
    ownerless = [(each.id, None) for each in opened.values() if each.user is None]
    deleted = tombstones.among(connection, namespace, [*names, *ownerless])
    latest: dict[tuple[int, str], NewMessage] = {}
    for batch in batches:
        for message in _in_given_order(batch.messages):
            if deleted.isdisjoint([(batch.conversation, message.id), (batch.conversation, None)]):
                slot = (opened[batch.conversation].key, message.id)
                latest[slot] = _as_edit(latest[slot], message) if slot in latest else message
    return latest


def _in_given_order(batch: list[NewMessage]) -> list[NewMessage]:
    """Date the undated like their neighbours, where the time of arrival would reorder them."""
    if all(message.created_at for message in batch) or not any(
        message.created_at for message in batch
    ):
        return batch
    now = datetime.now(UTC)
    times = [message.created_at for message in batch]
    for position in range(1, len(times)):
        if not times[position] and (earlier := times[position - 1]) and earlier > now:
            times[position] = earlier
    for position in reversed(range(len(times) - 1)):
        if (
            not times[position]
            and (later := times[position + 1])
            and abs(now - later) < _CLOCKS_DIFFER_BY
        ):
            times[position] = later
    return [
        each.model_copy(update={"created_at": time})
        for each, time in zip(batch, times, strict=True)
    ]


def _as_edit(earlier: NewMessage, later: NewMessage) -> NewMessage:
    pinned = earlier.pinned if later.pinned is None else later.pinned
    return later.model_copy(update={"created_at": earlier.created_at, "pinned": pinned})


def _upsert(
    connection: Connection, namespace: str, new: dict[tuple[int, str], NewMessage]
) -> list[tuple[int, int, str, bool, bool, bool]]:
    """Of each that is written: key, conversation key, id, is it an edit, is it late, has notes."""
    described = [
        {
            "conversation_key": conversation_key,
            "id": message.id,
            "created_at": message.created_at and message.created_at.isoformat(),
            "utc_offset_seconds": _utc_offset(message),
            "role": message.role,
            "speaker": speaker_of(message.role, message.name),
            "fingerprint": "\\x" + message.fingerprint.hex(),
            "body": message.body_json,
        }
        for (conversation_key, _), message in new.items()
    ]
    return rows(
        connection,
        """
        INSERT INTO precontext.messages AS message (
            namespace, conversation_key, id, created_at, utc_offset_seconds, role, speaker,
            pinned, fingerprint, body
        )
        SELECT %(namespace)s, conversation_key, id,
               CASE
                   -- Without a time it goes last, even after those of a clock that runs ahead.
                   WHEN created_at IS NULL THEN greatest(statement_timestamp(), latest)
                   -- A time in whole seconds doesn't put it before others of that second.
                   WHEN created_at = date_trunc('second', latest) THEN latest
                   ELSE created_at
               END,
               utc_offset_seconds, role, speaker, false, fingerprint, body::json
        FROM json_to_recordset(%(messages)s::json) AS new (
            conversation_key bigint, id text, created_at timestamptz, utc_offset_seconds integer,
            role text, speaker text, fingerprint bytea, body text
        ), LATERAL (
            SELECT max(created_at) AS latest FROM precontext.messages
            WHERE conversation_key = new.conversation_key
        ) stored
        ON CONFLICT (conversation_key, id) DO UPDATE
        SET body = excluded.body, fingerprint = excluded.fingerprint, role = excluded.role,
            speaker = excluded.speaker, compacted = NULL,
            -- Noting an imported message afresh would bring back what was forgotten.
            notes = CASE WHEN message.fingerprint = excluded.fingerprint THEN message.notes END,
            revision = message.revision + 1, is_indexed = false, tokens = NULL, counted_with = NULL
        -- An edit, or a repeat of one whose job has failed.
        WHERE message.fingerprint <> excluded.fingerprint
            OR (NOT message.is_indexed AND message.tokens IS NOT NULL)
        RETURNING key, conversation_key, id, revision > 1, EXISTS (
            SELECT FROM precontext.messages other
            WHERE other.conversation_key = message.conversation_key
                AND other.created_at > message.created_at
        ) OR created_at < (
            SELECT folded_at FROM precontext.conversations WHERE key = message.conversation_key
        ), notes IS NOT NULL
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


def _bury(connection: Connection, namespace: str, gone: Sequence[Conversation]) -> None:
    """Delete conversations, and leave a tombstone for each of their messages."""
    names = {conversation.key: conversation.id for conversation in gone}
    query = """
        SELECT conversation_key, id FROM precontext.messages
        WHERE conversation_key = ANY(%s::bigint[])
    """
    found = rows(connection, query, (int_array(names),))
    tombstones.leave(connection, namespace, [(names[key], id) for key, id in found])
    conversations.drop(connection, list(names))
    jobs.erase_failures(connection, namespace, jobs.CONVERSATION_KINDS, [each.id for each in gone])
