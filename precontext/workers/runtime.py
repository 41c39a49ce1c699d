"""What every job handler works with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from precontext.inference.loading import load_embedder
from precontext.inference.protocols import Embedder, Vectors
from precontext.ingestion.document_summaries.extractive import SentencePicker
from precontext.ingestion.document_summaries.protocol import DocumentSummariser
from precontext.ingestion.passages import Chunker
from precontext.ingestion.rolling import ConversationSummariser, ExtractiveSummariser
from precontext.settings import Settings
from precontext.storage import scopes
from precontext.storage.database import Connection, Database
from precontext.storage.leases import Claim
from precontext.storage.scopes import Generation

Key = TypeVar("Key")

Commit = Callable[[Connection], object]
"""Stores a job's results, in the transaction that marks it done."""


@dataclass(frozen=True, slots=True)
class Indexer:
    """The tools of a namespace's generation, which may differ from this worker's settings."""

    generation_id: int
    embedder: Embedder
    chunker: Chunker

    def embed(self, texts: Mapping[Key, str]) -> dict[Key, Vectors]:
        if not texts:
            return {}
        return dict(zip(texts, self.embedder.embed_passages(list(texts.values())), strict=True))


@dataclass(frozen=True, slots=True)
class Runtime:
    settings: Settings
    database: Database
    conversation_summariser: ConversationSummariser = field(default_factory=ExtractiveSummariser)
    document_summariser: DocumentSummariser = field(default_factory=SentencePicker)

    def indexer(self, namespace: str) -> Indexer:
        generation = self.database.read(lambda connection: scopes.generation(connection, namespace))
        if generation is None:
            # A model that doesn't load must not become the namespace's.
            load_embedder(self.settings.embedder, self.settings)
            generation = self.database.write(
                lambda connection: scopes.first_generation(connection, namespace, self.settings)
            )
        return self.indexer_of(generation)

    def indexer_of(self, generation: Generation) -> Indexer:
        embedder = load_embedder(generation.embedder, self.settings)
        chunker = Chunker(embedder, generation.chunk_tokens, generation.overlap_tokens)
        return Indexer(generation.id, embedder, chunker)


Handler = Callable[[Runtime, list[Claim]], Commit]
"""Does the slow work for a batch of one namespace's jobs, outside any transaction."""
