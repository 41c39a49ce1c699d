"""Mem0 storing texts as they are, without a language model. It embeds one text at a time."""

import os
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from uuid import uuid4

from benchmarks.peers.peer import Peer, Tuning
from benchmarks.systems import INSTRUCTIONS

_USER = {"user_id": "u"}


class Mem0(Peer):
    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        # It insists on a language model, so it gets one here that refuses every call.
        self._model_server = HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler)
        threading.Thread(target=self._model_server.serve_forever, daemon=True).start()
        os.environ.pop("OPENROUTER_API_KEY", None)  # It would outrank that address.
        self._folder = tempfile.TemporaryDirectory(prefix="mem0-")
        os.environ["MEM0_DIR"] = self._folder.name

    def create(self, table: str, dimensions: int, tuning: Tuning) -> None:
        from mem0 import Memory  # Importing it writes to MEM0_DIR.

        loading = {"device": "cpu", "model_kwargs": {"dtype": tuning.dtype}}
        address = f"http://127.0.0.1:{self._model_server.server_port}/v1"
        store = {"connection_string": self.database_url, "collection_name": table, "hnsw": True}
        parts = {
            "embedder": ("huggingface", {"model": self.model, "model_kwargs": loading}),
            "vector_store": ("pgvector", store | {"embedding_model_dims": dimensions}),
            "llm": ("openai", {"openai_base_url": address, "api_key": "none"}),
        }
        config = {part: {"provider": name, "config": each} for part, (name, each) in parts.items()}
        self._memory = Memory.from_config(config | {"history_db_path": ":memory:"})
        self._memory.vector_store.create_col()
        self.encoder = self._memory.embedding_model.model

    def load(self, texts: list[str], vectors: list[list[float]]) -> None:
        payloads = [_USER | {"data": text, "text_lemmatized": text} for text in texts]
        self._memory.vector_store.insert(vectors, payloads, [str(uuid4()) for _ in texts])

    def index(self, texts: list[str]) -> None:
        messages = [{"role": "user", "content": text} for text in texts]
        self._memory.add(messages, infer=False, **_USER)

    def retrieve(self, question: str) -> list[str]:
        found = self._memory.search(question, top_k=self.wanted, filters=_USER)
        return [each["memory"] for each in found["results"]]

    def render(self, context: str, question: str) -> list[str]:
        return [INSTRUCTIONS, f"{context}\n\n{question}"]
