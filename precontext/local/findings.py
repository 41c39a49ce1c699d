"""What `precontext doctor` reports."""

import re
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    message: str
    remedy: str | None = None


def ok(message: str) -> Finding:
    return Finding("ok", message)


def warning(message: str, remedy: str) -> Finding:
    return Finding("warning", message, remedy)


def problem(message: str, remedy: str) -> Finding:
    return Finding("problem", message, remedy)


def unreachable(cause: str, url: str, variable: str) -> Finding:
    # A driver takes the rest of such a password for a host or a database, and quotes it.
    if re.search(r"://[^:/]*:.*[@/?#].*@", url):
        return problem(
            "The server doesn't answer, and its password seems to hold @, /, ? or #.",
            f"Percent-encode the password in {variable}.",
        )
    return problem(cause, f"Start the server (`precontext up` if embedded), or correct {variable}.")
