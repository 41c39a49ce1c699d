"""Reading from a streaming replica, for as long as it keeps up."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from precontext.schemas.errors import Unavailable
from precontext.storage.blob_store import StoreUnavailable
from precontext.storage.database import Connection, Database, scalar

logger = logging.getLogger(__name__)

T = TypeVar("T")

_CHECK_SECONDS = 1
STALEST_SECONDS = 3 * _CHECK_SECONDS
"""No read misses a commit older than this, while the primary can be reached."""

_PATIENCE_SECONDS = 0.02
_PRIMARY_SECONDS = 2
_POLL_SECONDS = 0.001
# A server that fails is left alone for this many times as long as the failure took.
_REST_FACTOR = 10
_LONGEST_REST_SECONDS = 60


class _Mark(NamedTuple):
    """All that was committed by this time is in the log before this position."""

    time: float
    position: int


def written_position(connection: Connection) -> int:
    """How far the primary's log is on disk, in bytes."""
    return int(scalar(connection, "SELECT pg_current_wal_flush_lsn() - '0/0'"))


def replayed_position(connection: Connection) -> int | None:
    """None on a server that is no replica."""
    query = "SELECT pg_last_wal_replay_lsn() - '0/0' WHERE pg_is_in_recovery()"
    position = scalar(connection, query)
    return None if position is None else int(position)


def bytes_behind(replayed: Callable[[], int | None], wanted: int, patience_seconds: float) -> int:
    """What a replica still lacks after that long. A server that is no replica lacks it all."""
    started = time.monotonic()
    while (position := replayed()) is not None and position < wanted:
        if (waited := time.monotonic() - started) >= patience_seconds:
            break
        time.sleep(max(_POLL_SECONDS, waited / 10))
    return max(wanted - (position or 0), 0)


class ReplicatedDatabase(Database):
    """The primary, whose `read_replica` goes to the replica unless that is behind or down.

    Threads share the moments below without a lock: a lost update only costs another check.
    """

    def __init__(self, find_url: Callable[[], str], replica_url: str) -> None:
        super().__init__(find_url)
        self._replica = Database(lambda: replica_url)
        self._last_mark = _Mark(-math.inf, 0)
        self._wrote_at = self._replayed_until = self._next_check_at = -math.inf
        self._replica_rests_until = self._primary_rests_until = -math.inf

    def write(self, work: Callable[[Connection], T]) -> T:
        result = super().write(work)
        self._note_write()
        return result

    def read_replica(self, work: Callable[[Connection], T]) -> T:
        is_fit = self._is_replica_fit()
        started = time.monotonic()
        try:
            return self._replica.read(work) if is_fit else self.read(work)
        except StoreUnavailable:
            if not is_fit:
                raise
        except Unavailable as error:
            if not is_fit:
                return self._replica.read(work)  # A late answer is better than none.
            self._leave_replica_alone(started, error)
        return self.read(work)

    def await_replica(self, seconds: float) -> None:
        self._note_write()
        if mark := self._mark_primary():
            # By then every process has noticed the lag, and has turned to the primary.
            self._has_replayed(mark, min(seconds, STALEST_SECONDS))

    def close(self) -> None:
        super().close()
        self._replica.close()

    def _note_write(self) -> None:
        self._primary_rests_until = 0
        self._wrote_at = time.monotonic()

    def _is_replica_fit(self) -> bool:
        now = time.monotonic()
        if now < self._replica_rests_until:
            return False
        if self._replayed_until >= self._wrote_at and now < self._next_check_at:
            return True
        earlier = self._last_mark
        if (latest := self._mark_primary()) is None:
            return now - self._wrote_at > STALEST_SECONDS  # Else the primary may only be busy.
        # A busy primary is always ahead, so a recent mark will do, unless this process wrote since.
        will_do = earlier.time > max(self._wrote_at, now - STALEST_SECONDS + _CHECK_SECONDS)
        return self._has_replayed(earlier if will_do else latest, _PATIENCE_SECONDS)

    def _mark_primary(self) -> _Mark | None:
        started = time.monotonic()
        if started < self._primary_rests_until:
            return None
        answers: list[int] = []

        def ask() -> None:
            with suppress(Unavailable):
                answers.append(self.look_up(written_position))

        # In a thread, since a pooler holds a query for minutes while its server is down.
        asking = threading.Thread(target=ask, daemon=True)
        asking.start()
        asking.join(_PRIMARY_SECONDS)
        if not answers:
            self._primary_rests_until = _end_of_rest(started)
            return None
        self._last_mark = mark = _Mark(started, answers[0])
        return mark

    def _has_replayed(self, mark: _Mark, patience_seconds: float) -> bool:
        started = time.monotonic()
        try:
            is_behind = bytes_behind(
                lambda: self._replica.look_up(replayed_position), mark.position, patience_seconds
            )
        except Unavailable as error:
            self._leave_replica_alone(started, error)
            return False
        if is_behind:
            self._replica_rests_until = time.monotonic() + _CHECK_SECONDS
        else:
            self._replayed_until, self._replica_rests_until = mark.time, 0
            self._next_check_at = started + _CHECK_SECONDS
        return not is_behind

    def _leave_replica_alone(self, started: float, error: Unavailable) -> None:
        logger.warning("Reads go to the primary, since PRECONTEXT_REPLICA_URL fails: %s", error)
        self._replica_rests_until = _end_of_rest(started)


def _end_of_rest(started: float) -> float:
    now = time.monotonic()
    return now + min(max(_REST_FACTOR * (now - started), _CHECK_SECONDS), _LONGEST_REST_SECONDS)
