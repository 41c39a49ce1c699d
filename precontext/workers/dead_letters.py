"""Refused events: keeping them within bounds, and taking erased text out of them."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import redis

from precontext.schemas.errors import InvalidInput
from precontext.schemas.events import TYPE_PREFIX
from precontext.schemas.values import clean_text, parse_json
from precontext.settings import Settings
from precontext.workers import streams
from precontext.workers.event_names import names_in, without
from precontext.workers.streams import Entry, Place

ERASED_REASON = b"This event was refused. A later delete or edit has erased its reason and text."
PARTLY_ERASED_REASON = b"This event was refused. A later delete or edit has erased a part of it."

_MOST_BYTES = 100_000_000
_MOST_FIELD_BYTES = 10_000_000
_MOST_FIELDS = 8
_PAGE = 100

# Removing comes first, so that it works in a full Redis, and two consumers leave one letter.
# A script is never rolled back, so XLEN is there to fail first if the key holds no stream.
_MOVE = """
redis.call('XLEN', KEYS[2])
redis.call('XACK', KEYS[1], ARGV[1], ARGV[2])
if redis.call('XDEL', KEYS[1], ARGV[2]) == 1 then
    redis.call('XADD', KEYS[2], '*', unpack(ARGV, 3))
end
"""


def add(client: Any, stream: bytes, refused: list[tuple[Entry, str]], settings: Settings) -> None:
    """Move entries from the stream to its dead letters, each with its reason."""
    letters = streams.dead_letters_of(stream)
    moving = client.pipeline(transaction=False)
    for (entry_id, fields), reason in refused:
        kept = (each for each in fields.items() if sum(map(len, each)) <= _MOST_FIELD_BYTES)
        letter = dict(islice(kept, _MOST_FIELDS))
        letter |= {b"entry": entry_id, b"reason": clean_text(reason).encode()}
        _move(moving, stream, entry_id, letters, letter)
    moving.xtrim(letters, settings.keep_dead_letters, approximate=False)
    # For when the stream itself is gone, and so nobody comes to `expire` them.
    moving.pexpire(letters, _milliseconds(settings)).execute()
    with suppress(redis.ResponseError):  # A managed Redis may not offer MEMORY.
        while (client.memory_usage(letters, samples=0) or 0) > _MOST_BYTES:
            client.xtrim(letters, client.xlen(letters) * 3 // 4, approximate=False)


def expire(client: Any, of_streams: set[bytes], settings: Settings) -> None:
    oldest = max(int(time.time() * 1000) - _milliseconds(settings), 0)
    trimming = client.pipeline(transaction=False)
    for stream in of_streams:
        trimming.xtrim(streams.dead_letters_of(stream), minid=oldest, approximate=False)
    trimming.execute(raise_on_error=False)


def erase(client: Any, letters: bytes, until: Mapping[str, Place]) -> None:
    """Erase each name from the events up to its place. What names nothing may hold anything."""
    until, latest = dict(until), max(until.values())
    for letter_id, fields in _read(client, letters):
        entry_id = fields.get(b"entry", letter_id)
        place = streams.place_of(entry_id, if_unknown=streams.FIRST)
        if fields.get(b"reason") == ERASED_REASON or place > latest:
            continue
        event = _remainder(fields.get(b"event"), place, until)
        if event is None:
            letter = {b"reason": ERASED_REASON}
        elif event is not fields[b"event"]:
            letter = {b"event": event, b"reason": PARTLY_ERASED_REASON}
        else:
            continue
        _move(client, letters, letter_id, letters, letter | {b"entry": entry_id})


def _remainder(event: bytes | None, place: Place, until: dict[str, Place]) -> bytes | None:
    try:
        decoded = parse_json(event or b"", "The event")
        write, data = decoded["type"].removeprefix(TYPE_PREFIX), decoded["data"]
    except (InvalidInput, LookupError, TypeError, AttributeError):
        return None
    if (names := names_in(write, data)) is None:
        return None
    erased = {each for each in names.whole + names.items if each in until and place <= until[each]}
    if write == "add_messages" and (user := names.whole[-1]) in erased:
        # Replies name only their conversation, which may never have been stored.
        until.setdefault(names.whole[0], until[user])
    rest = without(write, data, names, erased)
    return event if rest is data else rest and json.dumps(decoded | {"data": rest}).encode()


def _read(client: Any, letters: bytes) -> Iterator[Entry]:
    start = b"-"
    while page := client.xrange(letters, start, count=_PAGE):
        yield from page
        start = b"(" + page[-1][0]


def _move(
    client: Any, source: bytes, entry_id: bytes, letters: bytes, letter: dict[bytes, bytes]
) -> None:
    client.eval(_MOVE, 2, source, letters, streams.GROUP, entry_id, *chain(*letter.items()))


def _milliseconds(settings: Settings) -> int:
    return max(int(settings.keep_dead_letters_days * 86_400_000), 1)
