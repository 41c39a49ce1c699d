"""Storing pins and memories, so that a newer statement supersedes an older."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from precontext.ingestion.notes import supersedes, take_notes
from precontext.ingestion.written.checks import share_within
from precontext.schemas.notes import Note
from precontext.storage import generations, reindex_backlog, scopes, standing_notes, written_facts
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection
from precontext.storage.leases import Claim
from precontext.storage.messages import StoredMessage
from precontext.storage.reindex_backlog import SourceKind
from precontext.storage.standing_notes import Rival
from precontext.workers.runtime import Commit, Runtime

_RIVALS = 24
_SAME_FACT = 0.7


@dataclass(frozen=True, slots=True)
class WrittenFact:
    """A memory that a model found, with the keys of those that it makes untrue."""

    message: StoredMessage
    note: Note
    replaces: Sequence[int]
    generation_id: int
    """Whose embedder made the note's vector."""


def store_standing(
    connection: Connection,
    namespace: str,
    conversation: Conversation,
    message: StoredMessage,
    note: Note,
) -> None:
    owners = [None] * note.is_pin + [conversation.user] * bool(note.is_memory and conversation.user)
    for user in owners:
        key = standing_notes.add(connection, namespace, message, note, user)
        settle(connection, Rival(key, message.created_at, False, note))


def store_written(
    connection: Connection, namespace: str, conversation: Conversation, facts: Sequence[WrittenFact]
) -> None:
    for generation_id in {fact.generation_id for fact in facts}:
        building = generations.hold_active(connection, namespace, generation_id)
        keys = [fact.message.key for fact in facts]
        reindex_backlog.add(connection, namespace, building, SourceKind.MESSAGE, keys)
    # As in indexing, the lock on a user's scope lets one worker at a time at their memory.
    for scope in scopes.of_owner(connection, namespace, conversation.owner) if facts else []:
        scopes.find(connection, scope.id, lock=True)
    for fact in facts:
        message, note = fact.message, fact.note
        if written_facts.forgotten_among(connection, [message.key]):
            continue
        # Most facts were already noted when their message arrived.
        noted = written_facts.memories_from(connection, message.key)
        same = (key for key, text in noted if share_within(note.text, text) >= _SAME_FACT)
        if (key := next(same, None)) is None:
            key = standing_notes.add(connection, namespace, message, note, conversation.user)
            settle(connection, Rival(key, message.created_at, False, note))
        for older in written_facts.outdated_by(connection, key, fact.replaces):
            standing_notes.supersede(connection, older, key)


def index_memory(runtime: Runtime, claims: list[Claim]) -> Commit:
    (claim,) = claims
    key = int(claim.subject)
    found = runtime.database.read(lambda connection: standing_notes.unembedded(connection, key))
    if found is None:
        return lambda connection: None
    text, created_at = found
    namespace = claim.author.namespace
    indexer = runtime.indexer(namespace)
    embedder = indexer.embedder
    (vector,) = embedder.embed_passages([text])
    taken = take_notes(embedder, {"role": "user", "content": text}, vector, None)
    plain = Note(text, "remark", 1, is_pin=False, is_memory=True, vector=vector)
    note = replace(plain, kind=taken[0].kind) if taken else plain

    def commit(connection: Connection) -> None:
        building = generations.hold_active(connection, namespace, indexer.generation_id)
        if standing_notes.embed(connection, key, note):
            settle(connection, Rival(key, created_at, True, note))
            reindex_backlog.add(connection, namespace, building, SourceKind.MEMORY, [key])

    return commit


def settle(connection: Connection, new: Rival) -> None:
    """Event time decides which is newer, since an import may bring old statements last."""
    for other in standing_notes.rivals(connection, new.key, _RIVALS):
        older, newer = sorted((new, other), key=lambda each: (each.created_at, each.key))
        # A guess never overrules what the caller asked to remember.
        if (newer.is_explicit or not older.is_explicit) and supersedes(newer.note, older.note):
            standing_notes.supersede(connection, older.key, newer.key)
            if older is new:
                return
