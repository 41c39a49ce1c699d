"""Every error that a user can cause. Each message names the cause and what to do about it."""


class PrecontextError(Exception):
    """The base of all errors. `retryable` says whether the same call may succeed later."""

    retryable = False
    retry_after_seconds: float = 0


class InvalidInput(PrecontextError, ValueError):
    """An argument, a file or a setting can't be used as it is."""


class NotFound(PrecontextError, LookupError):
    """The document, conversation or message doesn't exist in this namespace."""


class NotReady(PrecontextError):
    """The workers have yet to make what was asked for."""

    retryable = True


class BudgetTooSmall(PrecontextError):
    """The parts of a prompt that are never cut don't fit its budget."""


class Unavailable(PrecontextError):
    """PostgreSQL or Redis can't be reached, or isn't set up."""

    retryable = True


class OutcomeUnknown(Unavailable):
    """The connection was lost during a commit, so the write may or may not be stored."""


class Overloaded(PrecontextError):
    """The namespace has too much unfinished work to take more. Nothing was stored."""

    retryable = True
    retry_after_seconds = 5


class StackError(PrecontextError):
    """The embedded stack can't be installed, started or stopped."""


class ModelError(PrecontextError):
    """A model can't be found, downloaded or run."""

    retryable = True


class JobFailed(PrecontextError):
    """A background job gave up. The message carries its cause."""


class WaitTimeout(PrecontextError, TimeoutError):
    """Jobs were still unfinished when the wait ended. They go on in the background."""

    retryable = True
