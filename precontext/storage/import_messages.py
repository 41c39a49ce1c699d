"""Imported conversations and memories. Nothing that a namespace has is ever replaced.

A message brings what was noted from it. Noting it afresh would bring back what was forgotten.
"""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from precontext.schemas import exports
from precontext.schemas.messages import MessageBatch
from precontext.schemas.writes import NewMemory
from precontext.storage import conversations, jobs, message_writes, standing_notes, tombstones
from precontext.storage.database import Connection, rows, scalar
from precontext.storage.export_sources import pages
from precontext.storage.import_sources import Outcome, differs
from precontext.storage.jobs import Author, Kind, NewJob, Priority
from precontext.text.tokens import tokenizer_named

_Owner = tuple[str | None, int | None]
"""A memory's user, or a pin's conversation key."""


def put_tombstones(
    connection: Connection, author: Author, records: Sequence[exports.Tombstones]
) -> Outcome:
    """None is left for what the namespace still has, or that could no longer be edited."""
    digests = {bytes.fromhex(digest) for record in records for digest in record.digests}
    known = tombstones.among_digests(connection, author.namespace, list(digests))
    outcome, new = Outcome(unchanged=len(known)), digests - set(known)
    query = """
        SELECT conversation.id, name.id FROM precontext.conversations conversation, LATERAL (
            SELECT id FROM precontext.messages WHERE conversation_key = conversation.key
            UNION ALL SELECT NULL WHERE user_id IS NULL
        ) name WHERE namespace = %s
    """
    for page in pages(connection, query, (author.namespace,), 10_000) if new else []:
        for conversation, id in page:
            if (digest := tombstones.digest_of_name((conversation, id))) in new:
                new.remove(digest)
                what = _named(conversation, id)
                outcome.reasons.append(f"{what} is deleted in the export, but was kept here.")
    outcome.added = tombstones.leave_digests(connection, author.namespace, sorted(new))
    return outcome


def put_conversations(
    connection: Connection, author: Author, records: Sequence[exports.Conversation]
) -> Outcome:
    users = {record.id: record.user for record in records}
    opened = conversations.open_locked(connection, author.namespace, users)
    return Outcome(reasons=[_has_other_owner(id) for id in users if opened[id].user != users[id]])


def put_messages(
    connection: Connection, author: Author, records: Sequence[exports.Message]
) -> Outcome:
    users = {record.conversation: record.user for record in records}
    opened = conversations.open_locked(connection, author.namespace, users)
    keys = {id: conversation.key for id, conversation in opened.items()}
    stored = _stored(connection, keys, records)
    outcome, new = Outcome(), list[exports.Message]()
    for record in records:
        if opened[record.conversation].user != record.user:
            outcome.reasons.append(_has_other_owner(record.conversation))
        elif (found := stored.get((keys[record.conversation], record.id))) is None:
            new.append(record)
        elif found[1:] == [record.as_write.fingerprint, record.pinned]:
            outcome.unchanged += 1
        else:
            outcome.reasons.append(differs(_named(record.conversation, record.id)))
    batches = [
        MessageBatch(conversation=id, user=users[id], messages=[each.as_write for each in run])
        for id, run in groupby(new, lambda each: each.conversation)
    ]
    outcome.job_ids = message_writes.put(connection, author, batches)
    stored, written = _stored(connection, keys, new), {}
    for record in new:
        if found := stored.get((keys[record.conversation], record.id)):
            written[found[0]] = record
        else:
            what = _named(record.conversation, record.id)
            outcome.reasons.append(f"{what} was deleted here, and stays so.")
    _put_notes(connection, author.namespace, written)
    _put_standing(connection, author.namespace, keys, written)
    outcome.added = len(written)
    return outcome


def put_memories(
    connection: Connection, author: Author, records: Sequence[exports.Memory]
) -> Outcome:
    outcome, new = Outcome(), list[tuple[_Owner, exports.Memory]]()
    indexing = []
    query = """
        SELECT text FROM precontext.standing_notes WHERE namespace = %s AND user_id = %s AND id = %s
    """
    for record in records:
        memory = NewMemory(user=record.user, id=record.id, text=record.text)
        if key := standing_notes.add_if_new(
            connection, author.namespace, memory, record.created_at
        ):
            indexing.append(NewJob(Kind.INDEX_MEMORY, str(key), Priority.BULK))
            new.append(((record.user, None), record))
        elif scalar(connection, query, (author.namespace, record.user, record.id)) == record.text:
            outcome.unchanged += 1
        else:
            outcome.reasons.append(differs(f"The memory {record.id!r} of {record.user!r}"))
    _link(connection, author.namespace, new)
    outcome.job_ids = jobs.add(connection, author, indexing)
    outcome.added = len(new)
    return outcome


def unembedded(connection: Connection, message_keys: Sequence[int]) -> list[tuple[Any, ...]]:
    """Of the messages' notes: key, time, does it stand, text, kind, worth, is it a pin."""
    query = """
        SELECT key, created_at, superseded_by IS NULL, text, kind, worth, user_id IS NULL
        FROM precontext.standing_notes
        WHERE message_key = ANY(%s::bigint[]) AND embedding IS NULL ORDER BY key
    """
    return rows(connection, query, (list(message_keys),))


def _named(conversation: str, id: str | None) -> str:
    return f"The message {id!r} of {conversation!r}" if id else f"The conversation {conversation!r}"


def _has_other_owner(conversation: str) -> str:
    return f"{_named(conversation, None)} has another owner here, so nothing was added to it."


def _stored(
    connection: Connection, keys: dict[str, int], records: Sequence[exports.Message]
) -> dict[tuple[int, str], list[Any]]:
    """Key, fingerprint and pin, by conversation key and id."""
    query = """
        SELECT conversation_key, id, key, fingerprint, pinned
        FROM unnest(%b::bigint[], %b::text[]) AS asked (conversation_key, id)
        JOIN precontext.messages USING (conversation_key, id)
    """
    asked = [keys[each.conversation] for each in records], [each.id for each in records]
    return {(key, id): rest for key, id, *rest in rows(connection, query, asked)}


def _put_notes(connection: Connection, namespace: str, written: dict[int, exports.Message]) -> None:
    count = tokenizer_named().count
    described = [
        {
            "key": key,
            "notes": None
            if each.notes is None and not each.standing
            else [(it.text, it.kind, it.worth, count(it.text)) for it in each.notes or []],
            "has_forgotten": each.has_forgotten,
        }
        for key, each in written.items()
    ]
    connection.execute(
        """
        WITH new AS (
            SELECT * FROM json_to_recordset(%s::json)
                AS new (key bigint, notes json, has_forgotten boolean)
        ), marked AS (
            INSERT INTO precontext.forgotten_sources SELECT key, %s FROM new WHERE has_forgotten
        )
        UPDATE precontext.messages message SET notes = new.notes
        FROM new WHERE message.key = new.key AND new.notes IS NOT NULL
        """,
        (json.dumps(described, ensure_ascii=False), namespace),
    )


def _put_standing(
    connection: Connection,
    namespace: str,
    conversation_keys: dict[str, int],
    written: dict[int, exports.Message],
) -> None:
    new: list[tuple[_Owner, exports.StandingNote]] = []
    for message_key, message in written.items():
        conversation_key = conversation_keys[message.conversation]
        for note in message.standing:
            user = None if note.is_pin else message.user
            added = connection.execute(
                """
                INSERT INTO precontext.standing_notes (
                    namespace, user_id, id, conversation_key, message_key, created_at, kind, worth,
                    text
                ) VALUES (%s, %s, %s, %s::bigint, %s::bigint, %s, %s, %s, %s)
                ON CONFLICT DO NOTHING
                """,
                (
                    *(namespace, user, note.id, conversation_key, message_key),
                    *(message.created_at, note.kind, note.worth, note.text),
                ),
            )
            if added.rowcount:
                new.append(((user, None if user else conversation_key), note))
    _link(connection, namespace, new)


def _link(
    connection: Connection,
    namespace: str,
    new: Iterable[tuple[_Owner, exports.StandingNote | exports.Memory]],
) -> None:
    """Both ends of a link name it, so whichever arrives last makes it."""
    links = {
        (*owner, older, newer)
        for owner, note in new
        for older, newer in [(note.id, note.replaced_by), *((it, note.id) for it in note.replaces)]
        if newer and older != newer
    }
    if not links:
        return
    key_of = """(
        SELECT key FROM precontext.standing_notes
        WHERE namespace = %(namespace)s AND user_id = link->>0 AND id = link->>{0}
        UNION ALL
        SELECT key FROM precontext.standing_notes
        WHERE conversation_key = (link->>1)::bigint AND user_id IS NULL AND superseded_by IS NULL
            AND id = link->>{0}
        LIMIT 1
    )"""
    connection.execute(
        f"""
        UPDATE precontext.standing_notes older SET superseded_by = newer.key
        FROM json_array_elements(%(links)s::json) link,
             LATERAL {key_of.format(2)} found, LATERAL {key_of.format(3)} newer
        WHERE older.key = found.key AND older.superseded_by IS NULL
        """,
        {"namespace": namespace, "links": json.dumps(list(links))},
    )
