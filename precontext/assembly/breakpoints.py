"""Where a provider's cache should keep a prompt."""

from collections.abc import Sequence

from precontext.schemas.digests import digest_of
from precontext.schemas.messages import ChatMessage


def breakpoints(
    messages: Sequence[ChatMessage], task_position: int, has_tools: bool, has_digest: bool
) -> tuple[int, ...]:
    """After tools and system, after memory and summary, and at the end of the window.

    Where the previous request ended is marked again, since providers look for a hit only at or
    shortly before a mark.
    """
    system_end = int(messages[0]["role"] == "system")
    roles = [message["role"] for message in messages]
    if roles[-1] == "tool":
        # A tool loop repeats the question and its recall. Its first request cached the digest.
        places = {_last(roles, "assistant", len(roles)), len(roles)}
    else:
        digest_end = system_end + has_digest
        places = {digest_end, max(digest_end, _last(roles, "user", task_position))}
    places |= {system_end, task_position}
    return tuple(sorted(place for place in places if place or has_tools))


def cache_key(namespace: str, conversation: str | None, user: str | None) -> str:
    """A hash, so that the provider learns no ids."""
    return digest_of(repr((namespace, conversation or user))).hex()


def _last(roles: Sequence[str], role: str, end: int) -> int:
    return next((position for position in reversed(range(end)) if roles[position] == role), 0)
