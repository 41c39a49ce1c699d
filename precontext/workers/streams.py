"""The bus's names in Redis, and waiting for it."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import redis

from precontext.schemas.errors import InvalidInput

GROUP = "precontext"
STREAM_PATTERN = "precontext:*:events"

_TIMEOUT_SECONDS = 2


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


def backlog_check(redis_url: str, namespace: str) -> Callable[[], bool]:
    """A test of whether the events published so far are stored. Without Redis, none can wait."""
    client, stream = connect_redis(redis_url), stream_of(namespace)
    newest = []
    with suppress(redis.RedisError):
        newest = client.xrevrange(stream, count=1)

    def is_stored() -> bool:
        try:
            return not (newest and client.xrange(stream, max=newest[0][0], count=1))
        except redis.RedisError:
            return False

    return is_stored
