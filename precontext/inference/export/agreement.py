"""Comparing an export's results with the original's, on texts that calibration never saw."""

from dataclasses import dataclass
from importlib import resources

import numpy as np

from precontext.inference.protocols import Embedder, Vectors

_LONGEST_QUERY_CHARS = 70


@dataclass(frozen=True)
class Agreement:
    """Cosines between an export's vectors and the original's."""

    query_mean: float
    passage_mean: float
    lowest: float

    def reaches(self, bar: "Agreement") -> bool:
        # Written so that NaN fails.
        return (
            self.query_mean >= bar.query_mean
            and self.passage_mean >= bar.passage_mean
            and self.lowest >= bar.lowest
        )

    def __str__(self) -> str:
        return (
            f"cosine {self.query_mean:.5f} on queries, {self.passage_mean:.5f} on passages, "
            f"{self.lowest:.5f} at worst"
        )


FLOAT_BAR = Agreement(query_mean=0.9999, passage_mean=0.9999, lowest=0.9999)
INT8_BAR = Agreement(query_mean=0.993, passage_mean=0.993, lowest=0.98)


class Examiner:
    def __init__(self, original: Embedder) -> None:
        self._queries, self._passages = held_out_texts()
        self._expected = self._embed(original)

    def examine(self, export: Embedder) -> Agreement:
        cosines = (self._embed(export) * self._expected).sum(axis=1)
        queries, passages = np.split(cosines, [len(self._queries)])
        return Agreement(float(queries.mean()), float(passages.mean()), float(cosines.min()))

    def _embed(self, embedder: Embedder) -> Vectors:
        queries = [embedder.embed_query(query) for query in self._queries]
        return np.vstack([*queries, embedder.embed_passages(self._passages)])


@dataclass(frozen=True)
class Deviation:
    """How far an export's scores are from the original's, in standard deviations of those."""

    mean: float
    high: float
    """The 99th percentile. Among thousands of tokens, a few always sit on the fence."""

    @classmethod
    def between(cls, scores: Vectors, expected: Vectors) -> "Deviation":
        errors = np.abs(scores - expected) / (expected.std() + 1e-9)
        return cls(float(errors.mean()), float(np.quantile(errors, 0.99)))

    def reaches(self, bar: "Deviation") -> bool:
        return self.mean <= bar.mean and self.high <= bar.high

    def __str__(self) -> str:
        return (
            f"off by {self.mean:.5f} deviations on average, {self.high:.5f} at the 99th percentile"
        )


FLOAT_SCORE_BAR = Deviation(mean=0.001, high=0.01)
INT8_SCORE_BAR = Deviation(mean=0.05, high=0.5)


def held_out_texts() -> tuple[list[str], list[str]]:
    """Queries and passages."""
    texts = _read_lines("held_out.txt")
    queries = [text for text in texts if len(text) <= _LONGEST_QUERY_CHARS]
    short = [text for text in texts if len(text) > _LONGEST_QUERY_CHARS]
    # The last is cut at the limit: a trace can be wrong for lengths that it never saw.
    return queries, [*short, *_joined(short), "\n".join(short * 4)]


def calibration_texts() -> list[str]:
    texts = _read_lines("calibration.txt")
    return [*texts, *_joined(texts[10:])]


def _joined(texts: list[str]) -> list[str]:
    """Passages of the length of a chunk."""
    return ["\n\n".join(texts[start : start + 5]) for start in range(0, len(texts), 5)]


def _read_lines(file_name: str) -> list[str]:
    return resources.files(__package__).joinpath(file_name).read_text("utf-8").splitlines()
