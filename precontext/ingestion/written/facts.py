"""Which of a model's facts about the user may enter their memory."""

from dataclasses import dataclass

from precontext.ingestion.notes import wordings
from precontext.ingestion.notes.cues import cues_of
from precontext.ingestion.notes.sentences import own_sentences
from precontext.ingestion.written.checks import is_negative, share_within
from precontext.ingestion.written.numbers import invents_a_number
from precontext.schemas.messages import text_of
from precontext.schemas.notes import NoteKind
from precontext.storage.messages import StoredMessage

_LONGEST_FACT_CHARS = 300
_CLAUSE_END = wordings.pattern(r"[,;，；]|\bbut\b")
_TELLS_OF_A_CHANGE = wordings.pattern(r"""
    \b(?: now | nowadays | these~days | any~?more | no~longer | instead | actually | used~to
        | moved | switched | changed | quit | left | stopped | started | became | sold
        | gave~up | given~up )\b
    | 现在 | 如今 | 已经 | 不再 | 其实 | [改换搬辞戒卖]
""")


@dataclass(frozen=True, slots=True)
class Fact:
    message_key: int
    kind: NoteKind
    text: str
    replaces: list[int]
    """The keys of the memories that it makes untrue."""


def checked_fact(
    message: StoredMessage, kind: NoteKind, text: str, replaces: list[int]
) -> Fact | None:
    """Every word must be the user's own, from this message, so the fact can be erased with it."""
    whole = text_of(message.body)
    sentences = [whole[start:end] for start, end in own_sentences(whole, may_paste=True)]
    said = "\n".join(sentences)
    if message.role != "user" or len(text) > _LONGEST_FACT_CHARS:
        return None
    if share_within(text, said) < 1 or invents_a_number(text, said):
        return None
    cues = cues_of(text)
    if "self" not in cues or "question" in cues:
        return None
    clauses = [clause for each in sentences for clause in _CLAUSE_END.split(each)]
    nearest = max([*clauses, *sentences], key=lambda each: share_within(text, each))
    if is_negative(nearest) != is_negative(text):
        return None
    # A second allergy doesn't end the first, whatever the model thinks.
    is_change = _TELLS_OF_A_CHANGE.search(said.lower()) and not wordings.ADDITION.search(
        nearest.lower()
    )
    return Fact(message.key, kind, text, replaces if is_change else [])
