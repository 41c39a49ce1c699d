"""LangChain on pgvector, at its best. Reads its task as JSON, and prints its figures as JSON.

It embeds documents whole, which spares it a splitter and the overlaps.
"""

import base64
import gzip
import json
import sys
import time
from pathlib import Path

import psycopg
import tiktoken
import torch
from langchain_core.prompts import ChatPromptTemplate
from langchain_huggingface import HuggingFaceEmbeddings
from langchain_postgres import PGEngine, PGVectorStore
from langchain_postgres.v2.hybrid_search_config import HybridSearchConfig, reciprocal_rank_fusion
from langchain_postgres.v2.indexes import HNSWIndex, HNSWQueryOptions
from tiktoken_ext import openai_public

from benchmarks.data import RetrievalSet, measure_requests, timed_ms

VOCABULARY = Path(__file__).parents[2] / "precontext/text/vocabularies/o200k_base.tiktoken.gz"
PROMPT = ChatPromptTemplate([("system", "{system}"), ("user", "{context}\n\n{question}")])


def load_tokenizer() -> tiktoken.Encoding:
    lines = map(bytes.split, gzip.decompress(VOCABULARY.read_bytes()).splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    openai_public.load_tiktoken_bpe = lambda *_, **__: ranks
    return tiktoken.Encoding(**openai_public.o200k_base())


def fastest_embeddings(model: str, texts: list[str]) -> tuple[HuggingFaceEmbeddings, str]:
    trials = []
    for dtype in ("float32", "bfloat16"):
        embeddings = HuggingFaceEmbeddings(
            model_name=model, model_kwargs={"device": "cpu", "model_kwargs": {"dtype": dtype}}
        )
        embeddings.embed_documents(texts[:2])
        for batch_size in (1, 4, 32):
            embeddings.encode_kwargs = {"batch_size": batch_size}
            milliseconds = timed_ms(embeddings.embed_documents, texts)
            trials.append((milliseconds, dtype, batch_size, embeddings))
    _, dtype, batch_size, embeddings = min(trials)
    embeddings.encode_kwargs = {"batch_size": batch_size}
    return embeddings, f"{dtype}, batches of {batch_size}"


def hybrid() -> HybridSearchConfig:
    # A new one for each call: a shared one keeps the first query's keywords.
    return HybridSearchConfig(
        tsv_column="tsv",
        fusion_function=reciprocal_rank_fusion,
        primary_top_k=50,
        secondary_top_k=50,
    )


def main(task: dict) -> dict:
    torch.set_num_threads(task["threads"])
    data = RetrievalSet.load(Path(task["data"]), task["set"])
    texts = [f"{each['title']}\n{each['text']}" for each in data.documents]
    embeddings, set_up = fastest_embeddings(task["model"], texts[:32])
    table = f"langchain_{data.name.replace('-', '_')}"
    database = psycopg.connect(task["database_url"], autocommit=True)
    engine = PGEngine.from_connection_string(task["database_url"].replace("://", "+psycopg://", 1))

    is_loaded = database.execute("SELECT to_regclass(%s)", [f"{table}_hnsw"]).fetchone()[0]
    if not is_loaded:
        dimensions = len(embeddings.embed_query("size"))
        engine.init_vectorstore_table(
            table, dimensions, hybrid_search_config=hybrid(), overwrite_existing=True
        )
    store = PGVectorStore.create_sync(
        engine,
        embeddings,
        table,
        hybrid_search_config=hybrid(),
        index_query_options=HNSWQueryOptions(ef_search=100),
    )
    per_second = None
    if not is_loaded:
        started = time.perf_counter()
        store.add_texts(texts, [{"id": each["id"]} for each in data.documents])
        database.execute(f"CREATE INDEX ON {table} USING gin (tsv)")
        store.apply_vector_index(HNSWIndex(name=f"{table}_hnsw"))
        per_second = len(texts) / (time.perf_counter() - started)
        database.execute(f"ANALYZE {table}")

    tokenizer = load_tokenizer()

    def retrieve(question: str) -> list:
        return store.similarity_search(question, k=10, hybrid_search_config=hybrid())

    def request(question: str) -> list:
        room, kept = task["recall_tokens"], []
        for document in retrieve(question):
            room -= len(tokenizer.encode_ordinary(document.page_content))
            if room < 0:
                break
            kept.append(document.page_content)
        return PROMPT.format_messages(
            system=task["system"], context="\n\n".join(kept), question=question
        )

    figures = measure_requests(
        data,
        request,
        embeddings.embed_query,
        lambda text: [each.metadata["id"] for each in retrieve(text)],
    )
    return figures | {"documents_per_second": per_second, "set_up": set_up}


if __name__ == "__main__":
    print(json.dumps(main(json.load(sys.stdin))))
