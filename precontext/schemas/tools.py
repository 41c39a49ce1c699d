"""What a tool call returns."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class ToolResult:
    text: str
    """The content of the tool message that goes back to the model."""
    rows: list[list[Any]] = field(default_factory=list)
    """The rows printed in the text, in JSON's types: groups first, then metrics."""
    is_error: bool = False
