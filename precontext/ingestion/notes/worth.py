"""How much a sentence deserves a place in a small summary."""

from precontext.ingestion.notes.classifier import Chances
from precontext.ingestion.notes.cues import Cues, may_be_memory, may_be_pin
from precontext.schemas.notes import NoteKind

_DETAILS = frozenset({"number", "time", "name", "bound"})
_LASTING: tuple[NoteKind, ...] = ("identity", "preference", "constraint")
_USUAL_TOKENS = 12
_FILLER_CHANCE = 0.6
# What is left of a label's value when the sentence lacks the form that goes with it.
_DOUBT = 0.3


def weigh(
    chances: Chances, cues: Cues, role: str, tokens: int, *, is_answer: bool
) -> tuple[NoteKind, float]:
    """The kind that a sentence most counts as, and its worth: about 1 for a short, firm rule."""
    has_news = is_answer and cues & _DETAILS and "courtesy" not in cues
    if "interjection" in cues or (chances["filler"] > _FILLER_CHANCE and not has_news):
        return "remark", 0.0
    values = (_of_user if role == "user" else _of_assistant)(chances, cues, is_answer)
    kind = max(values, key=values.__getitem__)
    if kind in _LASTING and values[kind] < 0.35:
        kind = "remark"  # Lasting kinds hardly fade, so a weak guess must not count as one.
    # A longer sentence costs more room, but usually says more too.
    brevity = (2 * _USUAL_TOKENS / (_USUAL_TOKENS + max(tokens, 8))) ** 0.4
    return kind, sum(values.values()) * brevity


def _of_user(chances: Chances, cues: Cues, is_answer: bool) -> dict[NoteKind, float]:
    details = min(len(cues & _DETAILS), 2)
    concrete = (0.5, 1.0, 1.2)[details]
    personal = 1.0 if may_be_memory(cues) else _DOUBT
    # To forget what someone can't have does more harm than to forget what they like.
    strictness = 1.1 if cues & {"negation", "aversion"} else 0.8
    rule = chances["rule"] * (1.0 if may_be_pin(cues) else 2 * _DOUBT)
    is_story = "past" in cues and "wish" not in cues
    requirement = (0.5 if is_story else 0.8) * concrete * chances["requirement"]
    is_plain_answer = is_answer and not cues & {"question", "courtesy", "past", "exclamation"}
    answer = 0.25 * concrete * is_plain_answer * (1 - chances["remark"])
    return {
        "identity": 0.8 * personal * chances["identity"],
        "preference": strictness * personal * chances["preference"],
        "constraint": rule + requirement + answer,
        "todo": 0.7 * (1.0 if "plan" in cues else _DOUBT) * chances["todo"],
        "conclusion": 0.6 * (concrete if "finding" not in cues else 1.0) * chances["conclusion"],
        "request": (0.55 if details else 0.25) * chances["request"],
        "remark": 0.08 * (1 + details) * chances["remark"],
    }


def _of_assistant(chances: Chances, cues: Cues, is_answer: bool) -> dict[NoteKind, float]:
    if "question" in cues:
        return {"remark": 0.0}
    concrete = 0.4 + 0.4 * ("number" in cues) + 0.3 * ("finding" in cues)
    # Offers and confirmations restate requirements, and are classed as such.
    restated = 0.4 * chances["requirement"] * bool(cues & _DETAILS)
    answer = 0.1 * (is_answer and not cues & {"courtesy", "exclamation", "self", "you"})
    return {
        "conclusion": 0.65 * concrete * (chances["conclusion"] + restated) + answer,
        "todo": 0.5 * chances["todo"] * ("plan" in cues),
    }
