"""Reads the files that a caller names. Only the library and the command line do this."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from precontext.schemas.documents import MAX_FILE_BYTES
from precontext.schemas.errors import InvalidInput
from precontext.schemas.values import MAX_BATCH_SIZE
from precontext.schemas.writes import MAX_BATCH_DOCUMENTS

_STORE_ADDRESS = re.compile(r"[a-z][a-z0-9+]+://")


def with_file_read(fields: Any, max_bytes: int = MAX_FILE_BYTES) -> Any:
    """The fields with the file's `data` and `filename` in place of its `path`."""
    if not isinstance(fields, Mapping):
        return fields
    fields = {name: value for name, value in fields.items() if value is not None}
    if "path" not in fields:
        return fields
    path = fields.pop("path")
    if not isinstance(path, str | os.PathLike) or "data" in fields:
        raise InvalidInput("`path` is a file's name, as a string or a Path. Bytes go in `data`.")
    path = os.fsdecode(path)
    data = read_file(path, max_bytes)
    return {"filename": PurePosixPath(path.replace(os.sep, "/")).name} | fields | {"data": data}


def with_files_read(documents: Iterable[Any]) -> list[Any]:
    """Refuses a batch as soon as it passes a limit, and reads none of the rest."""
    batch, size = [], 0
    for fields in map(with_file_read, documents):
        batch.append(fields)
        contents = fields.values() if isinstance(fields, dict) else ()
        size += sum(len(each) for each in contents if isinstance(each, str | bytes))
        if size > MAX_BATCH_SIZE or len(batch) > MAX_BATCH_DOCUMENTS:
            raise InvalidInput(
                f"A batch can have {MAX_BATCH_DOCUMENTS:,} documents, with {MAX_BATCH_SIZE:,} "
                "characters and bytes in all. Split it."
            )
    return batch


def read_file(path: str, max_bytes: int) -> bytes:
    """A local file, or an object at an address such as s3://bucket/key."""
    is_stored = _STORE_ADDRESS.match(path)
    try:
        data = _read_object(path, max_bytes) if is_stored else _read_local(Path(path), max_bytes)
    except InvalidInput:
        raise
    except Exception as error:  # Each store's driver has errors of its own.
        cause = "No such file" if isinstance(error, FileNotFoundError) else error
        where = "" if is_stored else f"; a relative one starts at {Path.cwd()}"
        shown = re.sub(r"//[^/]*@", "//", path)
        raise InvalidInput(f"Can't read {shown}: {cause}. Check the path{where}.") from None
    return data


def _read_local(path: Path, max_bytes: int) -> bytes:
    path = path.expanduser()
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder. Add its files, or run `precontext add FOLDER`.")
    if path.exists() and not path.is_file():
        raise InvalidInput(f"{path} is not a regular file.")
    _check_size(path.name, path.stat().st_size, max_bytes)
    return path.read_bytes()


def _read_object(address: str, max_bytes: int) -> bytes:
    import fsspec

    store, key = fsspec.url_to_fs(address)
    _check_size(PurePosixPath(key).name, store.size(key) or 0, max_bytes)
    with store.open(key, "rb") as file:
        return bytes(file.read(max_bytes + 1))


def _check_size(name: str, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise InvalidInput(f"{name} has {size:,} bytes; the limit is {max_bytes:,}. Split it.")
