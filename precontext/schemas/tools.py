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
    tool_call_id: str | None = None

    @property
    def message(self) -> dict[str, Any]:
        """The tool message that answers the call, for `add_messages`."""
        return {"role": "tool", "tool_call_id": self.tool_call_id, "content": self.text}
