"""What stands for the turns that a prompt doesn't show: pins, and the summary."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest

from precontext.assembly.blocks import Block, counted
from precontext.assembly.dialogue import LONGEST_WINDOW
from precontext.schemas.errors import NotFound
from precontext.schemas.messages import text_of, text_with_calls
from precontext.schemas.notes import Line
from precontext.schemas.results import Source
from precontext.storage import conversations, messages, standing_notes, summaries
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection
from precontext.storage.messages import StoredMessage
from precontext.storage.standing_notes import StandingNote
from precontext.text import markup
from precontext.text.compaction import shorten
from precontext.text.request_tokens import count_repeated
from precontext.text.tokens import Tokenizer, tokenizer_named

_SUMMARY_OPENING = "<summary>\nEarlier in this conversation. Later lines override earlier ones.\n"
_SUMMARY_CLOSING = "</summary>\n"
_PINNED_OPENING, _PINNED_CLOSING = "<pinned>\n", "</pinned>\n"

_PIN = float("inf")  # The score of a line that is a pin.
_MOST_PINS = 100
_SHARE_FOR_DETECTED_PINS = 0.6
_TOKENS_AROUND_A_LINE = 2
_SHORTEST_PIN_TOKENS = 30


@dataclass(frozen=True, slots=True)
class Past:
    """What is stored about a conversation besides its window."""

    conversation: str
    lines: list[Line]
    is_hidden: bool
    """A change has hidden the summary, until a worker has repaired it."""
    pinned: list[StoredMessage]
    detected_pins: list[StandingNote]

    @classmethod
    def read(cls, connection: Connection, conversation: Conversation) -> "Past":
        head = summaries.head(connection, conversation)
        return cls(
            conversation.id,
            head.lines if head else [],
            head is None,
            messages.pinned(connection, conversation.key, _MOST_PINS),
            standing_notes.pins(connection, conversation.key, _MOST_PINS),
        )


def conversation_summary(
    connection: Connection, namespace: str, conversation_id: str, max_tokens: int
) -> str:
    """Of the whole conversation, its window included."""
    conversation = conversations.find(connection, namespace, conversation_id)
    if conversation is None:
        raise NotFound(
            f"There is no conversation {conversation_id!r} in the namespace {namespace!r}."
        )
    window = messages.latest(connection, conversation.key, conversation.checkpoint, LONGEST_WINDOW)
    return summary_text(
        Past.read(connection, conversation), window, (), "", max_tokens - 1, tokenizer_named()
    )[0].rstrip()


def pinned_block(past: Past, shown_keys: Collection[int], room: int, tokenizer: Tokenizer) -> Block:
    """The pinned messages that aren't shown anyway. If they don't fit, the long ones are cut."""
    outside = [each for each in past.pinned if each.key not in shown_keys]
    used = count_repeated(_PINNED_OPENING, tokenizer) + count_repeated(_PINNED_CLOSING, tokenizer)
    kept = []
    # Shortest first, so that what they leave goes to the longer ones.
    by_size = sorted(outside, key=lambda each: (len(text_of(each.body)), -each.key))
    for position, message in enumerate(by_size):
        share = max(
            (room - used) // (len(by_size) - position), min(_SHORTEST_PIN_TOKENS, room - used)
        )
        whole = text_with_calls(message.body).strip()
        speaker = f"{message.created_at.date().isoformat()} {message.speaker}"
        text = shorten(
            whole, share - count_repeated(markup.spoken_line(speaker, ""), tokenizer) - 1, tokenizer
        )
        line = markup.spoken_line(speaker, text)
        if text and used + (tokens := count_repeated(line, tokenizer)) <= room:
            used += tokens
            source = Source(
                "history",
                "pin",
                tokens,
                shortened=text != whole,
                conversation=past.conversation,
                message_id=message.id,
                created_at=message.created_at,
            )
            kept.append((message.position, line, source))
    left_out = counted(len(outside) - len(kept), "pins left out")
    if not kept:
        return Block(compression=left_out)
    kept.sort(key=lambda each: each[0])
    text = "".join([_PINNED_OPENING, *(line for _, line, _ in kept), _PINNED_CLOSING])
    return Block(text, used, [source for _, _, source in kept], left_out)


def summary_block(
    past: Past,
    unshown: Sequence[StoredMessage],
    shown_keys: Collection[int],
    said_elsewhere: str,
    room: int,
    tokenizer: Tokenizer,
) -> Block:
    """`unshown` are turns that the stored summary doesn't cover yet; their notes stand in."""
    frame = count_repeated(_SUMMARY_OPENING, tokenizer) + count_repeated(
        _SUMMARY_CLOSING, tokenizer
    )
    text, lines, left_out = summary_text(
        past, unshown, shown_keys, said_elsewhere, room - frame, tokenizer
    )
    if not lines:
        return Block()
    sources = [
        Source(
            "history",
            "pin" if line.score == _PIN else "summary",
            line.tokens,
            conversation=past.conversation,
            message_id=line.message_id,
            created_at=datetime.fromisoformat(line.created_at),
        )
        for line in lines
    ]
    tokens = frame + count_repeated(text, tokenizer)
    return Block(
        _SUMMARY_OPENING + text + _SUMMARY_CLOSING,
        tokens,
        sources,
        counted(left_out, "summary lines left out"),
    )


def summary_text(
    past: Past,
    unshown: Sequence[StoredMessage],
    shown_keys: Collection[int],
    said_elsewhere: str,
    room: int,
    tokenizer: Tokenizer,
) -> tuple[str, list[Line], int]:
    """The best lines that fit, in time order, and how many didn't."""
    pins = [
        _as_line(pin, tokenizer) for pin in past.detected_pins if pin.message_key not in shown_keys
    ]
    pin_room, first_pins = room * _SHARE_FOR_DETECTED_PINS, 0
    for pin in pins:
        pin_room -= pin.tokens + _TOKENS_AROUND_A_LINE
        first_pins += pin_room >= 0
    others = [*past.lines, *(line for message in unshown for line in message.lines())]
    others = [line for line in others if line.message_key not in shown_keys]
    others.sort(key=lambda line: -line.score)
    # Older pins than fill their share take turns with the summary's lines.
    mixed = [line for pair in zip_longest(others, pins[first_pins:]) for line in pair if line]
    candidates: dict[str, Line] = {}
    for line in [*pins[:first_pins], *mixed]:
        if line.text not in said_elsewhere:
            candidates.setdefault(line.text, line)

    chosen, left = [], room
    for line in candidates.values():
        if line.tokens + _TOKENS_AROUND_A_LINE <= left:
            left -= line.tokens + _TOKENS_AROUND_A_LINE
            chosen.append(line)
    # Dates and speakers were not counted, so the weakest lines may have to make room for them.
    while chosen and (excess := count_repeated(text := _render(chosen), tokenizer) - room) > 0:
        while chosen and excess > 0:
            excess -= chosen.pop().tokens + _TOKENS_AROUND_A_LINE
    return (
        (text if chosen else ""),
        sorted(chosen, key=lambda line: line.order),
        len(candidates) - len(chosen),
    )


def _as_line(pin: StandingNote, tokenizer: Tokenizer) -> Line:
    order = (pin.created_at.timestamp(), pin.message_key or 0, -1)
    origin = (pin.speaker or "user", pin.message_id or "", pin.created_at.isoformat())
    return Line(
        pin.text, pin.kind, pin.worth, _PIN, 0, count_repeated(pin.text, tokenizer), *origin, *order
    )


def _render(lines: list[Line]) -> str:
    parts = []
    day = speaker = ""
    for line in sorted(lines, key=lambda line: line.order):
        if line.created_at[:10] != day:
            day, speaker = line.created_at[:10], ""
            parts.append(f"{day}\n")
        text = markup.escape(line.text)
        parts.append(f"- {text}\n" if line.speaker == speaker else f"{line.speaker}: {text}\n")
        speaker = line.speaker
    return "".join(parts)
