"""What the rest of the package needs from a model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    """Vectors have unit length. Text past `max_tokens` is ignored. Safe to share among threads."""

    @property
    def dimensions(self) -> int: ...

    @property
    def max_tokens(self) -> int:
        """How many tokens of a passage are read, not counting special tokens and the prompt."""

    def token_starts(self, text: str) -> list[int]:
        """The character offset of each of the text's tokens, ascending, for text of any length."""

    def embed_query(self, text: str) -> Vectors:
        """One vector, of shape (dimensions,)."""

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        """One row for each text."""


class Reranker(Protocol):
    """Safe to share among threads."""

    def knows(self, text: str) -> bool:
        """False if the text is in a script that the model's vocabulary lacks."""

    def score(self, query: str, passages: Sequence[str]) -> Vectors:
        """For each passage, the log-odds that it answers the query."""


class TokenWorth(NamedTuple):
    start_char: int
    end_char: int
    worth: float
    """The chance, from 0 to 1, that a reader needs this token."""


class Compressor(Protocol):
    """Safe to share among threads."""

    def knows(self, text: str) -> bool:
        """False if the text is in a script that the model's vocabulary lacks."""

    def weigh(self, text: str) -> list[TokenWorth]:
        """Every token of the text, in order, for text of any length."""
