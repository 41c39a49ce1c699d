"""How often a key may ask."""

import math
from time import monotonic

from precontext.schemas.errors import Overloaded

_BURST_SECONDS = 5


class Rate:
    """A token bucket, kept as the time at which it is full again. For the event loop's thread."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._full_at = 0.0

    def take(self) -> None:
        now = monotonic()
        if (early_seconds := self._full_at - now - _BURST_SECONDS) >= 0:
            error = Overloaded(
                f"This key may send {self._per_second:g} requests a second. Send writes in "
                "batches, or raise the service's PRECONTEXT_REQUESTS_PER_SECOND."
            )
            error.retry_after_seconds = math.ceil(early_seconds) or 1
            raise error
        self._full_at = max(self._full_at, now) + 1 / self._per_second
