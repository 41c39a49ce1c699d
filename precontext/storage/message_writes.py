"""Adding, editing and pinning messages. Adding and editing hold the conversation's lock."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from precontext.schemas.errors import NotFound
from precontext.schemas.messages import MessageBatch, NewMessage
from precontext.schemas.writes import MessageReference
from precontext.storage import (
    conversations,
    erasures,
    index,
    jobs,
    standing_notes,
    summaries,
    tombstones,
)
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection, column, rows
from precontext.storage.erasures import name_of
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
