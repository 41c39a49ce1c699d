"""Wakes workers after a write, without making the write wait for Redis."""

import base64
import json
import logging
import os
import threading
import time
from uuid import uuid4

import redis

from precontext.schemas.errors import PrecontextError
from precontext.workers.streams import connect_redis

logger = logging.getLogger(__name__)

WAKE_TASK = "precontext.wake"
QUEUE = "precontext:wake"

# A woken worker takes all that is ready, so a burst of writes needs few wake-ups.
_PAUSE_SECONDS = 0.005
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
            client = connect_redis(self._redis_url)
            if client.llen(QUEUE) < _ENOUGH_WAITING:
                client.lpush(QUEUE, _wake_up())
            self._is_failing = False
        except (redis.RedisError, OSError, PrecontextError) as error:
            if not self._is_failing:
                logger.warning("Redis can't be reached, so jobs will start later: %s", error)
            self._is_failing = True


def _wake_up() -> str:
    """In Celery's protocol 2. Importing Celery would cost a first write more than all the rest."""
    id = str(uuid4())
    route = {"exchange": "", "routing_key": QUEUE}
    message = {
        "headers": {"task": WAKE_TASK, "id": id},
        "properties": {"body_encoding": "base64", "delivery_tag": id, "delivery_info": route},
        "content-type": "application/json",
        "content-encoding": "utf-8",
        "body": base64.b64encode(b"[[], {}, {}]").decode(),
    }
    return json.dumps(message)


_wakers: dict[tuple[int, str], _Waker] = {}


def wake_workers(redis_url: str) -> None:
    """One waker serves all of a process's clients of a server. A forked child gets its own."""
    key = (os.getpid(), redis_url)
    if key not in _wakers:
        _wakers.setdefault(key, _Waker(redis_url))
    _wakers[key].wake_soon()
