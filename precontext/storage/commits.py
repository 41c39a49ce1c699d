"""A connection that is lost during COMMIT leaves open whether the transaction took effect.

pg_xact_status can't settle that: after a crash, the id of a transaction that never reached the
disk is given to another. So only work that is harmless to repeat is run again.
"""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg

from precontext.schemas.errors import OutcomeUnknown, PrecontextError

T = TypeVar("T")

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


def settled(write: Callable[[], T]) -> T:
    """Run a write that is harmless to repeat. If its outcome is open, repeat it until it isn't.

    The caller can't do that as well, since the ids that were made up for the write are only here.
    """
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
