"""Wakes workers after a write, without making the write wait for Redis."""

import logging
import os
import threading
import time
from functools import cached_property

import redis
from celery import Celery
from kombu.exceptions import KombuError

from precontext.schemas.errors import PrecontextError
from precontext.workers.broker import QUEUE, WAKE_TASK, celery_app
from precontext.workers.streams import connect_redis

logger = logging.getLogger(__name__)

# A woken worker takes all that is ready, so a burst of writes needs few wake-ups.
_PAUSE_SECONDS = 0.01
_ENOUGH_WAITING = 8
_IDLE_SECONDS = 30


class _Waker:
    """A wake-up that is lost costs only time: the sweeper finds the job."""

    def __init__(self, redis_url: str) -> None:
        self._redis_url = redis_url
        self._wanted = threading.Event()
        self._sender: threading.Thread | None = None
        self._is_failing = False
        self._lock = threading.Lock()

    def wake_soon(self) -> None:
        with self._lock:
            self._wanted.set()
            if not (self._sender and self._sender.is_alive()):
                self._sender = threading.Thread(target=self._send_while_wanted, daemon=True)
                self._sender.start()

    def _send_while_wanted(self) -> None:
        while True:
            self._wanted.wait(_IDLE_SECONDS)
            with self._lock:
                if not self._wanted.is_set():
                    self._sender = None
                    return
                self._wanted.clear()
            self._send()
            time.sleep(_PAUSE_SECONDS)

    def _send(self) -> None:
        try:
            if connect_redis(self._redis_url).llen(QUEUE) < _ENOUGH_WAITING:
                self._celery.send_task(WAKE_TASK, ignore_result=True)
            self._is_failing = False
        except (redis.RedisError, KombuError, OSError, PrecontextError) as error:
            if not self._is_failing:
                logger.warning("Redis can't be reached, so jobs will start later: %s", error)
            self._is_failing = True

    @cached_property
    def _celery(self) -> Celery:
        return celery_app(self._redis_url)


_wakers: dict[tuple[int, str], _Waker] = {}


def wake_workers(redis_url: str) -> None:
    """One waker serves all of a process's clients of a server. A forked child gets its own."""
    key = (os.getpid(), redis_url)
    if key not in _wakers:
        _wakers.setdefault(key, _Waker(redis_url))
    _wakers[key].wake_soon()
