"""The URLs of a stack's servers, which are the same at every start."""

import hashlib
import json
import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from precontext.local import postgres, valkey
from precontext.local.folder import StackFolder, check_owner, write_private
from precontext.schemas.errors import StackError
from precontext.settings import Settings

# A socket's path ends at 107 bytes on Linux and 103 on macOS.
MAX_ENTRANCE_BYTES = 103 - len(f"/{postgres.NAME}/{postgres.SOCKET}")


@dataclass(frozen=True)
class Addresses:
    database_url: str
    redis_url: str


def _entrance(settings: Settings) -> Path:
    """The path by which clients reach the stack's folder: itself, or else a link to it.

    It is short and needs no quoting, since libpq, redis-py and Celery each unquote differently.
    """
    folder = StackFolder.of(settings).path
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    for path in (folder, settings.cache_dir / "sockets" / name):
        if re.fullmatch(rf"[\w./-]{{1,{MAX_ENTRANCE_BYTES}}}", str(path), re.ASCII):
            return path
    return Path(f"/tmp/precontext-{os.geteuid()}") / name


def embedded(settings: Settings) -> Addresses:
    folder, entrance = StackFolder.of(settings), _entrance(settings)
    return Addresses(
        postgres.url(entrance, folder.password(postgres.NAME)),
        valkey.url(entrance, folder.password(valkey.NAME)),
    )


def in_use(settings: Settings) -> Addresses:
    """The user's own servers where they are set, and otherwise the embedded ones."""
    ours = embedded(settings)
    return Addresses(
        settings.database_url or ours.database_url, settings.redis_url or ours.redis_url
    )


def link(settings: Settings) -> None:
    folder, entrance = StackFolder.of(settings).path, _entrance(settings)
    if entrance != folder:
        entrance.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        check_owner(entrance.parent)
        entrance.parent.chmod(0o700)
        if not entrance.is_symlink():
            entrance.symlink_to(folder)


def unlink(settings: Settings) -> None:
    entrance = _entrance(settings)
    if entrance != StackFolder.of(settings).path and os.path.lexists(entrance):
        check_owner(entrance.parent)
        entrance.unlink()


def publish(settings: Settings) -> None:
    file = settings.addresses_file
    if file.exists() and b'"database_url"' not in file.read_bytes():
        raise StackError(f"{file} isn't precontext's. Set PRECONTEXT_HOME to another folder.")
    write_private(file, json.dumps(asdict(in_use(settings)), indent=2) + "\n")
