"""The reading process's cache of rankings and query vectors.

It holds no text. A ranking's key has its scope's version, which any write changes, and passages
are always read afresh. So a hit can be neither stale nor something deleted.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from cachetools import TTLCache

from precontext.schemas.digests import digest_of
from precontext.settings import Settings

T = TypeVar("T")

_BYTES_OF_AN_ENTRY = 8_000


class ResultCache:
    def __init__(self, megabytes: int, ttl_seconds: float) -> None:
        self._entries: TTLCache[bytes, Any] = TTLCache(
            megabytes * 2**20, ttl_seconds, getsizeof=_size
        )
        self._lock = threading.Lock()

    def get(self, key: tuple[Any, ...], compute: Callable[[], T], *, refresh: bool = False) -> T:
        digest = digest_of(repr(key))
        with self._lock:
            found: T | None = None if refresh else self._entries.get(digest)
        if found is not None:
            return found
        value = compute()
        if _size(value) <= self._entries.maxsize:
            with self._lock:
                self._entries[digest] = value
        return value


def cache_of(settings: Settings) -> ResultCache:
    database = settings.database_url or settings.replica_url or str(settings.home)
    return _shared(database, settings.cache_megabytes, settings.cache_seconds)


@cache
def _shared(_database: str, megabytes: int, ttl_seconds: float) -> ResultCache:
    return ResultCache(megabytes, ttl_seconds)


def _size(value: Any) -> int:
    return _BYTES_OF_AN_ENTRY + getattr(value, "nbytes", 0)
