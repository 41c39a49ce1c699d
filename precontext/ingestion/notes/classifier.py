"""What kind of thing a sentence says: a linear head on its embedding and its cues."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files

import numpy as np

from precontext.inference.protocols import Embedder, Vectors
from precontext.ingestion.notes.cues import CUE_NAMES, cues_of

_CUE_WEIGHT = 0.35
_RIDGE = 1.0
_SHARPNESS = 7.0

_fitting = threading.Lock()


class Classifier:
    """Ridge regression on examples.txt. It is fitted here, so that any embedder will do."""

    def __init__(self, embedder: Embedder) -> None:
        labels, sentences = zip(*_examples(), strict=True)
        self._labels = sorted(set(labels))
        vectors = embedder.embed_passages(sentences)
        # Some models put all texts in a narrow cone, so the scale comes from the examples.
        self._centre = vectors.mean(axis=0)
        self._spread = float(np.linalg.norm(vectors - self._centre, axis=1).mean())
        features = self._features(vectors, [cues_of(sentence) for sentence in sentences])
        targets = np.equal.outer(labels, self._labels).astype(np.float32)
        gram = features @ features.T + _RIDGE * np.eye(len(features), dtype=np.float32)
        self._weights = features.T @ np.linalg.solve(gram, targets)

    def chances(self, vector: Vectors | None, cues: frozenset[str]) -> dict[str, float]:
        """The probability of each label. Without a vector, the cues decide alone."""
        vectors = (self._centre if vector is None else vector)[np.newaxis]
        odds = np.exp(_SHARPNESS * (self._features(vectors, [cues])[0] @ self._weights))
        return dict(zip(self._labels, (odds / odds.sum()).tolist(), strict=True))

    def _features(self, vectors: Vectors, cues: Sequence[frozenset[str]]) -> Vectors:
        flags = np.array([[*(name in each for name in CUE_NAMES), True] for each in cues])
        parts = [(vectors - self._centre) / self._spread, _CUE_WEIGHT * flags]
        return np.hstack(parts, dtype=np.float32)


def classifier_for(embedder: Embedder) -> Classifier:
    with _fitting:
        return _fit(embedder)


_fit = lru_cache(maxsize=4)(Classifier)


def _examples() -> list[tuple[str, str]]:
    examples, label = [], ""
    for line in files(__package__).joinpath("examples.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#"):
            examples.append((label, line))
    return examples
