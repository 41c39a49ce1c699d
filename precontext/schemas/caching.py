"""The part of a prompt that the next request will repeat."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class CachePrefix:
    messages: int = 0
    """The tools and so many messages come before anything that depends on the question."""
    tokens: int = 0
    min_tokens: int | None = None
    """The provider caches nothing shorter."""
    breakpoints: tuple[int, ...] = ()
    """At most four places, each given as the number of messages before it. 0 is after the tools."""
    key: str = ""
    """The same for the requests that share this prefix."""
