"""A model run by sentence-transformers: the fallback, and the reference for exports."""

import contextlib
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from sentence_transformers import SentenceTransformer

from precontext.inference.manifest import Reading
from precontext.inference.protocols import Vectors
from precontext.inference.tokens import TextReader
from precontext.inference.torch_loading import FULL_PRECISION, copy_tokenizer, load
from precontext.schemas.errors import ModelError

MAX_QUERY_TOKENS = 512
# The largest chunk, and room for its title. Attention's cost grows with the square of this.
MAX_PASSAGE_TOKENS = 2048


def load_model(name: str, device: str, threads: int) -> SentenceTransformer:
    return load(name, "embedder", device, threads, _open)


def _open(name: str, **options: Any) -> SentenceTransformer:
    return SentenceTransformer(name, device="cpu", model_kwargs=dict(FULL_PRECISION), **options)


class TorchEmbedder:
    def __init__(self, model: SentenceTransformer) -> None:
        self._model = model
        self._batch_size = 1 if model.device.type == "cpu" else 32
        # Each call sets the model's length limit, and its tokenizer's.
        self._lock = threading.Lock()
        self.tokenizer = copy_tokenizer(getattr(model, "tokenizer", None))
        self.reader = TextReader(self.tokenizer)
        self.query = self._reading(["query"], MAX_QUERY_TOKENS)
        self.passage = self._reading(["document", "passage", "corpus"], MAX_PASSAGE_TOKENS)
        self.max_tokens = self.passage.max_tokens
        self.dimensions = len(self.embed_query("width"))

    def token_starts(self, text: str) -> list[int]:
        return self.reader.token_starts(text)

    def embed_query(self, text: str) -> Vectors:
        vector: Vectors = self._embed([text], self.query, "query")[0]
        return vector

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return np.empty((0, self.dimensions), np.float32)
        return self._embed(texts, self.passage, "document")

    def _reading(self, prompt_names: list[str], cap_tokens: int) -> Reading:
        prompt = next(filter(None, map(self._model.prompts.get, prompt_names)), "")
        added_tokens = len(self.tokenizer.encode(prompt))
        total = int(min(self._model.max_seq_length or np.inf, cap_tokens + added_tokens))
        return Reading(prompt, total - added_tokens, total)

    def _embed(self, texts: Sequence[str], reading: Reading, task: str) -> Vectors:
        heads = [self.reader.head(text, reading.max_tokens) for text in texts]
        with self._lock:
            # Static embeddings have no limit to set; `head` bounds what they read.
            with contextlib.suppress(AttributeError):
                self._model.max_seq_length = reading.max_total_tokens
            try:
                vectors = self._model.encode(
                    heads,
                    prompt=reading.prompt,
                    task=task,
                    batch_size=self._batch_size,
                    normalize_embeddings=True,
                    show_progress_bar=False,
                )
            except (RuntimeError, LookupError, TypeError, ValueError) as error:
                raise ModelError(
                    f"The embedder failed on {self._model.device}: {error!r}\nCheck that the "
                    "device has free memory, and that the model turns text into one vector."
                ) from error
        return np.asarray(vectors, np.float32)
