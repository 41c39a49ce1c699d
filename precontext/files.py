"""Reads the files that a caller names. Only the library and the command line do this."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from precontext.schemas.documents import FORMAT_OF_SUFFIX, MAX_FILE_BYTES, Format
from precontext.schemas.errors import InvalidInput


def with_file_read(document: Any) -> Any:
    """A document's fields, with the file's bytes, format and name in place of `path`."""
    if not isinstance(document, Mapping):
        return document
    fields = {name: value for name, value in document.items() if value is not None}
    if "path" not in fields:
        return fields
    given = fields.pop("path")
    if not isinstance(given, str | os.PathLike) or "data" in fields:
        raise InvalidInput("`path` is a file's name, as a string or a Path. Bytes go in `data`.")
    path = Path(given)
    data = read_file(path, MAX_FILE_BYTES)
    return (
        {"title": path.stem, "format": fields.get("format") or _format_of(path)}
        | fields
        | {"data": data}
    )


def read_file(path: Path, max_bytes: int) -> bytes:
    try:
        path = path.expanduser()
        if path.is_dir():
            raise InvalidInput(
                f"{path} is a folder. Add its files, or run `precontext add FOLDER`."
            )
        if path.exists() and not path.is_file():
            raise InvalidInput(f"{path} is not a regular file.")
        if (size := path.stat().st_size) > max_bytes:
            raise InvalidInput(f"{path} has {size:,} bytes; the limit is {max_bytes:,}. Split it.")
        return path.read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        if isinstance(error, InvalidInput):
            raise
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(
            f"Can't read {path}: {cause}. Check the path; a relative one starts at {Path.cwd()}."
        ) from None


def _format_of(path: Path) -> Format:
    suffix = path.suffix.lower()
    if suffix and suffix not in FORMAT_OF_SUFFIX:
        raise InvalidInput(
            f"{path}: {suffix} files can't be read. These can: {', '.join(FORMAT_OF_SUFFIX)}. "
            'If it is plain text, pass format="text".'
        )
    return FORMAT_OF_SUFFIX.get(suffix, "text")
