"""What kind of thing a sentence says: a linear head on its embedding and its cues."""

import threading
from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from precontext.inference.protocols import Embedder, Vectors
from precontext.ingestion.notes.cues import CUE_NAMES, Cues, cues_of

Chances = dict[str, float]

_CUE_WEIGHT = 0.45
_RIDGE = 1.0
_SHARPNESS = 8.0

# An embedder need not be hashable. Its entry holds it, so that its id is never used again.
_fitted: dict[int, tuple[Embedder, "Classifier"]] = {}
_fitting = threading.Lock()


class Classifier:
    """Ridge regression on examples.txt. It is fitted here, so that any embedder will do."""

    def __init__(self, embedder: Embedder) -> None:
        labels, sentences = zip(*_examples(), strict=True)
        self._labels = sorted(set(labels))
        vectors = embedder.embed_passages(sentences)
        # Some models put all texts in a narrow cone, so the scale comes from the examples.
        self._centre = vectors.mean(axis=0)
        self._spread = float(np.linalg.norm(vectors - self._centre, axis=1).mean()) or 1.0
        flags = _flags([cues_of(sentence) for sentence in sentences])
        targets = np.equal.outer(labels, self._labels).astype(np.float32)
        self._weights = _ridge(self._features(vectors, flags), targets)
        self._cue_weights = _ridge(flags, targets)

    def chances(self, vector: Vectors | None, cues: Cues, share: float = 1.0) -> Chances:
        """The probability of each label, for a sentence that is `share` of the embedded text.

        The less the vector is the sentence's own, the more the cues decide alone.
        """
        flags = _flags([cues])
        scores = flags[0] @ self._cue_weights
        if vector is not None:
            trust = share**0.5
            scores = (1 - trust) * scores + trust * self._features(vector, flags[0]) @ self._weights
        odds = np.exp(_SHARPNESS * scores)
        return dict(zip(self._labels, (odds / odds.sum()).tolist(), strict=True))

    def _features(self, vectors: Vectors, flags: Vectors) -> Vectors:
        return np.hstack([(vectors - self._centre) / self._spread, flags])


def classifier_for(embedder: Embedder) -> Classifier:
    with _fitting:
        if id(embedder) not in _fitted:
            _fitted[id(embedder)] = embedder, Classifier(embedder)
        return _fitted[id(embedder)][1]


def _flags(cues: Sequence[Cues]) -> Vectors:
    rows = [[*(name in each for name in CUE_NAMES), True] for each in cues]
    return np.array(rows, np.float32) * np.float32(_CUE_WEIGHT)


def _ridge(features: Vectors, targets: Vectors) -> Vectors:
    gram = features @ features.T + _RIDGE * np.eye(len(features), dtype=np.float32)
    return (features.T @ np.linalg.solve(gram, targets)).astype(np.float32)


def _examples() -> list[tuple[str, str]]:
    examples, label = [], ""
    for line in files(__package__).joinpath("examples.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#"):
            examples.append((label, line))
    return examples
