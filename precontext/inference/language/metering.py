"""What calls to a provider cost, gathered for whoever is to record it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from precontext.schemas.language import CallUsage

_meter: ContextVar[list[CallUsage] | None] = ContextVar("meter", default=None)


@contextmanager
def metering() -> Iterator[list[CallUsage]]:
    """The list gains an entry for each request that is sent from within the block."""
    spent: list[CallUsage] = []
    token = _meter.set(spent)
    try:
        yield spent
    finally:
        _meter.reset(token)


def report(usage: CallUsage) -> None:
    if (spent := _meter.get()) is not None:
        spent.append(usage)
