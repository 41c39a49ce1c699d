"""When a conversation's window moves on."""

from collections.abc import Sequence
from dataclasses import dataclass

# Tool results have a slot of their own, about three times the window's share of the history.
_RESULTS_PER_MESSAGE = 3
_LOOK_AHEAD = 4


@dataclass(frozen=True, slots=True)
class WindowPolicy:
    """The window moves in steps, so that between two of them each prompt extends the last."""

    kept_messages: int
    checkpoint_messages: int
    checkpoint_tokens: int

    @property
    def deciding_messages(self) -> int:
        """A window's first so many messages are enough to tell whether it moves."""
        return self.kept_messages + _RESULTS_PER_MESSAGE * self.checkpoint_messages + _LOOK_AHEAD

    def messages_to_fold(self, window: Sequence[tuple[str, int]]) -> int:
        """How many of the window's first messages, given as role and tokens, leave it now."""
        leaving = window[: max(0, len(window) - self.kept_messages)]
        messages = tokens = 0
        for count, (role, size) in enumerate(leaving, 1):
            weight = 1 if role == "tool" else _RESULTS_PER_MESSAGE
            messages, tokens = messages + weight, tokens + size * weight
            filled = max(messages / self.checkpoint_messages, tokens / self.checkpoint_tokens)
            if filled >= _RESULTS_PER_MESSAGE:
                at_a_turn = _at_a_turn([role for role, _ in window], count, len(leaving))
                # A run of results that never ends must not hold the window for good.
                return at_a_turn or count * (len(window) >= self.deciding_messages)
        return 0


def _at_a_turn(roles: list[str], wanted: int, latest: int) -> int:
    """The window best starts with the user's message, and not with a tool's result."""
    ahead = range(wanted, min(wanted + _LOOK_AHEAD, latest) + 1)
    nearby = [*ahead, *range(wanted - 1, wanted // 2, -1)]
    at_user = (count for count in nearby if roles[count] == "user")
    at_call = (count for count in nearby if roles[count] != "tool")
    return next(at_user, 0) or next(at_call, 0)
