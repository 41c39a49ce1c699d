"""One call for the messages that leave the window: their summary, and facts about the user."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from precontext.inference.language.chat import ChatModel
from precontext.inference.language.structured import Shape, ask
from precontext.ingestion.rolling import ExtractiveSummariser
from precontext.ingestion.written import checks
from precontext.ingestion.written.checks import Verdict
from precontext.ingestion.written.facts import Fact, checked_fact
from precontext.ingestion.written.lines import checked_lines
from precontext.schemas.messages import text_of
from precontext.schemas.notes import NoteKind, Summary
from precontext.storage.messages import StoredMessage
from precontext.text import markup
from precontext.text.compaction import shorten
from precontext.text.tokens import tokenizer_named

MESSAGES_A_CALL = 10
RECIPE = 1
"""Raise it with any change to the prompt or the checks."""

_MESSAGE_TOKENS = 3_000
_MEMORY_TOKENS = 400
_MOST_LINES, _MOST_FACTS = 12, 6

_INSTRUCTIONS = f"""\
You keep notes on a conversation, for an assistant that will no longer see these messages.
"lines": at most {_MOST_LINES} short sentences with what will matter later: instructions, \
decisions, results and open tasks. Leave out small talk. Write each in the language and the voice \
of the message that it comes from, and give that message's number. Keep every standing \
instruction. Copy names and numbers exactly, and calculate nothing.
"facts": at most {_MOST_FACTS} lasting things that the user says of themselves, each quoted in \
their own words from one message. If a fact makes an entry of "memory" wholly untrue, copy that \
entry into "replaces". Use "memory" for nothing else."""


class _Line(BaseModel):
    model_config = ConfigDict(extra="forbid")
    message: int
    kind: NoteKind
    text: str


class _Fact(BaseModel):
    model_config = ConfigDict(extra="forbid")
    message: int
    kind: Literal["identity", "preference"]
    text: str
    replaces: list[str]


class _Notes(BaseModel):
    model_config = ConfigDict(extra="forbid")
    lines: list[_Line]
    facts: list[_Fact]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Checked, so it holds text from its own messages only."""

    summary: Summary
    facts: list[Fact]


def extracted(messages: Sequence[StoredMessage]) -> Checkpoint:
    return Checkpoint(ExtractiveSummariser().summarise(messages), [])


def to_retell(messages: Sequence[StoredMessage], forgotten: Container[int]) -> list[StoredMessage]:
    """A model would retell a forgotten fact, from its message or from the reply that echoes it."""
    told, is_withheld = [], False
    for message in messages:
        if message.role == "user":
            is_withheld = message.key in forgotten
        if not is_withheld and spoken_text(message):
            told.append(message)
    return told


def spoken_text(message: StoredMessage) -> str:
    """Tools' results and our own prompt's parts are not for the model to retell."""
    text = text_of(message.body) if message.role in ("user", "assistant") else ""
    return text[markup.end_of_own_blocks(text) :].strip()


def write_checkpoint(
    model: ChatModel,
    messages: Sequence[StoredMessage],
    told: Sequence[StoredMessage],
    pins: Sequence[str],
    memories: Mapping[str, int],
    max_tokens: int,
) -> tuple[Checkpoint, Verdict]:
    """The model reads `told`, which has `pins`. `memories` gives keys by text, newest first."""
    spoken = dict(enumerate(told, 1))
    texts = _within_limit({number: spoken_text(each) for number, each in spoken.items()})
    memories = _newest(memories)
    material = {
        "memory": list(memories),
        "messages": [
            {"message": number, "role": each.role, "text": texts[number]}
            for number, each in spoken.items()
        ],
    }
    # A repair is a call too, so only a checkpoint of twice the least size can afford one.
    repairs = int(len(messages) >= 2 * MESSAGES_A_CALL)
    answer = ask(
        model, checks.prompt(_INSTRUCTIONS, material), Shape(_Notes), max_tokens, repairs=repairs
    )
    if not answer.is_valid:
        return extracted(messages), Verdict("replaced", (checks.WRONG_SHAPE,))
    notes: _Notes = answer.value

    source, remembered = "\n".join(texts.values()), "\n".join(memories)
    drafts, problems = [], []
    for line in notes.lines[:_MOST_LINES]:
        text = markup.one_line(line.text)
        if fault := _fault(text, texts.get(line.message, ""), source, remembered):
            problems.append(fault)
        else:
            drafts.append((spoken[line.message], line.kind, text))
    if len(problems) > len(drafts):
        return extracted(messages), Verdict.of(problems, is_kept=False)

    lines, keeps_constraints = checked_lines(drafts, messages, pins)
    problems += [checks.DROPPED_CONSTRAINT] * (not keeps_constraints)
    facts = [
        checked_fact(
            spoken[fact.message],
            fact.kind,
            markup.one_line(fact.text),
            [memories[text] for text in fact.replaces if text in memories],
        )
        for fact in notes.facts[:_MOST_FACTS]
        if fact.message in spoken
    ]
    summary = ExtractiveSummariser().merge([Summary(lines, len(messages))])
    return Checkpoint(summary, list(filter(None, facts))), Verdict.of(problems, is_kept=True)


def _fault(text: str, cited: str, source: str, remembered: str) -> str | None:
    if checks.changes_language(text, cited):
        return checks.CHANGED_LANGUAGE
    if fault := checks.fault_in(text, source):
        return fault
    # What came from a memory would outlive that memory's deletion.
    if not checks.share_within(text, cited) or checks.borrows(text, remembered, source):
        return checks.UNSUPPORTED
    return None


def _within_limit(texts: dict[int, str]) -> dict[int, str]:
    """Shortest first, so that what they leave goes to the longer ones."""
    tokenizer, room, fitted = tokenizer_named(), _MESSAGE_TOKENS, {}
    for position, number in enumerate(sorted(texts, key=lambda number: len(texts[number]))):
        fitted[number] = shorten(texts[number], room // (len(texts) - position), tokenizer)
        room -= tokenizer.count(fitted[number])
    return dict(sorted(fitted.items()))


def _newest(memories: Mapping[str, int]) -> dict[str, int]:
    count, room, kept = tokenizer_named().count, _MEMORY_TOKENS, {}
    for text, key in memories.items():
        if (tokens := count(text)) <= room:
            kept[text] = key
            room -= tokens
    return kept
