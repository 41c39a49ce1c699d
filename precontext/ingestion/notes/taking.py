"""From a message to the few notes that a summary may keep of it."""

from dataclasses import dataclass

from precontext.inference.protocols import Embedder, Vectors
from precontext.ingestion.notes.classifier import Chances, Classifier, classifier_for
from precontext.ingestion.notes.cues import Cues, cues_of, may_be_memory, may_be_pin
from precontext.ingestion.notes.sentences import own_sentences, question_start
from precontext.ingestion.notes.worth import weigh
from precontext.schemas.messages import ChatMessage, text_of
from precontext.schemas.notes import Note
from precontext.text.boundaries import opening
from precontext.text.tokens import tokenizer_named

_MOST_NOTES = {"user": 5, "assistant": 3}
_MOST_EMBEDDED_SENTENCES = 4
_LONGEST_NOTE_TOKENS = 80
_LEAST_WORTH = 0.08
_LONGEST_ANSWER_TOKENS = 24
_QUESTION_END_CHARS = 200

_PIN_CHANCE = 0.7
_FIRM_PIN_CHANCE = 0.55  # For a command with a word such as "always".
_MEMORY_CHANCE = 0.7
_NEW_HOME_CHANCE = 0.55
# Below this by its cues and its message's vector, a sentence is not worth an embedding.
_CHANCE_TO_EMBED = 0.3


@dataclass(slots=True)
class _Sentence:
    text: str
    cues: Cues
    chances: Chances
    vector: Vectors | None

    @property
    def pin_chance(self) -> float:
        return self.chances["rule"] if may_be_pin(self.cues) else 0.0

    @property
    def memory_chance(self) -> float:
        lasting = self.chances["identity"] + self.chances["preference"]
        return lasting if may_be_memory(self.cues) else 0.0

    @property
    def standing_chance(self) -> float:
        return max(self.pin_chance, self.memory_chance)


def take_notes(
    embedder: Embedder, message: ChatMessage, vector: Vectors | None, previous: ChatMessage | None
) -> list[Note]:
    """The message's notes, in its order. `vector` is the whole message's, if there is one."""
    role = message["role"]
    if role not in _MOST_NOTES:
        return []
    sentences = _read(embedder, text_of(message), vector, is_user=role == "user")
    was_asked = previous is not None and previous["role"] != role and _asks(previous)
    # A user may answer several questions at once; an assistant answers first, then explains.
    notes = [
        _note(sentence, role, was_asked and (role == "user" or index == 0))
        for index, sentence in enumerate(sentences)
    ]
    distinct = {note.text: note for note in notes if note.worth >= _LEAST_WORTH}
    ranked = sorted(distinct.values(), key=lambda note: (note.vector is None, -note.worth))
    best = {note.text for note in ranked[: _MOST_NOTES[role]]}
    return [note for text, note in distinct.items() if text in best]


def _read(
    embedder: Embedder, text: str, vector: Vectors | None, *, is_user: bool
) -> list[_Sentence]:
    spoken = [text[start:end] for start, end in own_sentences(text, may_paste=is_user)]
    if not spoken:
        return []
    classifier = classifier_for(embedder)
    text, sentences = text.strip(), []
    is_pair = len(spoken) == 2 and text in (" ".join(spoken), "".join(spoken))
    if is_user and is_pair and _is_one_preference(classifier, text, vector):
        spoken = [text]
    for part in (part for each in spoken for part in _parts(each, is_user)):
        cues, share = cues_of(part), len(part) / len(text)
        chances = classifier.chances(vector, cues, share)
        sentences.append(_Sentence(part, cues, chances, vector if share == 1 else None))

    unsure = [
        sentence
        for sentence in sentences
        if is_user and sentence.vector is None and sentence.standing_chance > _CHANCE_TO_EMBED
    ]
    unsure = sorted(unsure, key=lambda each: -each.standing_chance)[:_MOST_EMBEDDED_SENTENCES]
    if not unsure:
        return sentences
    vectors = embedder.embed_passages([sentence.text for sentence in unsure])
    for sentence, own in zip(unsure, vectors, strict=True):
        sentence.vector, sentence.chances = own, classifier.chances(own, sentence.cues)
    return sentences


def _is_one_preference(classifier: Classifier, text: str, vector: Vectors | None) -> bool:
    """A preference and its reason or limit make little sense apart."""
    cues = cues_of(text)
    is_statement = may_be_memory(cues) and not cues & {"command", "wish", "courtesy"}
    fits = tokenizer_named().count(text) <= _LONGEST_NOTE_TOKENS
    return is_statement and fits and classifier.chances(vector, cues)["preference"] > _MEMORY_CHANCE


def _parts(sentence: str, is_user: bool) -> list[str]:
    """A sentence within the limit, or the standing fact and the question that it runs together."""
    count = tokenizer_named().count
    if len(sentence) > _LONGEST_NOTE_TOKENS // 4 and count(sentence) > _LONGEST_NOTE_TOKENS:
        sentence = opening(sentence, _LONGEST_NOTE_TOKENS, count)
    if is_user and (edge := question_start(sentence)):
        cues = cues_of(sentence[: edge[0]])
        if may_be_pin(cues) or may_be_memory(cues):
            return [sentence[: edge[0]], sentence[edge[1] :]]
    return [sentence]


def _asks(message: ChatMessage) -> bool:
    ending = text_of(message)[-_QUESTION_END_CHARS:]
    return message["role"] in _MOST_NOTES and ("?" in ending or "？" in ending)


def _note(sentence: _Sentence, role: str, follows_question: bool) -> Note:
    tokens = tokenizer_named().count(sentence.text)
    is_answer = follows_question and tokens <= _LONGEST_ANSWER_TOKENS
    kind, worth = weigh(sentence.chances, sentence.cues, role, tokens, is_answer=is_answer)
    may_stand = role == "user" and sentence.vector is not None
    is_firm = {"command", "standing"} <= sentence.cues
    is_pin = may_stand and sentence.pin_chance > (_FIRM_PIN_CHANCE if is_firm else _PIN_CHANCE)
    is_memory = may_stand and sentence.memory_chance > _MEMORY_CHANCE
    if is_pin:
        kind = "constraint"
    elif is_memory:
        # "I moved to Gmail" reads like a new home, which would supersede the old one.
        least = _NEW_HOME_CHANCE if "move" in sentence.cues else sentence.chances["preference"]
        kind = "identity" if sentence.chances["identity"] > least else "preference"
    vector = sentence.vector if is_pin or is_memory else None
    return Note(sentence.text, kind, worth, is_pin, is_memory, vector)
