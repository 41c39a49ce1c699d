"""The URL of a user's database. No message here quotes it, as it may hold a password."""

from pathlib import Path
from typing import TYPE_CHECKING

from precontext.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from sqlalchemy.engine import URL


def parse_url(text: str) -> "URL":
    """A SQLite file gets its full path, because workers and readers start in other folders."""
    from sqlalchemy.engine import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        url = make_url(text)
        if "@" in f"{url.host}" or (url.host and "@" in f"{url.database}"):
            raise ValueError  # Part of the password would be taken for a host, and be reported.
    except (ArgumentError, ValueError):
        raise InvalidInput(
            "`url` should look like postgresql://user:password@host/database or sqlite:///file.db. "
            "Write an @ in a password as %40."
        ) from None
    if url.drivername == "postgres":
        return url.set(drivername="postgresql")
    if url.get_backend_name() != "sqlite":
        return url
    path = Path(url.database or "").expanduser().absolute()
    if not path.is_file():
        raise InvalidInput(f"There is no SQLite file at {path}. Workers need to see it too.")
    return url.set(database=str(path))
