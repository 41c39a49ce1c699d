"""From a message to the few notes that a summary may keep of it."""

from precontext.inference.protocols import Embedder, Vectors
from precontext.ingestion.notes.classifier import classifier_for
from precontext.ingestion.notes.cues import cues_of
from precontext.ingestion.notes.sentences import own_sentences
from precontext.schemas.messages import ChatMessage, text_of
from precontext.schemas.notes import Note, NoteKind
from precontext.text.boundaries import opening
from precontext.text.tokens import tokenizer_named

_MOST_NOTES = 5
_LONGEST_NOTE_TOKENS = 80
_LEAST_WORTH = 0.03

_KINDS: dict[str, NoteKind] = {
    "identity": "identity",
    "preference": "preference",
    "rule": "constraint",
    "requirement": "constraint",
    "todo": "todo",
    "conclusion": "conclusion",
    "request": "request",
    "remark": "remark",
    "filler": "remark",
}
_VALUES = {
    "user": {
        "identity": 1,
        "preference": 1,
        "rule": 1,
        "requirement": 1,
        "todo": 0.7,
        "conclusion": 0.6,
        "request": 0.25,
        "remark": 0.12,
    },
    "assistant": {"todo": 0.4, "conclusion": 0.6},
}


def take_notes(
    embedder: Embedder, message: ChatMessage, vector: Vectors | None, previous: ChatMessage | None
) -> list[Note]:
    """The message's notes, in its order. `vector` is the whole message's, if there is one."""
    values = _VALUES.get(message["role"])
    if not values:
        return []
    is_user = message["role"] == "user"
    text, count, notes = text_of(message), tokenizer_named().count, []
    classifier = classifier_for(embedder)
    for start, end in own_sentences(text, may_paste=is_user):
        sentence = text[start:end]
        if count(sentence) > _LONGEST_NOTE_TOKENS:
            sentence = opening(sentence, _LONGEST_NOTE_TOKENS, count)
        cues = cues_of(sentence)
        chances = classifier.chances(vector, cues)
        label = max(values, key=lambda each: chances[each] * values[each])
        worth = sum(chances[each] * value for each, value in values.items())
        sure = is_user and chances[label] > 0.7 and "question" not in cues
        is_pin, is_memory = sure and label == "rule", sure and label in ("identity", "preference")
        own = embedder.embed_passages([sentence])[0] if is_pin or is_memory else None
        if worth > _LEAST_WORTH and chances["filler"] < 0.5:
            notes.append(Note(sentence, _KINDS[label], worth, is_pin, is_memory, own))
    best = sorted(range(len(notes)), key=lambda index: -notes[index].worth)[:_MOST_NOTES]
    return [notes[index] for index in sorted(best)]
