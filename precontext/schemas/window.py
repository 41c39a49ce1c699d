"""When a conversation's window moves on."""

from collections.abc import Sequence
from dataclasses import dataclass

# A result has a slot of its own, about twice the size of the history's.
_TOOL_RESULT_WEIGHT = 0.4


@dataclass(frozen=True, slots=True)
class WindowPolicy:
    """The window moves in steps, so that between two of them each prompt extends the last."""

    kept_messages: int
    checkpoint_messages: int
    checkpoint_tokens: int

    @property
    def deciding_messages(self) -> int:
        """A window's first so many messages are enough to tell whether it moves."""
        return self.kept_messages + 2 * self.checkpoint_messages + 32

    def messages_to_fold(self, window: Sequence[tuple[str, int]]) -> int:
        """How many of the window's first messages, given as role and tokens, leave it now."""
        leaving = window[: max(0, len(window) - self.kept_messages)]
        tokens = 0.0
        for count, (role, size) in enumerate(leaving, 1):
            tokens += size * (_TOOL_RESULT_WEIGHT if role == "tool" else 1)
            if count >= self.checkpoint_messages or tokens >= self.checkpoint_tokens:
                return _at_a_turn([role for role, _ in window], count, len(leaving))
        return 0


def _at_a_turn(roles: list[str], wanted: int, latest: int) -> int:
    """The window best starts with the user's message, and never with a tool's result."""
    nearby = [
        wanted,
        *range(wanted + 1, min(wanted + 4, latest) + 1),
        *range(wanted - 1, wanted // 2, -1),
    ]
    at_user = (count for count in nearby if roles[count] == "user")
    at_call = (count for count in [*nearby, *range(wanted, latest + 1)] if roles[count] != "tool")
    return next(at_user, 0) or next(at_call, 0)
