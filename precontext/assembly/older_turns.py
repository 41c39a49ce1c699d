"""Recalled messages, in time order, with their speakers and each date once."""

from collections.abc import Sequence
from datetime import date

from precontext.assembly.blocks import Block, counted
from precontext.schemas.results import Source
from precontext.storage.message_passages import MessagePassage
from precontext.text import markup
from precontext.text.compaction import shorten
from precontext.text.request_tokens import count_repeated
from precontext.text.tokens import Tokenizer

_OPENING, _CLOSING = "<conversation>\n", "</conversation>\n"
_ELSEWHERE = ", in another conversation"
_SHORTEST_USEFUL_TOKENS = 40

_Sitting = tuple[date, str]


def pack_messages(
    hits: Sequence[tuple[MessagePassage, float]],
    room: int,
    conversation: str | None,
    tokenizer: Tokenizer,
) -> Block:
    """Hits come best first. A message stands whole, unless it alone would take half the room."""
    frame = count_repeated(_OPENING, tokenizer) + count_repeated(_CLOSING, tokenizer)
    left, longest = room - frame, max(room // 2, _SHORTEST_USEFUL_TOKENS)
    counted_with = markup.counting_label(tokenizer)
    sittings: dict[_Sitting, list[tuple[MessagePassage, str, Source]]] = {}
    said: set[tuple[_Sitting, str, str]] = set()
    for passage, score in hits:
        if min(passage.tokens, longest) > left:
            continue
        sitting = (passage.created_at.date(), passage.conversation)
        if (sitting, passage.speaker, passage.text) in said:
            continue
        heading = (
            0 if sitting in sittings else count_repeated(_heading(sitting, conversation), tokenizer)
        )
        is_long = passage.tokens > longest
        if min(passage.tokens, longest) + heading > left:
            continue
        text = shorten(passage.text, longest - 8, tokenizer) if is_long else passage.text
        line = markup.spoken_line(passage.speaker, text)
        is_counted = not is_long and passage.counted_with == counted_with
        tokens = passage.tokens if is_counted else tokenizer.count(line)
        if tokens + heading <= left:
            left -= tokens + heading
            said.add((sitting, passage.speaker, passage.text))
            source = _source(passage, score, tokens, is_long)
            sittings.setdefault(sitting, []).append((passage, line, source))
    if not sittings:
        return Block()

    texts, sources = [_OPENING], []
    for lines in sittings.values():
        lines.sort(key=lambda line: (line[0].created_at, line[0].message_key, line[0].start_char))
    for sitting, lines in sorted(
        sittings.items(), key=lambda item: (item[1][0][0].created_at, item[1][0][0].message_key)
    ):
        texts += [_heading(sitting, conversation), *(line for _, line, _ in lines)]
        sources += [source for _, _, source in lines]
    compression = counted(sum(source.shortened for source in sources), "messages shortened")
    return Block("".join([*texts, _CLOSING]), room - left, sources, compression)


def _heading(sitting: _Sitting, conversation: str | None) -> str:
    return markup.date_line(sitting[0], "" if sitting[1] == conversation else _ELSEWHERE)


def _source(passage: MessagePassage, score: float, tokens: int, shortened: bool) -> Source:
    return Source(
        "recall",
        "message",
        tokens,
        score=score,
        shortened=shortened,
        start_char=passage.start_char,
        end_char=passage.end_char,
        conversation=passage.conversation,
        message_id=passage.message_id,
        created_at=passage.created_at,
    )
