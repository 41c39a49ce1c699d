"""Notes that stand until a newer one supersedes them: detected pins, and users' memories."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import uuid4

from pgvector import HalfVector

from precontext.inference.protocols import Vectors
from precontext.schemas.notes import Note, NoteKind
from precontext.schemas.writes import MemoryReference, NewMemory
from precontext.storage import erasures, jobs, note_vectors, vectors
from precontext.storage.conversations import Position
from precontext.storage.database import Connection, rows, scalar
from precontext.storage.jobs import Author, Kind, NewJob, Priority
from precontext.storage.messages import StoredMessage, zoned

# What the caller asked to remember ranks above anything that was detected.
_EXPLICIT_WORTH = 1e6

_MEMORIES = "note.namespace = %s AND note.user_id = %s AND note.superseded_by IS NULL"
_PINS = "note.conversation_key = %s::bigint AND note.user_id IS NULL AND note.superseded_by IS NULL"
_VECTOR = note_vectors.current("note")
_NEWEST_FIRST = "ORDER BY note.created_at DESC, note.key DESC"


class StandingNote(NamedTuple):
    key: int
    id: str
    text: str
    kind: NoteKind
    worth: float
    conversation: str | None
    message_key: int | None
    message_id: str | None
    speaker: str | None
    similarity: float
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Rival:
    """A note as far as superseding needs it."""

    key: int
    created_at: datetime
    is_explicit: bool
    note: Note


def remember(connection: Connection, author: Author, memory: NewMemory) -> list[int]:
    """It stands at once. A job then finds what it supersedes, and makes it searchable."""
    changed = rows(
        connection,
        """
        INSERT INTO precontext.standing_notes AS note
            (namespace, user_id, id, created_at, kind, worth, text)
        VALUES (%s, %s, %s, now(), 'remark', %s, %s)
        ON CONFLICT (namespace, user_id, id) WHERE user_id IS NOT NULL DO UPDATE
        SET text = excluded.text, created_at = excluded.created_at, worth = excluded.worth,
            embedding = NULL, next_embedder = NULL, next_embedding = NULL,
            superseded_by = NULL, message_key = NULL, conversation_key = NULL
        WHERE note.text <> excluded.text OR note.superseded_by IS NOT NULL
        RETURNING key, xmax <> 0
        """,
        (author.namespace, memory.user, memory.memory_id, _EXPLICIT_WORTH, memory.text),
    )
    new = [NewJob(Kind.INDEX_MEMORY, str(key), Priority.CHAT) for key, _ in changed]
    name = erasures.name_of("memory", memory.user, memory.memory_id)
    erasing = erasures.after_edits(author, [name for _, is_edit in changed if is_edit])
    return jobs.add(connection, author, new + erasing)[: len(new)]


def add_if_new(
    connection: Connection, namespace: str, memory: NewMemory, created_at: datetime
) -> int | None:
    """As `remember`, but it replaces nothing. Returns the key, which needs a job."""
    query = """
        INSERT INTO precontext.standing_notes
            (namespace, user_id, id, created_at, kind, worth, text)
        VALUES (%s, %s, %s, %s, 'remark', %s, %s) ON CONFLICT DO NOTHING RETURNING key
    """
    row = (namespace, memory.user, memory.memory_id, created_at, _EXPLICIT_WORTH, memory.text)
    key: int | None = scalar(connection, query, row)
    return key


def forget(
    connection: Connection, namespace: str, target: MemoryReference
) -> list[tuple[int, int, str]]:
    """What the memory had superseded goes with it, or that would stand again.

    Returns the conversation key, message key and text of those that came from a message.
    """
    return rows(
        connection,
        """
        WITH RECURSIVE chain AS (
            SELECT key, message_key, text FROM precontext.standing_notes
            WHERE namespace = %s AND user_id = %s AND id = %s
            UNION
            SELECT older.key, older.message_key, older.text
            FROM chain JOIN precontext.standing_notes older ON older.superseded_by = chain.key
        ), forgotten AS (
            DELETE FROM precontext.standing_notes WHERE key = ANY(ARRAY(
                SELECT key FROM chain UNION
                SELECT pin.key FROM chain
                JOIN precontext.standing_notes pin USING (message_key, text)
            ))
            RETURNING conversation_key, message_key, text, namespace
        ), marked AS (
            INSERT INTO precontext.forgotten_sources
            SELECT DISTINCT message_key, namespace FROM forgotten WHERE message_key IS NOT NULL
            ON CONFLICT DO NOTHING
        )
        SELECT DISTINCT conversation_key, message_key, text FROM forgotten
        WHERE message_key IS NOT NULL
        """,
        (namespace, target.user, target.id),
    )


def add(
    connection: Connection, namespace: str, message: StoredMessage, note: Note, user: str | None
) -> int:
    """A memory of `user`; without one, a pin of the message's conversation."""
    key: int = scalar(
        connection,
        """
        INSERT INTO precontext.standing_notes (
            namespace, user_id, id, conversation_key, message_key, created_at, kind, worth, text,
            embedding
        ) VALUES (%s, %s, %s, %s::bigint, %s::bigint, %s, %s, %s, %s, %b) RETURNING key
        """,
        (
            *(namespace, user, uuid4().hex[:16], message.conversation_key, message.key),
            *(message.created_at, note.kind, float(note.worth), note.text, _vector_of(note)),
        ),
    )
    return key


def unembedded(connection: Connection, key: int) -> tuple[str, datetime] | None:
    """The text and time of a memory from `remember`."""
    query = """
        SELECT text, created_at FROM precontext.standing_notes
        WHERE key = %s::bigint AND embedding IS NULL
    """
    found = rows(connection, query, (key,))
    return found[0] if found else None


def embed(connection: Connection, key: int, note: Note) -> bool:
    """False if the memory has changed or gone since it was read."""
    query = """
        UPDATE precontext.standing_notes
        SET kind = %s, embedding = %b, next_embedder = NULL, next_embedding = NULL
        WHERE key = %s::bigint AND text = %s RETURNING true
    """
    return bool(scalar(connection, query, (note.kind, _vector_of(note), key, note.text)))


def rivals(connection: Connection, key: int, limit: int) -> list[Rival]:
    """The most similar standing notes of the same user, or pins of the same conversation."""
    found = rows(
        connection,
        f"""
        SELECT note.key, note.created_at, note.message_key IS NULL, note.text, note.kind,
               note.worth, note.user_id IS NULL, {_VECTOR}
        FROM precontext.standing_notes new, LATERAL (
            SELECT * FROM precontext.standing_notes
            WHERE namespace = new.namespace AND user_id = new.user_id AND superseded_by IS NULL
            UNION ALL
            SELECT * FROM precontext.standing_notes
            WHERE new.user_id IS NULL AND conversation_key = new.conversation_key
                AND user_id IS NULL AND superseded_by IS NULL
        ) note
        WHERE new.key = %s::bigint AND note.key <> new.key AND note.embedding IS NOT NULL
        ORDER BY {_VECTOR} <#> new.embedding LIMIT %s::integer
        """,
        (key, limit),
    )
    return [
        Rival(
            key,
            time,
            is_explicit,
            Note(text, kind, worth, is_pin, not is_pin, vectors.to_numpy(vector)),
        )
        for key, time, is_explicit, text, kind, worth, is_pin, vector in found
    ]


def supersede(connection: Connection, older_key: int, newer_key: int) -> None:
    """If the newer one's message is deleted, the older stands again."""
    query = "UPDATE precontext.standing_notes SET superseded_by = %s WHERE key = %s::bigint"
    connection.execute(query, (newer_key, older_key))


def delete_of_messages(
    connection: Connection, message_keys: Sequence[int], *, only_pins: bool = False
) -> None:
    """What a deleted note had superseded passes to that note's own successor, if it has one."""
    if not message_keys:
        return
    doomed = "message_key = ANY(%s::bigint[])" + " AND user_id IS NULL" * only_pins
    relink = f"""
        UPDATE precontext.standing_notes older SET superseded_by = doomed.superseded_by
        FROM (SELECT key, superseded_by FROM precontext.standing_notes WHERE {doomed}) doomed
        WHERE older.superseded_by = doomed.key
    """
    while connection.execute(relink, (list(message_keys),)).rowcount:
        pass
    connection.execute(
        f"DELETE FROM precontext.standing_notes WHERE {doomed}", (list(message_keys),)
    )


def delete_of_user(connection: Connection, namespace: str, user: str) -> None:
    query = "DELETE FROM precontext.standing_notes WHERE namespace = %s AND user_id = %s"
    connection.execute(query, (namespace, user))


def pins(connection: Connection, conversation_key: int, limit: int) -> list[StandingNote]:
    """Newest first."""
    choice = f"{_PINS} {_NEWEST_FIRST} LIMIT %s::integer"
    return _select(connection, "0::float8", choice, [conversation_key, limit])


def memories(connection: Connection, namespace: str, user: str) -> list[StandingNote]:
    """Newest first."""
    return _select(connection, "0::float8", f"{_MEMORIES} {_NEWEST_FIRST}", [namespace, user])


def weightiest_memories(
    connection: Connection,
    namespace: str,
    user: str,
    limit: int,
    window: tuple[int, Position] | None,
) -> list[StandingNote]:
    """Best first, without those said in the `window` after a conversation's checkpoint."""
    conversation_key, checkpoint = window or (0, (None, 0))
    choice = f"""
        {_MEMORIES} AND (
            note.conversation_key = %s::bigint
            AND (note.created_at, note.message_key) > (%s::timestamptz, %s::bigint)
        ) IS NOT TRUE
        ORDER BY note.worth DESC, note.key LIMIT %s::integer
    """
    return _select(
        connection, "0::float8", choice, [namespace, user, conversation_key, *checkpoint, limit]
    )


def nearest_memories(
    connection: Connection, namespace: str, user: str, query: Vectors, limit: int
) -> list[StandingNote]:
    choice = f"""
        {_MEMORIES} AND note.embedding IS NOT NULL
        ORDER BY similarity DESC, note.key LIMIT %s::integer
    """
    parameters = [HalfVector(query), namespace, user, limit]
    return _select(connection, f"-({_VECTOR} <#> %b)", choice, parameters)


def _vector_of(note: Note) -> HalfVector | None:
    return None if note.vector is None else HalfVector(note.vector)


def _select(
    connection: Connection, similarity: str, choice: str, parameters: list[Any]
) -> list[StandingNote]:
    # Only the chosen few are joined, and nested loops keep their order.
    query = f"""
        SELECT note.key, note.id, note.text, note.kind, note.worth,
               (SELECT id FROM precontext.conversations WHERE key = note.conversation_key),
               note.message_key, message.id, message.speaker,
               note.similarity, note.created_at, message.utc_offset_seconds
        FROM (
            SELECT key, id, text, kind, worth, conversation_key, message_key, created_at,
                   {similarity} AS similarity
            FROM precontext.standing_notes note WHERE {choice}
        ) note LEFT JOIN precontext.messages message ON message.key = note.message_key
    """
    return [StandingNote._make(zoned(row)) for row in rows(connection, query, parameters)]
