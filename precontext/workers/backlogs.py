"""What waits on the bus. While no worker runs, events pile up here and never become jobs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import redis

from precontext.schemas.errors import Unavailable
from precontext.workers.streams import connect_redis, dead_letters_of, stream_of


@dataclass(frozen=True, slots=True)
class Backlog:
    events: int
    lag_seconds: float
    dead_letters: int


def backlogs(redis_url: str, namespaces: Sequence[str]) -> dict[str, Backlog]:
    asking = connect_redis(redis_url).pipeline(transaction=False).ping()
    for namespace in namespaces:
        stream = stream_of(namespace).encode()
        asking.xlen(stream).xrange(stream, count=1).xlen(dead_letters_of(stream))
    try:
        _, *answers = asking.execute(raise_on_error=False)
    except redis.RedisError as error:
        raise Unavailable(f"Redis can't be reached ({error}).") from None
    # A tenant may have put something else under its stream's name. That is no outage for others.
    answers = [0 if isinstance(answer, Exception) else answer for answer in answers]
    found = {}
    for position, namespace in enumerate(namespaces):
        events, oldest, dead_letters = answers[3 * position : 3 * position + 3]
        found[namespace] = Backlog(events, _age(oldest[0][0]) if oldest else 0.0, dead_letters)
    return found


def _age(entry_id: bytes) -> float:
    """An entry's id starts with the millisecond in which it was added."""
    return max(time.time() - int(entry_id.partition(b"-")[0]) / 1000, 0.0)
