"""The account that the servers run under: the user's own, or `nobody` in place of root."""

import os
import sys
from pathlib import Path

from precontext.schemas.errors import StackError

# The servers get none of the user's variables: they may hold keys, and PG* ones change behaviour.
SERVER_ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C"}


def server_account() -> tuple[int, int] | None:
    """The uid and gid to switch to, if any. PostgreSQL refuses to run as root."""
    import pwd  # Windows has none, and imports this module for `status`.

    uid = os.geteuid()
    try:
        entry = pwd.getpwuid(uid) if uid else pwd.getpwnam("nobody")
    except KeyError:
        raise StackError(
            f"PostgreSQL needs an entry for {f'uid {uid}' if uid else '`nobody`'} in /etc/passwd. "
            "Add one with `useradd`, or run as a user who has one."
        ) from None
    return None if uid else (entry.pw_uid, entry.pw_gid)


def hand_over(data: Path) -> None:
    """Gives a data folder of ours to the servers' account."""
    if account := server_account():
        os.chown(data, *account, follow_symlinks=False)


def as_seen_by_server(cwd: Path) -> str:
    """How a server that was started in `cwd` can name it.

    `nobody` may not pass through root's private folders, but a process enters its working folder
    before it gives up root, and /proc leads straight there.
    """
    if server_account() is None:
        return str(cwd)
    if sys.platform != "linux":
        raise StackError("Only Linux can run the embedded stack as root. Use an ordinary user.")
    return "/proc/self/cwd"
