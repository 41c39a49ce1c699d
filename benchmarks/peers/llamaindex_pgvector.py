"""LlamaIndex's vector and keyword retrievers, fused without rewriting the query."""

from huggingface_hub.constants import HF_HUB_CACHE
from llama_index.core import ChatPromptTemplate, VectorStoreIndex
from llama_index.core.llms import MockLLM
from llama_index.core.retrievers import QueryFusionRetriever
from llama_index.core.schema import TextNode
from llama_index.embeddings.huggingface import HuggingFaceEmbedding
from llama_index.vector_stores.postgres import PGVectorStore

from benchmarks.peers.peer import CANDIDATES, Peer, Tuning
from benchmarks.systems import INSTRUCTIONS

_PROMPT = ChatPromptTemplate.from_messages(
    [("system", INSTRUCTIONS), ("user", "{context}\n\n{question}")]
)


class LlamaIndex(Peer):
    def create(self, table: str, dimensions: int, tuning: Tuning) -> None:
        embedding = HuggingFaceEmbedding(
            self.model,
            device="cpu",
            cache_folder=HF_HUB_CACHE,
            embed_batch_size=tuning.batch_size,
            model_kwargs={"dtype": tuning.dtype},
        )
        self.encoder = embedding._model
        store = PGVectorStore.from_params(
            connection_string=self.database_url.replace("://", "+psycopg2://", 1),
            async_connection_string=self.database_url.replace("://", "+asyncpg://", 1),
            table_name=table,
            embed_dim=dimensions,
            hybrid_search=True,
            cache_ok=True,
            hnsw_kwargs={"hnsw_m": 16, "hnsw_ef_construction": 64, "hnsw_ef_search": 100},
        )
        store.add([])  # Its first use creates the table.
        self._index = VectorStoreIndex.from_vector_store(store, embedding)
        legs = [
            self._index.as_retriever(vector_store_query_mode=mode, similarity_top_k=CANDIDATES)
            for mode in ("default", "text_search")
        ]
        self._retriever = QueryFusionRetriever(
            legs,
            llm=MockLLM(),
            mode="relative_score",
            similarity_top_k=self.wanted,
            num_queries=1,
            use_async=False,
        )

    def load(self, texts: list[str], vectors: list[list[float]]) -> None:
        pairs = zip(texts, vectors, strict=True)
        self._index.insert_nodes([TextNode(text=text, embedding=vector) for text, vector in pairs])

    def index(self, texts: list[str]) -> None:
        self._index.insert_nodes([TextNode(text=text) for text in texts])

    def retrieve(self, question: str) -> list[str]:
        return [found.text for found in self._retriever.retrieve(question)]

    def render(self, context: str, question: str) -> list[str]:
        messages = _PROMPT.format_messages(context=context, question=question)
        return [message.content for message in messages]
