"""Haystack's retrievers and joiner, called directly, which spares it a pipeline's cost."""

from uuid import uuid4

from haystack import Document
from haystack.components.builders import ChatPromptBuilder
from haystack.components.joiners import DocumentJoiner
from haystack.dataclasses import ChatMessage
from haystack.utils import ComponentDevice, Secret
from haystack_integrations.components.embedders.sentence_transformers import (
    SentenceTransformersDocumentEmbedder,
    SentenceTransformersTextEmbedder,
)
from haystack_integrations.components.retrievers.pgvector import (
    PgvectorEmbeddingRetriever,
    PgvectorKeywordRetriever,
)
from haystack_integrations.document_stores.pgvector import PgvectorDocumentStore

from benchmarks.peers.peer import CANDIDATES, Peer, Tuning
from benchmarks.systems import INSTRUCTIONS

_PROMPT = ChatPromptBuilder(
    [ChatMessage.from_system(INSTRUCTIONS), ChatMessage.from_user("{{context}}\n\n{{question}}")],
    required_variables="*",
)


class Haystack(Peer):
    def create(self, table: str, dimensions: int, tuning: Tuning) -> None:
        options = {
            "model": self.model,
            "device": ComponentDevice.from_str("cpu"),
            "model_kwargs": {"dtype": tuning.dtype},
            "batch_size": tuning.batch_size,
            "progress_bar": False,
        }
        self._of_documents = SentenceTransformersDocumentEmbedder(**options)
        self._of_text = SentenceTransformersTextEmbedder(**options)
        self._of_documents.warm_up()
        self.encoder = self._of_documents.embedding_backend.model
        self._store = PgvectorDocumentStore(
            connection_string=Secret.from_token(self.database_url),
            table_name=table,
            embedding_dimension=dimensions,
            search_strategy="hnsw",
            hnsw_index_name=f"{table}_hnsw",
            keyword_index_name=f"{table}_gin",
        )
        self._store.count_documents()  # Its first use creates the table.
        self._by_vector = PgvectorEmbeddingRetriever(document_store=self._store, top_k=CANDIDATES)
        self._by_keyword = PgvectorKeywordRetriever(document_store=self._store, top_k=CANDIDATES)
        self._joiner = DocumentJoiner("reciprocal_rank_fusion", top_k=self.wanted)

    def load(self, texts: list[str], vectors: list[list[float]]) -> None:
        pairs = zip(texts, vectors, strict=True)
        self._store.write_documents(
            [Document(id=uuid4().hex, content=text, embedding=vector) for text, vector in pairs]
        )

    def index(self, texts: list[str]) -> None:
        documents = [Document(id=uuid4().hex, content=text) for text in texts]
        self._store.write_documents(self._of_documents.run(documents)["documents"])

    def retrieve(self, question: str) -> list[str]:
        vector = self._of_text.run(question)["embedding"]
        legs = [self._by_vector.run(vector), self._by_keyword.run(question)]
        joined = self._joiner.run([leg["documents"] for leg in legs])
        return [document.content for document in joined["documents"]]

    def render(self, context: str, question: str) -> list[str]:
        return [each.text for each in _PROMPT.run(context=context, question=question)["prompt"]]
