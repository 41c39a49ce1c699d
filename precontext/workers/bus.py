"""The bus's consumer. One worker at a time holds the role, so that events keep their order."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

import redis

from precontext.schemas.errors import InvalidInput, Unavailable
from precontext.schemas.values import check_namespace, clean_text
from precontext.storage.database import Database
from precontext.workers import streams
from precontext.workers.events import apply_events
from precontext.workers.streams import GROUP

logger = logging.getLogger(__name__)

Entries = list[tuple[bytes, dict[bytes, bytes] | None]]

ROLE_KEY = "precontext:consumer"
_ROLE_SECONDS = 5
_BATCH = 250
_BLOCK_SECONDS = 0.1
_SCAN_SECONDS = 0.01
_RECLAIM_EVERY_SECONDS = 2
_TIMEOUT_SECONDS = 30


class Consumer:
    def __init__(self, redis_url: str, database: Database, wake: Callable[[], None]) -> None:
        self._redis: Any = streams.connect_redis(redis_url, _TIMEOUT_SECONDS)
        self._database = database
        self._wake = wake
        self._role = self._redis.lock(
            ROLE_KEY, timeout=_ROLE_SECONDS, blocking=False, thread_local=False
        )
        self._streams: set[bytes] = set()
        self._cursor = 0
        self._next_look = self._next_reclaim = 0.0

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
        self._resign()

    def step(self) -> bool:
        """Store one batch from each stream that has any. False if another worker has the role."""
        if time.monotonic() >= self._next_look:
            if not self._hold_role():
                self._streams.clear()
                return False
            self._discover()
            self._next_look = time.monotonic() + _BLOCK_SECONDS
        if time.monotonic() >= self._next_reclaim:
            self._reclaim_all()
            self._next_reclaim = time.monotonic() + _RECLAIM_EVERY_SECONDS
        if not self._streams:
            time.sleep(_BLOCK_SECONDS)
            return True
        unread = dict.fromkeys(self._streams, ">")
        block = int(_BLOCK_SECONDS * 1000)
        for stream, entries in self._redis.xreadgroup(GROUP, GROUP, unread, _BATCH, block) or []:
            self._handle(stream, entries)
        return True

    def _hold_role(self) -> bool:
        return bool(self._role.reacquire() if self._role.owned() else self._role.acquire())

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
            for stream in set(found) - self._streams:
                self._join(stream)
            if not self._cursor or time.monotonic() > deadline:
                return

    def _join(self, stream: bytes) -> None:
        try:
            self._redis.xgroup_create(stream, GROUP, id="0")
        except redis.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise
        self._reclaim(stream)  # What an earlier consumer left comes before anything new.
        self._streams.add(stream)

    def _reclaim_all(self) -> None:
        known = list(self._streams)
        asking = self._redis.pipeline(transaction=False)
        for stream in known:
            asking.xpending(stream, GROUP)
        for stream, summary in zip(known, asking.execute(), strict=True):
            if summary["pending"]:
                self._reclaim(stream)

    def _reclaim(self, stream: bytes) -> None:
        while entries := self._redis.xautoclaim(stream, GROUP, GROUP, 0, count=_BATCH)[1]:
            self._handle(stream, entries)

    def _handle(self, stream: bytes, entries: Entries) -> None:
        events = [(fields or {}).get(b"event") for _, fields in entries]
        try:
            namespace = check_namespace(streams.namespace_of(stream))
            refused = apply_events(self._database, namespace, events)
        except InvalidInput as error:
            refused = dict.fromkeys(range(len(entries)), str(error))
        self._wake()
        ids = [entry_id for entry_id, _ in entries]
        finishing = self._redis.pipeline()
        for position, reason in sorted(refused.items()):
            letter = (entries[position][1] or {}) | {
                b"entry": ids[position],
                b"reason": clean_text(reason),
            }
            finishing.xadd(streams.dead_letters_of(stream), letter)
        # Only now, after the commit, does an event leave the stream.
        finishing.xack(stream, GROUP, *ids).xdel(stream, *ids).execute()
        if refused:
            logger.warning("%d events went to %r.", len(refused), streams.dead_letters_of(stream))
