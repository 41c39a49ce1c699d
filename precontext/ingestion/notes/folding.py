"""Choosing the notes that a summary of limited size keeps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from precontext.schemas.notes import NoteKind

# The age, in messages, at which a note has lost half of its worth.
_HALF_LIVES: dict[NoteKind, int] = {
    "identity": 400,
    "preference": 400,
    "constraint": 400,
    "todo": 200,
    "conclusion": 200,
    "request": 60,
    "remark": 60,
}
# The best notes of these kinds lose a tenth at most. If all did, a long conversation's summary
# would fill up with them, and have no room for what is going on now.
_LASTING_KINDS = ("identity", "preference", "constraint")
_LASTING_TOKENS_A_KIND = 130
_MOST_LASTING_LOSS = 0.1

_IDLE = re.compile(r"\b(?:please|okay|ok|yes|the|really|just)\b|[.,!?](?!\d)|[，。！？吧啊呀请]")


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
    # Of repeats the last stays, so that a return to an earlier choice is shown as the newest.
    latest = {_wording(candidate.text): index for index, candidate in enumerate(candidates)}
    scores = _scores({index: candidates[index] for index in latest.values()})
    kept = []
    for index in sorted(scores, key=lambda index: (-scores[index], -index)):
        if candidates[index].tokens <= max_tokens:
            kept.append((index, scores[index]))
            max_tokens -= candidates[index].tokens
    return kept


def _scores(candidates: dict[int, Candidate]) -> dict[int, float]:
    scores = {}
    lasting_tokens = dict.fromkeys(_LASTING_KINDS, _LASTING_TOKENS_A_KIND)
    for index, note in sorted(candidates.items(), key=lambda each: (-each[1].worth, -each[0])):
        loss = note.age / (_HALF_LIVES[note.kind] + note.age)
        if lasting_tokens.get(note.kind, 0) > 0:
            lasting_tokens[note.kind] -= note.tokens
            loss *= _MOST_LASTING_LOSS
        scores[index] = note.worth * (1 - loss)
    return scores


def _wording(text: str) -> str:
    """Equal for repeats. Near matches stay apart: one digit or one "not" may be all that counts."""
    return " ".join(_IDLE.sub(" ", text.casefold()).split())
