"""Passages on their way into the index, and their ranks on the way out."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from precontext.schemas.digests import digest_of

Numbers = NDArray[np.int64]
"""Of passages in one scope."""

Ranking = list[tuple[int, float]]
"""Passage numbers with their scores, best first."""

Unit = tuple[int, int, bool]
"""A sentence or a block of code within a passage: start, end, and whether it is code."""


@dataclass(frozen=True)
class NewPassage:
    """A chunk of a document or of a message. `text` is its source's `[start_char:end_char]`."""

    text: str
    start_char: int
    end_char: int
    page: int | None
    heading: str | None
    embedded_text: str
    """The text with what places it: a title and headings, or the speaker."""
    units: list[Unit]
    terms: Counter[str]
    term_lines: str
    """The terms of its label, then of each unit, a line each."""
    tokens: int
    """As it stands in a prompt."""
    counted_with: str

    @cached_property
    def digest(self) -> bytes:
        """Passages with equal digests are indexed alike, wherever they stand."""
        indexed = f"{self.embedded_text}\0{self.term_lines}\0{self.units}"
        return digest_of(indexed)
