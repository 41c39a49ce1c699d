"""The bus's consumer. One worker at a time holds the role, so that events keep their order.

Streams take turns, each with a batch that is bounded in events and in bytes.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import redis

from precontext.schemas.errors import InvalidInput, Unavailable
from precontext.schemas.values import check_namespace
from precontext.settings import Settings
from precontext.storage.back_pressure import Limits
from precontext.storage.database import Database
from precontext.storage.jobs import Author
from precontext.workers import dead_letters, streams
from precontext.workers.events import Outcome, apply_entries
from precontext.workers.streams import GROUP, Entry

logger = logging.getLogger(__name__)

ROLE_KEY = "precontext:consumer"
_ROLE_SECONDS = 5
_BATCH = 250
_BATCH_BYTES = 2_000_000
_ANY_SIZE = 2**40
_BLOCK_SECONDS = 0.1
_SCAN_SECONDS = 0.01
_PAUSE_SECONDS = 2
_EXPIRE_EVERY_SECONDS = 60
_TIMEOUT_SECONDS = 30


class Consumer:
    def __init__(self, settings: Settings, database: Database, wake: Callable[[], None]) -> None:
        self._redis: Any = streams.connect_redis(settings.find_redis(), _TIMEOUT_SECONDS)
        self._settings = settings
        self._database = database
        self._wake = wake
        self._role = self._redis.lock(
            ROLE_KEY, timeout=_ROLE_SECONDS, blocking=False, thread_local=False
        )
        self._streams: set[bytes] = set()
        self._paused_until: dict[bytes, float] = {}
        # Events that pass a batch's size are stored aside, one at a time, and hold up no others.
        self._aside = ThreadPoolExecutor(1)
        self._large: dict[bytes, Future[None]] = {}
        self._cursor = 0
        self._next_look = self._next_expiry = 0.0

    def consume_until(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                if not self.step():
                    stopping.wait(5 * _BLOCK_SECONDS)
            except (redis.RedisError, Unavailable) as error:
                # A restart, a flush or a lost role. What was read but not stored is still pending.
                logger.debug("The bus starts afresh: %s", error)
                self._streams.clear()
                self._cursor = 0
                self._next_look = 0
                stopping.wait(2 * _BLOCK_SECONDS)
        self._aside.shutdown(wait=False, cancel_futures=True)
        self._resign()

    def step(self) -> bool:
        """Store one batch from each stream that has any. False if another worker has the role."""
        if not self._look_around():
            return False
        for stream in [stream for stream, work in self._large.items() if work.done()]:
            self._large.pop(stream).result()
        now = time.monotonic()
        open_streams = [
            stream
            for stream in self._streams - self._large.keys()
            if self._paused_until.get(stream, 0) <= now
        ]
        for stream in streams.await_events(self._redis, open_streams, _BLOCK_SECONDS):
            if not self._look_around():
                return False
            self._serve(stream, _BATCH, _BATCH_BYTES)
        return True

    def _look_around(self) -> bool:
        """Keep the role, and find new streams."""
        if time.monotonic() < self._next_look:
            return True
        if not self._hold_role():
            self._streams.clear()
            return False
        self._discover()
        if time.monotonic() >= self._next_expiry:
            dead_letters.expire(self._redis, self._streams, self._settings)
            self._next_expiry = time.monotonic() + _EXPIRE_EVERY_SECONDS
        self._next_look = time.monotonic() + _BLOCK_SECONDS
        return True

    def _hold_role(self) -> bool:
        try:
            return bool(self._role.reacquire() if self._role.owned() else self._role.acquire())
        except redis.OutOfMemoryError:
            # Only consuming makes room. Two consumers at once waste work, but double nothing.
            return True

    def _resign(self) -> None:
        try:
            self._role.release()
        except redis.RedisError as error:
            logger.debug("The role will lapse by itself: %s", error)

    def _discover(self) -> None:
        """Go on through the keys, for a bounded time, since a shared Redis may have millions."""
        deadline = time.monotonic() + _SCAN_SECONDS
        while True:
            self._cursor, found = self._redis.scan(
                self._cursor, streams.STREAM_PATTERN, 1_000, "stream"
            )
            self._streams.update(found)
            if not self._cursor or time.monotonic() > deadline:
                return

    def _serve(self, stream: bytes, most_events: int, most_bytes: int) -> None:
        try:
            entries = streams.read_batch(self._redis, stream, most_events, most_bytes)
            if entries is None:
                self._large[stream] = self._aside.submit(self._serve, stream, 1, _ANY_SIZE)
            elif not entries or not self._store(stream, entries):
                self._paused_until[stream] = time.monotonic() + _PAUSE_SECONDS
        except redis.ResponseError as error:  # What a tenant does to its keys stops no other.
            cause = str(error).rpartition("caused error: ")[2]  # Without the command and its text.
            logger.warning("The stream %r has to wait: %s", stream, cause)
            self._paused_until[stream] = time.monotonic() + _PAUSE_SECONDS

    def _store(self, stream: bytes, entries: list[Entry]) -> bool:
        """False if the namespace's backlog is full, and so some of them stay."""
        try:
            namespace = check_namespace(streams.namespace_of(stream))
            author = Author(namespace, limits=Limits.of(self._settings))
            outcome = apply_entries(self._database, author, self._redis, entries)
        except InvalidInput as error:
            outcome = Outcome(dict.fromkeys(range(len(entries)), str(error)), len(entries))
        if outcome.refused:
            refused = [
                (entries[position], why) for position, why in sorted(outcome.refused.items())
            ]
            dead_letters.add(self._redis, stream, refused, self._settings)
            logger.warning("%d events went to %r.", len(refused), streams.dead_letters_of(stream))
        # Only now, after the commit, does an event leave the stream.
        if ids := [entry_id for entry_id, _ in entries[: outcome.handled]]:
            finishing = self._redis.pipeline(transaction=False)  # A full Redis refuses MULTI.
            finishing.xdel(stream, *ids).xack(stream, GROUP, *ids).execute()
            self._wake()
        return outcome.overload is None
