"""Runs a parser in a child process, within limits of memory and time.

A small file can unpack to any size inside PDFium, calamine or DuckDB, and a pattern can backtrack
for ever inside `re`. None of them can be stopped from within, but a process can be ended.
"""

import faulthandler
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar

import psutil

from precontext.schemas.errors import InvalidInput, Unavailable

T = TypeVar("T")

SHARE_OF_A_DEADLINE = 0.8
"""Reading is refused before the job's deadline, which would end the worker."""

_POLL_SECONDS = 0.05
# A child that has grown past this is ended after its call, which gives the memory back.
_KEPT_BYTES = 400_000_000
_KEPT_CHILDREN = 2
# An orphan that is stuck in its call ends itself, this long after its parent would have ended it.
_ORPHAN_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Allowance:
    subject: str
    """What is limited, as in "Reading the file"."""
    remedy: str
    megabytes: int
    seconds: float
    cpu_seconds: float = float("inf")

    def passed(self, limit: str) -> InvalidInput:
        return InvalidInput(f"{self.subject} takes more than {limit}. {self.remedy}")


# By process, since a forked one must not talk to its parent's children.
_idle: dict[int, list["_Child"]] = defaultdict(list)


def prepare(module: str) -> None:
    """Unless a child is idle, start one that imports the module while this process goes on."""
    if not (idle := _idle[os.getpid()]):
        idle.append(_Child(module))


def confined(allowance: Allowance, function: Callable[..., T], *arguments: Any) -> T:
    """Returns or raises as the function does. Past the allowance, raises InvalidInput."""
    idle, child = _idle[os.getpid()], None
    with suppress(IndexError):
        child = idle.pop()
    if child is None or child.process.poll() is not None:
        child = _Child(function.__module__)
    is_reusable = False
    try:
        error, result = child.call(allowance, function, arguments)
        is_reusable = child.memory_bytes() < _KEPT_BYTES and len(idle) < _KEPT_CHILDREN
    finally:
        if is_reusable:
            idle.append(child)
        else:
            child.end()
    if not is_reusable:
        prepare(function.__module__)
    if isinstance(error, MemoryError):
        raise allowance.passed("the memory that it may have")
    if isinstance(error, RecursionError):
        raise InvalidInput(f"{allowance.subject} meets too deep a nesting. {allowance.remedy}")
    if error:
        raise error
    return result  # type: ignore[no-any-return]


class _Child:
    """Not multiprocessing's, which would fork a threaded process or import the user's script."""

    def __init__(self, module: str) -> None:
        self.process: Any = psutil.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve({module!r})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        self._limit_passed: str | None = None
        self._kept_bytes = 0  # What earlier calls have left is no fault of the next one.

    def call(self, allowance: Allowance, *call: Any) -> tuple[Exception | None, Any]:
        finished = threading.Event()
        watchdog = threading.Thread(target=self._watch, args=(allowance, finished), daemon=True)
        watchdog.start()
        try:
            pickle.dump((allowance.seconds, *call), self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)  # type: ignore[no-any-return]
        except (EOFError, OSError, pickle.UnpicklingError):
            raise self._cause_of_death(allowance) from None
        finally:
            finished.set()
            watchdog.join()
            with suppress(psutil.Error):
                self._kept_bytes = self.memory_bytes()

    def memory_bytes(self) -> int:
        return int(self.process.memory_info().rss)

    def end(self) -> None:
        with suppress(psutil.Error, OSError), self.process:
            self.process.kill()

    def _watch(self, allowance: Allowance, finished: threading.Event) -> None:
        with suppress(psutil.Error):
            started, cpu_before = time.monotonic(), sum(self.process.cpu_times()[:2])
            while not (self._limit_passed or finished.wait(_POLL_SECONDS)):
                if self.memory_bytes() - self._kept_bytes > allowance.megabytes * 1_000_000:
                    self._limit_passed = f"{allowance.megabytes:,} MB of memory"
                elif sum(self.process.cpu_times()[:2]) - cpu_before > allowance.cpu_seconds:
                    self._limit_passed = f"{allowance.cpu_seconds:.0f} seconds of CPU time"
                elif time.monotonic() - started > allowance.seconds:
                    self._limit_passed = f"{allowance.seconds:g} seconds"
            if self._limit_passed:
                self.process.kill()

    def _cause_of_death(self, allowance: Allowance) -> Exception:
        status = self.process.wait()
        if self._limit_passed:
            return allowance.passed(self._limit_passed)
        if -status in (signal.SIGABRT, signal.SIGSEGV):  # As when an allocation is refused.
            return InvalidInput(
                f"{allowance.subject} crashed its parser, or asked for more memory than there is. "
                f"{allowance.remedy}"
            )
        return Unavailable(
            f"{allowance.subject} was cut off: its process ended with status {status:d}. "
            "Check that the machine has memory to spare."
        )


def _serve(module: str) -> None:
    """Answers calls until the parent is gone."""
    # A parent that is asked to stop finishes its job first.
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not get among the answers.
    import_module(module)
    gc.freeze()
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


def _answer(
    seconds: float, function: Callable[..., Any], arguments: tuple[Any, ...]
) -> tuple[Exception | None, Any]:
    faulthandler.dump_traceback_later(min(seconds, 1e6) + _ORPHAN_SECONDS, exit=True)
    try:
        return None, function(*arguments)
    except Exception as error:  # The parent raises it.
        return error, None
    finally:
        faulthandler.cancel_dump_traceback_later()
