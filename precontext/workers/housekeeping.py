"""Chores that every worker does now and then, so that no single process has to stay alive."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

import redis

from precontext.schemas.errors import Unavailable
from precontext.settings import Settings
from precontext.storage import back_pressure, dataset_cache_watch, retention
from precontext.workers import erasure_jobs, streams
from precontext.workers.runtime import Runtime

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_RETENTION_SECONDS = 600
_REWRITE_KEY = "precontext:rewritten"
_LEAST_REWRITE_GAP_SECONDS = 10
# So that Redis spends no more than a twentieth of its time on rewriting.
_GAP_IN_REWRITES = 20


def keep_house(runtime: Runtime, stopping: threading.Event, wake: Callable[[], None]) -> None:
    settings, database = runtime.settings, runtime.database
    dataset_cache_watch.start(database, settings)

    def release_erasures() -> None:
        if erasure_jobs.release_parked(database, settings.find_redis()):
            wake()

    # A chore that returns True has more to do.
    chores: dict[Callable[[], bool | None], float] = {
        release_erasures: 0,
        partial(database.write, back_pressure.reopen): 1,
        partial(remove_expired, runtime): _RETENTION_SECONDS,
        partial(rewrite_redis_log, settings): 1,
    }
    due = dict.fromkeys(chores, 0.0)
    while not stopping.wait(_TICK_SECONDS):
        for chore, seconds in chores.items():
            try:
                if time.monotonic() >= due[chore] and not chore():
                    due[chore] = time.monotonic() + seconds
            except (Unavailable, redis.RedisError) as error:
                logger.debug("A chore has to wait: %s", error)


def remove_expired(runtime: Runtime) -> bool:
    """One batch of each kind. Returns whether there may be more."""
    removed = [
        runtime.database.write(partial(retention.remove_batch, rule=rule))
        for rule in retention.rules(runtime.settings)
    ]
    return retention.BATCH_ROWS in removed


def rewrite_redis_log(settings: Settings) -> None:
    """The append-only file keeps every event until it is rewritten from what Redis now holds."""
    is_ours = settings.redis_url is None
    if not (is_ours if settings.rewrite_redis_log is None else settings.rewrite_redis_log):
        return
    client = streams.connect_redis(settings.find_redis())
    if not client.exists(erasure_jobs.ERASED_KEY):
        return
    last_seconds = client.info("persistence")["aof_last_rewrite_time_sec"]
    gap_seconds = max(_LEAST_REWRITE_GAP_SECONDS, _GAP_IN_REWRITES * last_seconds)
    if client.set(_REWRITE_KEY, 1, nx=True, ex=gap_seconds):
        client.delete(erasure_jobs.ERASED_KEY)
        try:
            client.bgrewriteaof()
        except redis.ResponseError:  # A rewrite is under way, and may have started too early.
            client.set(erasure_jobs.ERASED_KEY, 1)
