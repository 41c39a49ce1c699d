"""Turns pydantic's errors into ours, so that callers catch one kind."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from precontext.schemas.errors import InvalidInput

_PROBLEMS_SHOWN = 3
_MOST_PROBLEMS_READ = 10_000
_LONGEST_PROBLEM_CHARS = 600


@contextmanager
def checking(subject: str) -> Iterator[None]:
    """Raise InvalidInput for a ValidationError, naming each field but never quoting its value."""
    try:
        yield
    except ValidationError as error:
        if (count := error.error_count()) > _MOST_PROBLEMS_READ:
            raise InvalidInput(f"Invalid {subject}: {count:,} fields are wrong.") from None
        problems = error.errors(include_input=False, include_url=False)
        described = [_describe(problem["loc"], problem["msg"]) for problem in problems]
        if len(described) > _PROBLEMS_SHOWN:
            described[_PROBLEMS_SHOWN:] = [f"and {len(described) - _PROBLEMS_SHOWN} more"]
        raise InvalidInput(f"Invalid {subject}: {'; '.join(described)}.") from None


def _describe(location: tuple[int | str, ...], message: str) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    message = message.removeprefix("Value error, ").rstrip(".")
    return (f"{path.lstrip('.')}: {message}" if path else message)[:_LONGEST_PROBLEM_CHARS]
