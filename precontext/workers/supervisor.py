"""Keeps child processes alive, and stops them in the reverse of the order they were added in."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
FIRST_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 5.0
# A child that lived this long isn't in a crash loop, so its backoff starts again.
STEADY_SECONDS = 10.0
MAX_LOG_BYTES = 5_000_000


@dataclass(frozen=True)
class Child:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str]
    cwd: Path | None = None
    account: tuple[int, int] | None = None  # uid and gid, if not the supervisor's
    stdin: Path | None = None
    log: Path | None = None  # None shares the supervisor's output
    stop_signal: signal.Signals = signal.SIGTERM
    stop_seconds: float = 10
    before_start: Callable[[], None] | None = None

    def spawn(self) -> subprocess.Popen[bytes]:
        if self.before_start:
            self.before_start()
        uid, gid = self.account or (None, None)
        with ExitStack() as files:
            output = files.enter_context(self.log.open("ab")) if self.log else None
            return subprocess.Popen(
                self.command,
                env=self.environment,
                cwd=self.cwd,
                user=uid,
                group=gid,
                extra_groups=[] if self.account else None,
                stdin=files.enter_context((self.stdin or Path(os.devnull)).open("rb")),
                stdout=output,
                stderr=output,
                # Ctrl-C must reach only the supervisor, which knows the order to stop in.
                start_new_session=True,
            )


@dataclass
class _Slot:
    child: Child
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0
    restart_at: float = 0
    backoff_seconds: float = FIRST_BACKOFF_SECONDS


class Supervisor:
    """Call `tend` regularly. Leaving the `with` block stops every child."""

    def __init__(self, on_start: Callable[[str, int], None] | None = None) -> None:
        self._on_start = on_start
        self._groups: list[list[_Slot]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._groups:
            _stop(self._groups.pop())

    def add(self, children: Sequence[Child]) -> None:
        """Starts a group, which is stopped together and before the groups added earlier."""
        self._groups.append([_Slot(child) for child in children])
        for slot in self._groups[-1]:
            self._start(slot)

    def tend(self) -> list[Child]:
        """Restarts what is due, bounds the logs, and returns the children found newly dead."""
        died = []
        for slot in (slot for group in self._groups for slot in group):
            if slot.process and (code := slot.process.poll()) is not None:
                _kill_helpers(slot.process)
                died.append(slot.child)
                _back_off(slot, f"ended with status {code}")
            elif not slot.process and time.monotonic() >= slot.restart_at:
                try:
                    self._start(slot)
                except OSError as error:
                    if not slot.process:
                        _back_off(slot, f"can't be started ({error})")
            if slot.child.log:
                bound_log(slot.child.log)
        return died

    def _start(self, slot: _Slot) -> None:
        slot.started_at = time.monotonic()
        slot.process = slot.child.spawn()
        logger.info("%s started with pid %d", slot.child.name, slot.process.pid)
        if self._on_start:
            self._on_start(slot.child.name, slot.process.pid)


def _back_off(slot: _Slot, cause: str) -> None:
    now = time.monotonic()
    if now - slot.started_at >= STEADY_SECONDS:
        slot.backoff_seconds = FIRST_BACKOFF_SECONDS
    logger.warning("%s %s; restarting in %.1f s", slot.child.name, cause, slot.backoff_seconds)
    slot.process = None
    slot.restart_at = now + slot.backoff_seconds
    slot.backoff_seconds = min(2 * slot.backoff_seconds, MAX_BACKOFF_SECONDS)


def _stop(group: Sequence[_Slot]) -> None:
    running = [(slot.child, slot.process) for slot in group if slot.process]
    for child, process in running:
        process.send_signal(child.stop_signal)
    asked_at = time.monotonic()
    for child, process in running:
        try:
            process.wait(max(0, asked_at + child.stop_seconds - time.monotonic()))
        except subprocess.TimeoutExpired:
            logger.warning("%s didn't stop in %.0f s; killing it", child.name, child.stop_seconds)
            process.kill()
            process.wait()
        _kill_helpers(process)
        logger.info("%s stopped", child.name)


def _kill_helpers(ended: subprocess.Popen[bytes]) -> None:
    """Kills what a child left in its process group, whose id isn't reused while it has members."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(ended.pid, signal.SIGKILL)


def bound_log(log: Path) -> None:
    """Moves the contents of an overgrown log to `NAME.1`.

    Children append to the file itself rather than to a pipe, which would break when the supervisor
    is killed. So the file is copied and emptied, not renamed.
    """
    with suppress(OSError):  # A full disk or a deleted log is no reason to stop supervising.
        if log.stat().st_size > MAX_LOG_BYTES:
            try:
                shutil.copyfile(log, f"{log}.1")
            finally:
                os.truncate(log, 0)


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether Ctrl-C, SIGTERM or a hang-up has arrived."""
    received: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    with ExitStack() as handlers:
        for number in numbers:
            previous = signal.signal(number, lambda number, _: received.append(number))
            handlers.callback(signal.signal, number, previous)
        yield lambda: bool(received)


def supervise(children: Sequence[Child]) -> None:
    """Keeps `children` running until this process is asked to stop."""
    with stop_requests() as stop_requested, Supervisor() as supervisor:
        supervisor.add(children)
        while not stop_requested():
            supervisor.tend()
            time.sleep(POLL_SECONDS)
