"""Creates and configures the embedded Valkey."""

from pathlib import Path

from precontext.local.account import SERVER_ENVIRONMENT, hand_over, server_account
from precontext.local.folder import StackFolder, write_private
from precontext.workers.supervisor import Child

NAME = "valkey"
SOCKET = "valkey.sock"
STOP_SECONDS = 30

# Paths are relative to the data folder, which the server starts in. The bus keeps accepted events
# here, so they are logged to disk and never evicted. A removed entry's bytes stay in memory, and in
# rewritten logs, until all of its node is gone.
CONFIGURATION = f"""\
port 0
unixsocket {SOCKET}
unixsocketperm 700
appendonly yes
appendfsync everysec
save ""
maxmemory-policy noeviction
stream-node-max-entries 1
hide-user-data-from-log yes
"""


def url(entrance: Path, password: str) -> str:
    return f"unix://:{password}@{entrance / NAME / SOCKET}?db=0"


def create(folder: StackFolder) -> None:
    data = folder.path / NAME
    data.mkdir(mode=0o700, exist_ok=True)
    hand_over(data)
    password = folder.password(NAME)
    write_private(folder.path / f"{NAME}.conf", f"{CONFIGURATION}requirepass {password}\n")


def child(folder: StackFolder, programs: Path) -> Child:
    return Child(
        NAME,
        # "-" reads the configuration from stdin, so its file can stay closed to `nobody`.
        [str(programs / "valkey-server"), "-"],
        SERVER_ENVIRONMENT,
        cwd=folder.path / NAME,
        account=server_account(),
        stdin=folder.path / f"{NAME}.conf",
        log=folder.log(NAME),
        stop_seconds=STOP_SECONDS,
    )
