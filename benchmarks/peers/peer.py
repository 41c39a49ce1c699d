"""What the peers share: the model's calibration, loading, and packing a prompt to its budget.

They embed documents whole, which spares them a splitter and its overlaps.
"""

import base64
import gzip
from abc import abstractmethod
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tiktoken
import torch
from sentence_transformers import SentenceTransformer
from tiktoken_ext import openai_public

from benchmarks.data import timed_ms
from benchmarks.systems import RECALL_TOKENS, Collection, System, plain_text

CANDIDATES = 50
"""From each leg."""

_VOCABULARY = Path(__file__).parents[2] / "precontext/text/vocabularies/o200k_base.tiktoken.gz"
# Enough to fill the budget.
_DOCUMENTS_WANTED, _MESSAGES_WANTED = 15, 50
_SEARCH_INDEXES = """
    SELECT indexname, indexdef FROM pg_indexes
    WHERE tablename ~ %s AND indexdef ~ 'USING (hnsw|gin)'
"""


class Tuning(NamedTuple):
    dtype: str
    batch_size: int


class Peer(System):
    encoder: SentenceTransformer
    """The model inside the library, which `create` names."""

    def __init__(self, database_url: str, model: str, threads: int) -> None:
        super().__init__(database_url)
        torch.set_num_threads(threads)
        self.database_url, self.model = database_url, model
        self._tokenizer = _load_tokenizer()

    @abstractmethod
    def create(self, table: str, dimensions: int, tuning: Tuning) -> None:
        """An empty table with an HNSW and a GIN index, and all that reads and writes it."""

    @abstractmethod
    def load(self, texts: list[str], vectors: list[list[float]]) -> None: ...

    @abstractmethod
    def index(self, texts: list[str]) -> None:
        """Embed and store."""

    @abstractmethod
    def retrieve(self, question: str) -> list[str]:
        """The best `self.wanted` texts of a hybrid search."""

    @abstractmethod
    def render(self, context: str, question: str) -> list[str]: ...

    def calibrate(self, texts: list[str], batch_sizes: list[int]) -> tuple[str, int]:
        """The fastest dtype and batch size. Every peer runs the model by sentence-transformers."""
        models = {
            dtype: SentenceTransformer(self.model, device="cpu", model_kwargs={"dtype": dtype})
            for dtype in ("float32", "bfloat16")
        }

        def milliseconds(dtype: str, batch_size: int, sample: list[str]) -> float:
            return timed_ms(models[dtype].encode, sample, batch_size=batch_size)

        dtype = min(models, key=lambda each: min(milliseconds(each, 1, texts[:8]) for _ in "12"))
        times = {}
        for size in batch_sizes:
            times[size] = milliseconds(dtype, size, texts)
            if times[size] > 1.15 * min(times.values()):
                break  # Padding has begun to cost more than batching gains.
        return dtype, min(times, key=times.get)

    def open(self, collection: Collection, vectors: np.ndarray, tuning: tuple[str, int]) -> None:
        self.collection, self._found = collection, {}
        self.wanted = _MESSAGES_WANTED if collection.is_conversation else _DOCUMENTS_WANTED
        self._ids = {plain_text(each): each["id"] for each in collection.loaded + collection.timed}
        table = f"{type(self).__name__}_{collection.name}".lower().replace("-", "_")
        self.create(table, vectors.shape[1], Tuning(*tuning))
        self.embed("The first call is slow.")
        # Building an index afterwards is quicker, and leaves it compact.
        indexes = self.database.execute(_SEARCH_INDEXES, [f"{table}$"]).fetchall()
        for name, _ in indexes:
            self.database.execute(f"DROP INDEX {name}")
        if collection.loaded:
            self.load(list(map(plain_text, collection.loaded)), vectors.tolist())
        for _, definition in indexes:
            self.database.execute(definition)

    def write(self, records: list[dict]) -> None:
        texts = list(map(plain_text, records))
        if self.collection.is_conversation:
            for text in texts:
                self.index([text])
        else:
            self.index(sorted(texts, key=len))  # A batch of like lengths needs less padding.

    def settle(self) -> None:
        """A peer's work is done when its call returns."""

    def request(self, question: str) -> list[str]:
        room, kept = RECALL_TOKENS, []
        self._found[question] = self.retrieve(question)
        for text in self._found[question]:
            room -= len(self._tokenizer.encode_ordinary(text))
            if room < 0:
                break
            kept.append(text)
        return self.render("\n".join(kept), question)

    def ranked_ids(self, question: str) -> list[str]:
        return [self._ids[text] for text in self._found[question]]

    def embed(self, question: str) -> object:
        return self.encoder.encode(question)


def _load_tokenizer() -> tiktoken.Encoding:
    lines = map(bytes.split, gzip.decompress(_VOCABULARY.read_bytes()).splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    openai_public.load_tiktoken_bpe = lambda *_, **__: ranks
    return tiktoken.Encoding(**openai_public.o200k_base())
