"""A connection that is lost during COMMIT leaves open whether the transaction took effect.

pg_xact_status can't settle that: after a crash, the id of a transaction that never reached the
disk is given to another. So only work that is harmless to repeat is run again.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import psycopg

from precontext.schemas.errors import OutcomeUnknown, PrecontextError

Store = Callable[[psycopg.Connection[Any]], list[int]]
"""Makes a write within a transaction, and returns its jobs' ids."""

SETTLING_SECONDS = 15
_PAUSE_SECONDS = 0.1


def commit_write(connection: psycopg.Connection[Any]) -> None:
    try:
        connection.commit()
    except psycopg.OperationalError:
        raise OutcomeUnknown(
            "The connection to PostgreSQL was lost during a commit, so the write may or may not "
            "be stored. Repeat it with the same ids. If it had none, read first to see."
        ) from None


def settled(transact: Callable[[Store], list[int]], store: Store) -> list[int]:
    """Run a write that is harmless to repeat. If its outcome is open, repeat it until it isn't.

    The caller can't do that as well, since the ids that were made up for the write are only here.
    """
    job_ids: list[int] = []

    def noting_jobs(connection: psycopg.Connection[Any]) -> list[int]:
        nonlocal job_ids
        # A repeat that finds the write stored adds no job, so the earlier try's are the ones.
        job_ids = store(connection) or job_ids
        return job_ids

    write = partial(transact, noting_jobs)
    try:
        return write()
    except OutcomeUnknown:
        deadline = time.monotonic() + SETTLING_SECONDS
        while time.monotonic() < deadline:
            try:
                return write()
            except PrecontextError as error:
                if not error.retryable:
                    raise
            time.sleep(_PAUSE_SECONDS)
        raise
