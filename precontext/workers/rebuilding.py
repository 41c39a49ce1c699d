"""Indexing a few of a namespace's sources for a generation that is being built."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from precontext.inference.protocols import Vectors
from precontext.schemas.passages import NewPassage
from precontext.storage import (
    conversations,
    documents,
    index,
    note_vectors,
    passages,
    reindex_backlog,
    scopes,
    staging,
)
from precontext.storage.database import Connection
from precontext.storage.documents import PendingVersion
from precontext.storage.jobs import Author
from precontext.storage.reindex_backlog import Entry, IndexedMessage, SourceKind
from precontext.storage.scopes import Generation
from precontext.workers.document_jobs import chunk_document, stored_reading, texts_of_short
from precontext.workers.runtime import Indexer


@dataclass(frozen=True, slots=True)
class Sources:
    """What some entries of the backlog stand for, as far as the generation still lacks it."""

    entries: Sequence[Entry]
    versions: list[PendingVersion]
    messages: list[IndexedMessage]
    notes: dict[int, str]
    vectors: dict[bytes, Vectors]
    """Those that need not be computed, by digest."""


def load(
    connection: Connection, namespace: str, generation: Generation, entries: Sequence[Entry]
) -> Sources:
    keys = {kind: [entry.key for entry in entries if entry.kind == kind] for kind in SourceKind}
    version_ids = reindex_backlog.not_yet_in(
        connection, generation.id, "version_id", keys[SourceKind.DOCUMENT]
    )
    message_keys = reindex_backlog.not_yet_in(
        connection, generation.id, "message_key", keys[SourceKind.MESSAGE]
    )
    versions = documents.pending_versions(connection, version_ids)
    messages = reindex_backlog.indexed_messages(connection, message_keys)
    vectors, notes = staging.embedded(connection, generation.id, version_ids), {}
    active = scopes.generation(connection, namespace)
    if active and active.embedder == generation.embedder:
        for scope in scopes.of_owner(connection, namespace, scopes.DOCUMENTS):
            vectors |= passages.vectors_of(connection, scope, "version_id", version_ids)
        for owner in {message.owner for message in messages}:
            for scope in scopes.of_owner(connection, namespace, owner):
                vectors |= passages.vectors_of(connection, scope, "message_key", message_keys)
    else:
        notes = note_vectors.texts_to_embed(
            connection, generation.embedder, keys[SourceKind.MESSAGE], keys[SourceKind.MEMORY]
        )
    return Sources(entries, versions, messages, notes, vectors)


class Rebuilt:
    """Chunks and embeds the sources. It takes no notes, and makes no summaries."""

    def __init__(self, generation: Generation, indexer: Indexer, sources: Sources) -> None:
        self._generation, self._sources = generation, sources
        known = sources.vectors
        self._documents = {
            version.id: chunk_document(indexer, version, stored_reading(version), known)
            for version in sources.versions
        }
        self._chunks = {
            message.key: indexer.chunker.of_message(message.body) for message in sources.messages
        }
        texts = texts_of_short(self._documents.values()) | {
            chunk.digest: chunk.embedded_text
            for chunks in self._chunks.values()
            for chunk in chunks
            if chunk.digest not in known
        }
        self._vectors = known | indexer.embed(texts)
        self._note_vectors = indexer.embed(sources.notes)

    def store(self, connection: Connection, author: Author) -> None:
        """Under the locks that writes take: what has changed or gone meanwhile is left out."""
        generation, sources = self._generation, self._sources
        staged = self._store_documents(connection, author)
        self._store_messages(connection, author)
        note_vectors.store_next(connection, generation.embedder, sources.notes, self._note_vectors)
        done = [
            entry
            for entry in sources.entries
            if not (entry.kind == SourceKind.DOCUMENT and entry.key in staged)
        ]
        reindex_backlog.strike(connection, generation.id, done)

    def _store_documents(self, connection: Connection, author: Author) -> set[int]:
        """Returns the long ones, which stay in the backlog while jobs embed their parts."""
        generation_id = self._generation.id
        live = reindex_backlog.lock_live(connection, author.namespace, self._sources.versions)
        new, staged = {}, set()
        for version_id in reindex_backlog.not_yet_in(connection, generation_id, "version_id", live):
            document = self._documents[version_id]
            if document.is_long:
                staging.stage(
                    connection, author.namespace, generation_id, version_id, document.parts
                )
                staged.add(version_id)
            else:
                new[version_id] = document.passages
        staging.clear(connection, list(new))
        index.add(
            connection, author, generation_id, scopes.DOCUMENTS, "version_id", new, self._vectors
        )
        return staged

    def _store_messages(self, connection: Connection, author: Author) -> None:
        generation_id, read = self._generation.id, self._sources.messages
        conversations.lock(connection, [message.conversation_key for message in read])
        lacking = reindex_backlog.not_yet_in(
            connection, generation_id, "message_key", list(self._chunks)
        )
        revisions = {message.key: message.revision for message in read}
        by_owner: defaultdict[str, dict[int, list[NewPassage]]] = defaultdict(dict)
        for message in reindex_backlog.indexed_messages(connection, lacking):
            if message.revision == revisions[message.key]:
                by_owner[message.owner][message.key] = self._chunks[message.key]
        for owner, new in sorted(by_owner.items()):
            index.add(connection, author, generation_id, owner, "message_key", new, self._vectors)
