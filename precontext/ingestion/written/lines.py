"""From a model's sentences to a summary's lines, without losing what the notes had."""

from collections.abc import Sequence

from precontext.ingestion.written.checks import is_negative, share_within
from precontext.ingestion.written.numbers import invents_a_number
from precontext.schemas.notes import Line, NoteKind
from precontext.storage.messages import StoredMessage
from precontext.text.tokens import tokenizer_named

Draft = tuple[StoredMessage, NoteKind, str]
"""A sentence, with the message that it comes from."""

_WORTHS: dict[NoteKind, float] = {
    "constraint": 1.0,
    "identity": 0.8,
    "preference": 0.8,
    "todo": 0.7,
    "conclusion": 0.7,
    "request": 0.4,
    "remark": 0.3,
}
_RESTATED = 0.6
_RESTATED_CONSTRAINT = 0.8
_WORTH_NEVER_LOST = 0.3


def checked_lines(
    drafts: Sequence[Draft], messages: Sequence[StoredMessage], pins: Sequence[str]
) -> tuple[list[Line], bool]:
    """Weighty notes that the model left out come back. Also: did it keep every constraint?"""
    ages = {message.key: age for age, message in enumerate(reversed(messages))}
    notes = [note for message in messages for note in message.lines(ages[message.key])]
    weighty = [note for note in notes if note.worth >= _WORTH_NEVER_LOST]
    # A prompt shows pins beside the summary, so that one that is superseded can go.
    written = [
        _line(draft, ages[draft[0].key], place)
        for place, draft in enumerate(drafts)
        if not any(share_within(pin, draft[2]) >= _RESTATED for pin in pins)
        and not any(_reverses(draft[2], note.text) for note in weighty)
    ]
    missed = []
    for note in weighty:
        least = _RESTATED_CONSTRAINT if note.kind == "constraint" else _RESTATED
        for place, line in enumerate(written):
            if _keeps(line.text, note.text, least):
                if note.worth > line.worth:
                    written[place] = line._replace(kind=note.kind, worth=note.worth)
                break
        else:
            missed.append(note)
    keeps_pins = all(any(_keeps(text, pin, _RESTATED) for *_, text in drafts) for pin in pins)
    return written + missed, keeps_pins and all(note.kind != "constraint" for note in missed)


def _keeps(text: str, original: str, least_share: float) -> bool:
    return (
        share_within(original, text) >= least_share
        and is_negative(text) == is_negative(original)
        and not invents_a_number(original, source=text)
    )


def _reverses(text: str, original: str) -> bool:
    return share_within(original, text) >= _RESTATED and is_negative(text) != is_negative(original)


def _line(draft: Draft, age: int, place: int) -> Line:
    message, kind, text = draft
    # Half is the note taker's view, since a weak model may call everything a constraint.
    worth = (_WORTHS[kind] + max((note.worth for note in message.lines()), default=0)) / 2
    time = message.created_at
    origin = (message.speaker, message.id, time.isoformat(), time.timestamp(), message.key)
    return Line(text, kind, worth, worth, age, tokenizer_named().count(text), *origin, place)
