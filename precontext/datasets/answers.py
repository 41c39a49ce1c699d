"""A query's rows as a tool result of bounded size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from precontext.datasets.arguments import MAX_ROWS
from precontext.datasets.formatting import block, cell, clipped, most_that_fit
from precontext.schemas.errors import InvalidInput
from precontext.schemas.tools import ToolResult
from precontext.text.markup import escape
from precontext.text.tokens import tokenizer_named

MAX_TOKENS = 800

Row = list[Any]


@dataclass
class Answer:
    titles: list[str]
    rows: list[Row]
    count: int
    """Of all rows, including those that weren't fetched."""
    notes: list[str] = field(default_factory=list)
    rest: Callable[[int], Row] | None = None
    """One row for all that follows so many rows."""
    advice: str = "Use filters, top_k or a longer period."


def result_of(dataset_id: str, answer: Answer) -> ToolResult:
    tokenizer = tokenizer_named()

    def text(rows: Sequence[Row], shown: int) -> str:
        lines = ["|".join(cell(title) for title in answer.titles)]
        lines += ["|".join(_printed(value) for value in row) for row in rows]
        if left_out := answer.count - shown:
            fate = f"(other) covers {left_out:,} more" if answer.rest else f"{left_out:,} left out"
            lines.append(f"{shown} of {answer.count:,} rows; {fate}.")
            lines[-1] += "" if answer.rest else f" {answer.advice}"
        return block(dataset_id, "result", "\n".join([*lines, *answer.notes]))

    shown = min(len(answer.rows), MAX_ROWS - bool(answer.rest and answer.count > MAX_ROWS))
    rest: list[Row] = []
    while True:
        fitting = most_that_fit(
            shown,
            lambda count: tokenizer.count(text([*answer.rows[:count], *rest], count)) <= MAX_TOKENS,  # noqa: B023
            least=min(shown, 1),
        )
        if fitting is None:
            raise InvalidInput("One row of this result is too long. Use fewer columns.")
        needs_rest = answer.rest is not None and fitting < answer.count
        if fitting == shown and (rest or not needs_rest):
            rows = [*answer.rows[:shown], *rest]
            return ToolResult(text(rows, shown), [[_plain(each) for each in row] for row in rows])
        shown = fitting
        rest = [answer.rest(shown)] if answer.rest and needs_rest else []


def error_result(message: str) -> ToolResult:
    return ToolResult(f"<error>\n{escape(clipped(message, 700))}\n</error>\n", is_error=True)


class Label(str):
    """A cell that we wrote, which is printed without the quotes that users' text would get."""


OTHER = Label("(other)")


def _printed(value: Any) -> str:
    return value if isinstance(value, Label) else cell(value)


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Label) else value
