"""Files that only their owner can read, and that are there whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from precontext.schemas.errors import InvalidInput, PrecontextError

FileName = str | os.PathLike[str]


@contextmanager
def writing(name: FileName) -> Iterator[BinaryIO]:
    """An earlier file of that name stays until the new one is on the disk."""
    with _explaining("write", name):
        path = _regular(name)
        descriptor, partial = tempfile.mkstemp(".partial", ".precontext-", path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)


@contextmanager
def reading(name: FileName) -> Iterator[BinaryIO]:
    with _explaining("load", name), _regular(name).open("rb") as file:
        yield file


def _regular(name: FileName) -> Path:
    if not isinstance(name, str | os.PathLike) or "\0" in os.fsdecode(name):
        raise InvalidInput("`path` is a file's name, as a string or a Path.")
    path = Path(os.fsdecode(name)).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise InvalidInput(f"{name} is a folder, a pipe or a device. Name a regular file.")
    return path


@contextmanager
def _explaining(action: str, name: FileName) -> Iterator[None]:
    try:
        yield
    except PrecontextError:  # A timeout is an OSError too.
        raise
    except OSError as error:
        raise InvalidInput(
            f"Can't {action} {name}: {error.strerror or error}. Check the path, and the free space."
        ) from None
