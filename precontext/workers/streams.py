"""The bus's names in Redis, reading it, and waiting for it."""

import re
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import redis

from precontext.schemas.errors import InvalidInput

GROUP = "precontext"
STREAM_PATTERN = "precontext:*:events"

Entry = tuple[bytes, dict[bytes, bytes]]
Place = tuple[int, int]
"""An entry's id: the millisecond in which Redis added it, and its number within that."""

FIRST: Place = (0, 0)
LAST: Place = (2**64, 0)

_TIMEOUT_SECONDS = 2
_ID_WITH_A_TIME = re.compile(rb"(\d{13})-(\d+)")

_HAVE_EVENTS = """
local found = {}
for _, key in ipairs(KEYS) do
    local length = redis.pcall('XLEN', key)
    if type(length) == 'number' and length > 0 then found[#found + 1] = key end
end
return found
"""
_OLDEST_ID = """
local entry = redis.pcall('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
return entry and entry[1]
"""
# Redis bounds a read by entries only, and an entry may have hundreds of megabytes.
_READ_BATCH = """
local stream, group, count, bytes, start = KEYS[1], ARGV[1], 0, 0, '-'
while count < tonumber(ARGV[2]) do
    local entry = redis.call('XRANGE', stream, start, '+', 'COUNT', 1)[1]
    if not entry then break end
    for _, value in ipairs(entry[2]) do bytes = bytes + #value end
    if bytes > tonumber(ARGV[3]) then break end
    count, start = count + 1, '(' .. entry[1]
end
if count == 0 then return bytes == 0 and {} end
local refusal = redis.pcall('XGROUP', 'CREATE', stream, group, '0').err
if refusal and refusal:find('OOM') then  -- A full Redis makes no group, and must still be emptied.
    return redis.call('XRANGE', stream, '-', '+', 'COUNT', count)
end
local claimed = {'0-0'}
repeat
    claimed = redis.call('XAUTOCLAIM', stream, group, group, 0, claimed[1], 'COUNT', count)
    if #claimed[2] > 0 then return claimed[2] end
until claimed[1] == '0-0'
local read = redis.call('XREADGROUP', 'GROUP', group, group, 'COUNT', count, 'STREAMS', stream, '>')
return read and read[1][2] or {}
"""


def stream_of(namespace: str) -> str:
    return f"precontext:{namespace}:events"


def namespace_of(stream: bytes) -> str:
    return (
        stream.decode(errors="backslashreplace").removeprefix("precontext:").removesuffix(":events")
    )


def dead_letters_of(stream: bytes) -> bytes:
    return stream.removesuffix(b"events") + b"dead-letters"


@cache
def connect_redis(redis_url: str, timeout_seconds: float = _TIMEOUT_SECONDS) -> Any:
    """A client with a pool of its own, which is safe to share and to fork."""
    try:
        return redis.Redis.from_url(
            redis_url,
            protocol=2,
            socket_timeout=timeout_seconds,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            retry=None,
        )
    except ValueError:
        raise InvalidInput(
            "The Redis URL should look like redis://:password@host:6379/0."
        ) from None


def place_of(entry_id: bytes, if_unknown: Place) -> Place:
    """An id that the publisher chose may say nothing about when it was added."""
    match = _ID_WITH_A_TIME.fullmatch(entry_id)
    return (int(match[1]), int(match[2])) if match else if_unknown


def oldest_place(client: Any, stream: bytes) -> Place | None:
    """Of the entries that wait."""
    entry_id = client.eval(_OLDEST_ID, 1, stream)
    return place_of(entry_id, if_unknown=FIRST) if entry_id else None


def await_events(client: Any, among: list[bytes], seconds: float) -> list[bytes]:
    """The streams that have entries. If none has, it waits that long for one."""
    if not among:
        time.sleep(seconds)
        return []
    if found := client.eval(_HAVE_EVENTS, len(among), *among):
        return list(found)
    arrived = client.xread(dict.fromkeys(among, b"0"), 1, int(seconds * 1000))
    return [stream for stream, _ in arrived or []]


def read_batch(
    client: Any, stream: bytes, most_entries: int, most_bytes: int
) -> list[Entry] | None:
    """First what an earlier read left unacknowledged. None if the next entry alone is too large."""
    found = client.eval(_READ_BATCH, 1, stream, GROUP, most_entries, most_bytes)
    if found is None:
        return None
    return [(id, dict(zip(fields[::2], fields[1::2], strict=True))) for id, fields in found]


def backlog_check(redis_url: str, namespace: str) -> Callable[[], bool] | None:
    """A test of whether the events published so far are stored. None if Redis doesn't answer."""
    client, stream = connect_redis(redis_url), stream_of(namespace)
    try:
        newest = client.xrevrange(stream, count=1)
    except redis.RedisError:
        return None

    def is_stored() -> bool:
        try:
            return not (newest and client.xrange(stream, max=newest[0][0], count=1))
        except redis.RedisError:
            return False

    return is_stored
