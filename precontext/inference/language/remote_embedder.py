"""An embedding model behind an OpenAI-compatible server."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from precontext.inference.language.errors import BadRequest
from precontext.inference.language.provider import Answer, Provider
from precontext.inference.protocols import Vectors
from precontext.schemas.errors import ModelError
from precontext.schemas.values import clean_text
from precontext.text.boundaries import opening
from precontext.text.tokens import token_starts, tokenizer_named

# Exact for OpenAI's embedders. It counts Chinese higher than multilingual models do.
_TOKENIZER = "cl100k_base"
_MOST_TOKENS_A_REQUEST = 250_000  # OpenAI takes 300,000.
_QUERY_TOKENS = 512
# A reader waits with its database snapshot open.
_QUERY_PATIENCE_SECONDS = 2


class _Embedding(BaseModel):
    index: int = 0
    embedding: list[float]


class _Embeddings(Answer):
    data: list[_Embedding]


class RemoteEmbedder:
    """An Embedder. If the server refuses a batch but takes its halves, batches stay that small."""

    def __init__(self, provider: Provider, name: str, batch_inputs: int, max_tokens: int) -> None:
        self.max_tokens = max_tokens
        self._provider = provider
        self._name = name
        self._batch_inputs = min(batch_inputs, _MOST_TOKENS_A_REQUEST // max_tokens)
        self._tokenizer = tokenizer_named(_TOKENIZER)

    @cached_property
    def dimensions(self) -> int:
        return len(self.embed_query("."))

    def token_starts(self, text: str) -> list[int]:
        return token_starts(text, _TOKENIZER)

    def embed_query(self, text: str) -> Vectors:
        query = self._readable(text, min(_QUERY_TOKENS, self.max_tokens))
        vector: Vectors = self._request([query], _QUERY_PATIENCE_SECONDS)[0]
        return vector

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return np.empty((0, self.dimensions), np.float32)
        waiting = [self._readable(text, self.max_tokens) for text in texts]
        parts, size = [], self._batch_inputs
        while batch := waiting[:size]:
            try:
                parts.append(self._request(batch))
            except BadRequest:
                if len(batch) == 1:
                    raise
                size = len(batch) // 2
            else:
                waiting = waiting[size:]
        # Only now is it clear that the size was at fault, and not one of the texts.
        self._batch_inputs = min(size, self._batch_inputs)
        return np.concatenate(parts)

    def _readable(self, text: str, max_tokens: int) -> str:
        """Servers refuse a blank text, and one that is too long."""
        text = clean_text(text).strip()
        if self._tokenizer.count(text) > max_tokens:
            text = opening(text, max_tokens, self._tokenizer.count)
        return text or "."

    def _request(self, texts: list[str], patience_seconds: float | None = None) -> Vectors:
        endpoint = self._provider.sdk.embeddings.with_streaming_response.create
        # Not every server has base64, the SDK's default.
        request = {"model": self._name, "input": texts, "encoding_format": "float"}
        data = self._provider.send(endpoint, request, _Embeddings, patience_seconds).data
        if len(data) == len(texts) and len({len(each.embedding) for each in data}) == 1:
            data.sort(key=lambda each: each.index)
            vectors = np.array([each.embedding for each in data], np.float32)
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
            if np.isfinite(lengths).all() and lengths.all():
                vectors /= lengths
                return vectors
        raise ModelError(
            f"{self._name} didn't return a usable vector for each text. "
            "Check that PRECONTEXT_EMBEDDER names an embedding model."
        )
