"""What is kept of a conversation once its turns have left the window."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

NoteKind = Literal[
    "identity", "preference", "constraint", "todo", "conclusion", "request", "remark"
]


@dataclass(frozen=True, slots=True)
class Note:
    """Something worth keeping from a message, in its own words."""

    text: str
    kind: NoteKind
    worth: float
    """How much it deserves a place in a small summary, for its length."""
    is_pin: bool
    """A standing instruction for this conversation."""
    is_memory: bool
    """A lasting fact about the user."""
    vector: NDArray[np.float32] | None


class Line(NamedTuple):
    """A line of a summary."""

    text: str
    kind: NoteKind
    worth: float
    score: float
    """Its worth after fading with age."""
    age: int
    """In messages, from the end of its summary."""
    tokens: int
    speaker: str
    message_id: str
    created_at: str
    """ISO 8601, in the message's own time zone."""
    timestamp: float
    message_key: int
    place: int
    """Among its message's notes."""

    @property
    def order(self) -> tuple[float, int, int]:
        return self.timestamp, self.message_key, self.place


@dataclass(frozen=True, slots=True)
class Summary:
    """Lines come best first, so each start of the list is the summary in a smaller size."""

    lines: list[Line]
    message_count: int
