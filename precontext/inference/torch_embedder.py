"""A model run by sentence-transformers: the fallback, and the reference for exports."""

import contextlib
import os
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from precontext.inference.manifest import Reading
from precontext.inference.protocols import Vectors
from precontext.inference.tokens import TextReader
from precontext.schemas.errors import ModelError

MAX_QUERY_TOKENS = 512
# The largest chunk, and room for its title. Attention's cost grows with the square of this.
MAX_PASSAGE_TOKENS = 2048


def load_model(name: str, device: str, threads: int) -> SentenceTransformer:
    """The model of this hub name or absolute path, in float32. Sets torch's number of threads."""
    torch.set_num_threads(threads)
    # Loading fails with the errors of the hub, HTTP, JSON, safetensors and torch alike.
    try:
        model = _fetch(name)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"The embedder {name!r} can't be loaded: {cause}\nSet PRECONTEXT_EMBEDDER to the "
            "Hugging Face name or the folder of a sentence-transformers model that needs no "
            "custom code. If the name is right, check the network (HF_ENDPOINT names a mirror, "
            "HF_TOKEN opens a private model) and try again."
        ) from error
    try:
        return model.to(device).eval()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(
            f"The device {device!r} can't be used: {error}\n"
            "Set PRECONTEXT_DEVICE to cpu, or install a build of torch that supports it."
        ) from error


def _fetch(name: str) -> SentenceTransformer:
    """Prefers files that are already here, so that a downloaded model needs no network."""
    if "/" in name and not Path(name).is_absolute():
        # When it can't get this file, sentence-transformers silently assumes mean pooling.
        cache_dir = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
        if try_to_load_from_cache(name, "modules.json", cache_dir) is None:
            with contextlib.suppress(RemoteEntryNotFoundError):
                hf_hub_download(name, "modules.json", cache_dir=cache_dir)
        else:
            with contextlib.suppress(Exception):  # An interrupted download goes on below.
                return _open(name, local_files_only=True)
    return _open(name, local_files_only=False)


def _open(name: str, local_files_only: bool) -> SentenceTransformer:
    return SentenceTransformer(
        name,
        device="cpu",
        trust_remote_code=False,
        local_files_only=local_files_only,
        # In half precision a vector depends on its batch, and many CPUs only emulate it.
        model_kwargs={"dtype": torch.float32},
    )


class TorchEmbedder:
    def __init__(self, model: SentenceTransformer) -> None:
        self._model = model
        self._batch_size = 1 if model.device.type == "cpu" else 32
        # Each call sets the model's length limit, and its tokenizer's.
        self._lock = threading.Lock()
        self.tokenizer = _copy_tokenizer(model)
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


def _copy_tokenizer(model: SentenceTransformer) -> Tokenizer:
    own = getattr(model, "tokenizer", None)
    own = getattr(own, "backend_tokenizer", own)
    if isinstance(own, Tokenizer):
        return Tokenizer.from_str(own.to_str())
    # Other tokenizers give no offsets. Words, marks and Chinese characters stand in for tokens.
    words = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    words.normalizer = normalizers.BertNormalizer()
    words.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return words
