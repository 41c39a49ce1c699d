"""How a provider fails. No message quotes the provider, which may echo a key or users' text."""

from precontext.schemas.errors import ModelError


class Busy(ModelError):
    """The provider asked for a pause."""

    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class Refused(ModelError):
    """The same request would be refused again."""

    retryable = False


class BadRequest(Refused):
    """The provider objects to something in the request, so another form of it may pass."""

    def __init__(self, message: str, named: frozenset[str] = frozenset()) -> None:
        super().__init__(message)
        self.named = named
        """Of the parameters that servers differ on, those that the answer mentions."""
