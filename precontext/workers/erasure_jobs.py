"""Erases what a delete or an edit leaves on the bus, and in failed jobs' causes."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import redis

from precontext.storage import erasures, failures
from precontext.storage.database import Connection, Database
from precontext.storage.erasures import Erasure
from precontext.storage.leases import Claim
from precontext.workers import dead_letters, streams
from precontext.workers.runtime import Commit, Runtime
from precontext.workers.streams import Place

ERASED_KEY = "precontext:erased"
"""Exists while Redis's own log may hold something that was erased."""

_CLOCK_READINGS = 5
# A Redis that hangs would otherwise cost each batch a whole timeout.
_SHUN_SECONDS = 5

_shunned_until: dict[str, float] = {}


def erase_copies(runtime: Runtime, claims: list[Claim]) -> Commit:
    """A job is parked while Redis is down, or while events from before its write are waiting."""
    namespace, redis_url = claims[0].author.namespace, runtime.settings.find_redis()
    asked = runtime.database.look_up(lambda db: erasures.find(db, [each.id for each in claims]))
    unfinished = asked
    if time.monotonic() >= _shunned_until.get(redis_url, 0):
        try:
            unfinished = _erase_from_bus(runtime.database, streams.connect_redis(redis_url), asked)
        except redis.RedisError:
            _shunned_until[redis_url] = time.monotonic() + _SHUN_SECONDS

    def commit(connection: Connection) -> None:
        for each in asked:
            if each.conversation_keys or each is asked[0]:
                failures.erase_causes(connection, namespace, each.conversation_keys, each.job_id)
        erasures.park(connection, unfinished)

    return commit


def release_parked(database: Database, redis_url: str) -> bool:
    """Queue those that can now finish. Returns whether there were any."""
    ready: list[Erasure] = []
    for namespace, parked in database.look_up(erasures.parked).items():
        client = streams.connect_redis(redis_url)
        oldest = streams.oldest_place(client, streams.stream_of(namespace).encode())
        places = database.look_up(partial(places_of, parked, client))
        ready += [
            each for each, place in zip(parked, places, strict=True) if _is_past(place, oldest)
        ]
    if ready:
        database.write(lambda connection: erasures.release(connection, ready))
    return bool(ready)


def places_of(given: Sequence[Erasure], client: Any, connection: Connection) -> list[Place]:
    """For each, the last place in its stream that is certain to have come before it."""
    ahead_seconds = min(_database_ahead(client, connection) for _ in range(_CLOCK_READINGS))
    return [
        streams.place_of(each.entry.encode(), if_unknown=streams.LAST)
        if each.entry
        else (int((each.at_seconds - ahead_seconds) * 1000), -1)
        for each in given
    ]


def _erase_from_bus(database: Database, client: Any, asked: list[Erasure]) -> list[Erasure]:
    """Returns those that have to wait. The stream is read first, as its events become letters."""
    stream = streams.stream_of(asked[0].namespace).encode()
    letters = streams.dead_letters_of(stream)
    if not client.exists(stream, letters):
        return []
    oldest = streams.oldest_place(client, stream)
    places = database.look_up(partial(places_of, asked, client))
    until = {
        name: place
        for each, place in sorted(zip(asked, places, strict=True), key=lambda pair: pair[1])
        for name in (each.name, *each.other_names)
    }
    if client.type(letters) == b"stream":
        dead_letters.erase(client, letters, until)
    client.set(ERASED_KEY, 1)
    return [each for each, place in zip(asked, places, strict=True) if not _is_past(place, oldest)]


def _is_past(place: Place, oldest_waiting: Place | None) -> bool:
    return oldest_waiting is None or place < oldest_waiting


def _database_ahead(client: Any, connection: Connection) -> float:
    """Redis's clock is read first, so the error can only make an event seem later than it was."""
    seconds, microseconds = client.time()
    return float(erasures.clock_seconds(connection) - seconds - microseconds / 1e6)
