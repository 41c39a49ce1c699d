"""What the rest of the package needs from a model."""

from collections.abc import Sequence
from typing import Protocol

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
