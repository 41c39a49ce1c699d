"""Choosing the notes that a summary of limited size keeps."""

from collections.abc import Sequence
from dataclasses import dataclass

from precontext.schemas.notes import NoteKind

# The age, in messages, at which a note has lost half of what it can lose, and what it never loses.
_FADING: dict[NoteKind, tuple[int, float]] = {
    "identity": (2_000, 0.9),
    "preference": (2_000, 0.85),
    "constraint": (1_000, 0.7),
    "todo": (200, 0.1),
    "conclusion": (200, 0.1),
    "request": (30, 0.0),
    "remark": (40, 0.0),
}


@dataclass(frozen=True, slots=True)
class Candidate:
    text: str
    kind: NoteKind
    worth: float
    tokens: int
    age: int
    """How many messages have come since."""


def fold(candidates: Sequence[Candidate], max_tokens: int) -> list[tuple[int, float]]:
    """The index and score of each candidate to keep, best first. They are given in time order."""
    scores = [_score(candidate) for candidate in candidates]
    kept, seen = [], set()
    for index in sorted(range(len(candidates)), key=lambda index: (-scores[index], -index)):
        candidate = candidates[index]
        if candidate.tokens <= max_tokens and candidate.text.casefold() not in seen:
            kept.append((index, scores[index]))
            seen.add(candidate.text.casefold())
            max_tokens -= candidate.tokens
    return kept


def _score(candidate: Candidate) -> float:
    half_life, floor = _FADING[candidate.kind]
    return candidate.worth * (floor + (1 - floor) * half_life / (half_life + candidate.age))
