"""LangChain's hybrid search, on a stored tsvector."""

from langchain_core.prompts import ChatPromptTemplate
from langchain_huggingface import HuggingFaceEmbeddings
from langchain_postgres import PGEngine, PGVectorStore
from langchain_postgres.v2.hybrid_search_config import HybridSearchConfig, reciprocal_rank_fusion
from langchain_postgres.v2.indexes import HNSWIndex

from benchmarks.peers.peer import CANDIDATES, Peer, Tuning
from benchmarks.systems import INSTRUCTIONS

_PROMPT = ChatPromptTemplate([("system", INSTRUCTIONS), ("user", "{context}\n\n{question}")])


class LangChain(Peer):
    def create(self, table: str, dimensions: int, tuning: Tuning) -> None:
        embeddings = HuggingFaceEmbeddings(
            model_name=self.model,
            model_kwargs={"device": "cpu", "model_kwargs": {"dtype": tuning.dtype}},
            encode_kwargs={"batch_size": tuning.batch_size},
        )
        self.encoder = embeddings._client
        engine = PGEngine.from_connection_string(self.database_url.replace("://", "+asyncpg://", 1))
        engine.init_vectorstore_table(
            table, dimensions, store_metadata=False, hybrid_search_config=_hybrid()
        )
        self._store = PGVectorStore.create_sync(
            engine, embeddings, table, hybrid_search_config=_hybrid()
        )
        self._store.apply_vector_index(HNSWIndex(name=f"{table}_hnsw"))
        self.database.execute(f"CREATE INDEX ON {table} USING gin (tsv)")

    def load(self, texts: list[str], vectors: list[list[float]]) -> None:
        self._store.add_embeddings(texts, vectors)

    def index(self, texts: list[str]) -> None:
        self._store.add_texts(texts)

    def retrieve(self, question: str) -> list[str]:
        # Embedding here saves `similarity_search` its detour through another thread.
        vector = self._store.embeddings.embed_query(question)
        found = self._store.similarity_search_by_vector(
            vector, self.wanted, hybrid_search_config=_hybrid(), fts_query=question
        )
        return [document.page_content for document in found]

    def render(self, context: str, question: str) -> list[str]:
        messages = _PROMPT.format_messages(context=context, question=question)
        return [message.content for message in messages]


def _hybrid() -> HybridSearchConfig:
    # A new one for each call: a shared one keeps the first query's keywords.
    return HybridSearchConfig(
        tsv_column="tsv",
        fusion_function=reciprocal_rank_fusion,
        primary_top_k=CANDIDATES,
        secondary_top_k=CANDIDATES,
    )
