"""What all of the facade's methods share: the connection, writing, and waiting."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from precontext.job import DEFAULT_TIMEOUT_SECONDS, Job, describe, seconds_left, wait_until
from precontext.retrieval.head_start import HeadStart
from precontext.schemas.errors import JobFailed, Unavailable
from precontext.schemas.models import read_models_file
from precontext.schemas.values import check_namespace
from precontext.settings import load_settings
from precontext.storage import progress, scopes
from precontext.storage.back_pressure import Limits
from precontext.storage.commits import settled
from precontext.storage.database import Database
from precontext.storage.jobs import Author
from precontext.storage.replica import ReplicatedDatabase
from precontext.storage.writes import WRITES, check_arguments
from precontext.telemetry.tracing import traceparent

logger = logging.getLogger(__name__)

_INDEX_SETTINGS = {"embedder", "chunk_tokens", "chunk_overlap_tokens"}


class ClientBase:
    def __init__(self, namespace: str | None = None, **settings: Any) -> None:
        self.settings = load_settings(**settings)
        if self.settings.models_file:
            read_models_file(self.settings.models_file.expanduser().resolve())
        self.namespace = check_namespace(
            self.settings.namespace if namespace is None else namespace
        )
        self._database = _shared_database(
            self.settings.database_url, self.settings.replica_url, self.settings.home
        )
        self._author = Author(self.namespace, uuid4(), limits=Limits.of(self.settings))
        self._head_start = HeadStart(self.settings)
        self._reported_failures: set[int] = set()
        self._redis_url = self.settings.redis_url
        self._has_own_index_settings = bool(_INDEX_SETTINGS & self.settings.model_fields_set)

    def wait(self, timeout: float | None = DEFAULT_TIMEOUT_SECONDS) -> None:
        """Wait for the namespace's events and jobs accepted so far, and the jobs that follow.

        Raises JobFailed, once for each failure, if one of those or of this client's has failed.
        """
        from precontext.workers.streams import backlog_check

        read, started = self._database.read, time.monotonic()
        until = read(progress.horizon)
        redis_url = self._find_redis()
        if is_stored := redis_url and backlog_check(redis_url, self.namespace):
            wait_until(is_stored, timeout, started)
        until = replace(read(progress.horizon), time=until.time, has_bus=bool(is_stored))
        wait_until(
            lambda: not read(lambda db: progress.count_unfinished(db, self.namespace, until, 1)),
            timeout,
            started,
        )
        self._database.await_replica(seconds_left(timeout, started))
        failures = read(lambda db: progress.failures_within(db, self._author, until))
        if new := [each for each in failures if each.job_id not in self._reported_failures]:
            self._reported_failures.update(each.job_id for each in new)
            raise JobFailed(describe(new))

    def close(self) -> None:
        """Close the idle connections. Using the client again opens new ones."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _submit(self, write: str, /, **arguments: Any) -> Job:
        return self._write(WRITES[write].store, check_arguments(write, arguments))

    def _write(self, store: Callable[..., list[int]], *arguments: Any) -> Job:
        if self._has_own_index_settings:
            self._offer_index_settings()
        author = replace(self._author, traceparent=traceparent())
        job_ids = settled(self._database.write, lambda db: store(db, author, *arguments))
        if job_ids:
            self._wake_workers()
        return Job(job_ids, self._database)

    def _wake_workers(self) -> None:
        if redis_url := self._find_redis():
            from precontext.workers.waking import wake_workers  # Readers never load Celery.

            wake_workers(redis_url)

    def _offer_index_settings(self) -> None:
        """A new namespace is indexed as this client was told to, not as the workers were."""
        wanted = self.settings
        actual = self._database.write(
            lambda db: scopes.first_generation(db, self.namespace, wanted)
        )
        self._has_own_index_settings = False
        if (actual.embedder, actual.chunk_tokens) != (wanted.embedder, wanted.chunk_tokens):
            logger.warning(
                "The namespace %r is indexed with %s. `reindex` changes that.",
                self.namespace,
                actual.settings,
            )

    def _find_redis(self) -> str | None:
        """Without Redis a write is just as safe: the sweeper finds its jobs."""
        with suppress(Unavailable):
            self._redis_url = self._redis_url or self.settings.find_redis()
        return self._redis_url


@cache
def _shared_database(database_url: str | None, replica_url: str | None, home: Path) -> Database:
    """A backend may have a client for each of thousands of tenants, but needs only one pool."""
    find_url = load_settings(database_url=database_url, home=home).find_database
    return ReplicatedDatabase(find_url, replica_url) if replica_url else Database(find_url)
