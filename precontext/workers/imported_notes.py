"""Embedding the pins and memories that an import brought with their messages."""

from collections.abc import Sequence

from precontext.inference.protocols import Embedder
from precontext.schemas.notes import Note
from precontext.storage import import_messages, standing_notes
from precontext.storage.database import Connection
from precontext.storage.messages import StoredMessage
from precontext.storage.standing_notes import Rival
from precontext.workers.memory_jobs import settle
from precontext.workers.runtime import Commit, Runtime


def embed_imported(
    runtime: Runtime, embedder: Embedder, unindexed: Sequence[StoredMessage]
) -> Commit:
    keys = [message.key for message in unindexed if message.notes is not None]
    found = runtime.database.read(lambda db: import_messages.unembedded(db, keys)) if keys else []
    vectors = list(embedder.embed_passages([row[3] for row in found])) if found else []

    def commit(connection: Connection) -> None:
        for row, vector in zip(found, vectors, strict=True):
            key, created_at, is_standing, text, kind, worth, is_pin = row
            note = Note(text, kind, worth, is_pin, not is_pin, vector)
            # The namespace may have newer or older statements of its own.
            if standing_notes.embed(connection, key, note) and is_standing:
                settle(connection, Rival(key, created_at, False, note))

    return commit
