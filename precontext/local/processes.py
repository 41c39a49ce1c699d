"""Pid files that can't be mistaken for a later process with the same pid."""

import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from precontext.local.folder import StackFolder, write_private

SUPERVISOR = "supervisor"


def _identity(folder: StackFolder, process: psutil.Process) -> str:
    if sys.platform == "linux":
        # Ticks since boot, because psutil's create_time moves when the clock is set.
        ticks = Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b")")[2].split()[19]
        birth = f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}+{int(ticks)}"
    else:
        birth = str(process.create_time())
    # With the inode, a copy of a running home doesn't claim the original's processes.
    return f"{process.pid} {birth} {folder.path.stat().st_ino}"


def record(folder: StackFolder, name: str, pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        write_private(folder.pids / f"{name}.pid", _identity(folder, psutil.Process(pid)))


def living(folder: StackFolder) -> dict[str, psutil.Process]:
    """The recorded processes that still run, by name."""
    found = {}
    for file in sorted(folder.pids.glob("*.pid")):
        # A process that is gone, or that we may not look at, isn't ours.
        with suppress(psutil.Error, OSError, ValueError):
            recorded = file.read_text()
            process = psutil.Process(int(recorded.partition(" ")[0]))
            if _identity(folder, process) == recorded and is_alive(process):
                found[file.stem] = process
    return found


def is_alive(process: psutil.Process) -> bool:
    # In a container without an init process, orphans stay zombies for good.
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def end(group: Sequence[psutil.Process], first: signal.Signals, timeout_seconds: float) -> None:
    """Sends `first`, and SIGKILL to those that outlast the timeout. psutil checks for pid reuse."""
    for number in (first, signal.SIGKILL):
        for process in filter(is_alive, group):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
                process.resume()  # A suspended process handles no signal.
        deadline = time.monotonic() + timeout_seconds
        while any(map(is_alive, group)) and time.monotonic() < deadline:
            time.sleep(0.02)
