"""Local copies of datasets' Parquet files, shared by a user's processes."""

import fcntl
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import UUID

from precontext.schemas.errors import Unavailable
from precontext.settings import Settings
from precontext.storage import dataset_files
from precontext.storage.database import Connection

_SWEEP_SECONDS = 30
_NEW_FOLDER_SECONDS = 10
_PART_NAME = re.compile(r"[0-9a-f]{32}\.parquet")

_last_swept: dict[Path, float] = {}


class Workspace:
    """A folder for one query or job. Its files are links, so no sweep takes them from under it."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder, self._settings = folder, settings

    def path_of(self, file: UUID) -> Path:
        return self.folder / f"{file.hex}.parquet"

    def fetch(self, connection: Connection, files: Iterable[UUID]) -> bool:
        """Returns whether all of them still exist."""
        cache = _cache_of(connection, self._settings)
        is_due = time.monotonic() - _last_swept.get(cache, -_SWEEP_SECONDS) >= _SWEEP_SECONDS
        for file in files:
            path = self.path_of(file)
            try:
                with suppress(FileExistsError):
                    os.link(cache / path.name, path)
                os.utime(path)
            except OSError:
                partial = path.with_suffix(".partial")
                if not dataset_files.download_part(connection, self._settings, file, partial):
                    return False
                partial.rename(path)
                _keep(path, cache)
                is_due = True
        if is_due:
            sweep(connection, self._settings)
        return True

    def keep(self, connection: Connection, file: UUID) -> None:
        _keep(self.path_of(file), _cache_of(connection, self._settings))


@contextmanager
def workspace(settings: Settings) -> Iterator[Workspace]:
    try:
        folder = Path(tempfile.mkdtemp(dir=_private(_root(settings) / "work")))
    except OSError as error:
        raise Unavailable(
            f"Datasets need a folder in {settings.cache_dir} ({error.strerror}). "
            "Set PRECONTEXT_CACHE_DIR to one that this user can write to."
        ) from None
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH)  # Tells a sweep that its owner is alive.
        yield Workspace(folder, settings)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)


def sweep(connection: Connection, settings: Settings) -> None:
    """Remove what the database no longer has, what killed processes left, and what doesn't fit."""
    cache = remove_deleted(connection, settings)
    _last_swept[cache] = time.monotonic()
    sizes = []
    for folder in _root(settings).glob("*"):
        for entry in _parts_in(folder):
            with suppress(FileNotFoundError):
                status = entry.stat()
                sizes.append((status.st_mtime, status.st_size, entry.path))
    room = settings.dataset_cache_mb * 1_000_000
    for _, size, path in sorted(sizes, reverse=True):
        if size > room:
            Path(path).unlink(missing_ok=True)
        else:
            room -= size


def remove_deleted(connection: Connection, settings: Settings) -> Path:
    """The part of a sweep that a delete needs. Returns this database's folder."""
    cache = _cache_of(connection, settings)
    cached = {UUID(entry.name[:32]): entry for entry in _parts_in(cache)}
    for file in cached.keys() - dataset_files.existing(connection, cached):
        Path(cached[file]).unlink(missing_ok=True)
    for folder in _root(settings).glob("work/*"):
        with suppress(OSError):
            _remove_if_abandoned(folder)
    return cache


def _parts_in(folder: Path) -> list[os.DirEntry[str]]:
    """Not `glob`: with thousands of files, making its paths takes most of a sweep."""
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry for entry in entries if _PART_NAME.fullmatch(entry.name)]
    return []


def _keep(path: Path, cache: Path) -> None:
    with suppress(OSError):  # Another process was quicker, or the file system has no links.
        with path.open("rb") as file:
            os.fsync(file.fileno())  # After a power cut, a cached file is whole or absent.
        os.link(path, _private(cache) / path.name)


def _remove_if_abandoned(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if time.time() - folder.stat().st_mtime > _NEW_FOLDER_SECONDS:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)
    finally:
        os.close(descriptor)


def _root(settings: Settings) -> Path:
    return settings.cache_dir / f"datasets-{os.geteuid()}"


def _cache_of(connection: Connection, settings: Settings) -> Path:
    return _root(settings) / dataset_files.cache_name(connection)


def _private(folder: Path) -> Path:
    for each in (folder.parent, folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
