"""The retry policy."""

from collections.abc import Sequence

from precontext.schemas.errors import PrecontextError, Unavailable
from precontext.schemas.values import clean_text
from precontext.settings import Settings
from precontext.storage import failures, leases, messages
from precontext.storage.database import Connection
from precontext.storage.jobs import Kind
from precontext.storage.leases import Claim

_LONGEST_DELAY_SECONDS = 300
_LONGEST_CAUSE_CHARS = 1_000
# A job that meets this many outages is probably their cause.
_MOST_INTERRUPTED_ATTEMPTS = 50
_WORKER_DIED = "The worker died or froze while it ran this job; it may have run out of memory."


def fail(
    connection: Connection,
    claim: Claim,
    cause: str,
    settings: Settings,
    *,
    retryable: bool = True,
    least_seconds: float = 0,
) -> None:
    """Queue the job again, after a delay that doubles, until its attempts are used up."""
    attempts = claim.failures + 1
    delay = None
    if retryable and attempts < settings.job_attempts:
        delay = min(settings.retry_seconds * 2**claim.failures, _LONGEST_DELAY_SECONDS)
        delay = max(delay, least_seconds)
    elif retryable:
        cause = f"{cause} (attempt {attempts} of {settings.job_attempts})"
    if delay is None and claim.kind == Kind.INDEX_MESSAGES:
        messages.mark_unindexable(connection, claim.arguments["keys"])
    leases.record_failure(connection, claim, clean_text(cause), delay)
    failures.dismiss_if_moot(connection, claim.id, claim.parent_id)


def interrupt(
    connection: Connection, claims: Sequence[Claim], error: Exception, settings: Settings
) -> None:
    """Queue jobs again at once, with no attempt used up."""
    if isinstance(error, Unavailable) and claims[0].attempt > _MOST_INTERRUPTED_ATTEMPTS:
        fail_with(connection, claims[0], error, settings)
    leases.release(connection, claims)


def take_back(connection: Connection, claim: Claim, settings: Settings) -> None:
    """For a job whose lease ran out. A first attempt shares its fate with a whole batch."""
    if claim.attempt == 1:
        leases.release(connection, [claim])
    else:
        fail(connection, claim, _WORKER_DIED, settings)


def fail_with(connection: Connection, claim: Claim, error: Exception, settings: Settings) -> None:
    if isinstance(error, PrecontextError):
        retryable, pause = error.retryable, error.retry_after_seconds
        fail(connection, claim, str(error), settings, retryable=retryable, least_seconds=pause)
    else:
        # Later lines of a database's error quote the row, which may be users' text.
        first_line = str(error).partition("\n")[0][:_LONGEST_CAUSE_CHARS]
        fail(connection, claim, f"{type(error).__name__}: {first_line}", settings)
