"""Starts, stops and reports on the embedded stack of a PRECONTEXT_HOME."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from precontext.local import addresses, health, postgres, processes, programs, valkey, workers
from precontext.local.folder import StackFolder
from precontext.local.processes import SUPERVISOR
from precontext.schemas.errors import StackError, Unavailable
from precontext.settings import Settings
from precontext.workers.supervisor import POLL_SECONDS, stop_requests

START_SECONDS = 180


@dataclass(frozen=True)
class StackStatus:
    """`running` means that there are no `problems`. Only living processes have their pid here."""

    running: bool
    home: str
    database_url: str | None = field(repr=False)
    redis_url: str | None = field(repr=False)
    supervisor_pid: int | None
    postgres_pid: int | None
    valkey_pid: int | None
    worker_pids: list[int]
    jobs: dict[str, int] | None
    problems: list[str]
    model_summaries: dict[str, int] | None = None


def start(settings: Settings) -> StackStatus:
    """Starts the stack in the background unless it runs, and returns when it accepts work.

    A server that `settings` has a URL for is used in place of the embedded one.
    """
    programs.check_platform()
    folder = StackFolder.of(settings)
    with _explaining("start", settings):
        folder.create()
        with FileLock(folder.control_lock):
            addresses.link(settings)
            if SUPERVISOR not in processes.living(folder):
                _clear(folder)
                _launch(settings, folder)
            return _await_running(settings, folder)


def run(settings: Settings, on_ready: Callable[[StackStatus], None] | None = None) -> None:
    """Runs the stack until Ctrl-C, SIGTERM or `stop`. Call it from the main thread."""
    programs.check_platform()
    folder = StackFolder.of(settings)
    if status(settings).supervisor_pid:
        raise StackError(f"The stack in {settings.home} runs already. `precontext down` stops it.")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        started = start(settings)
    except KeyboardInterrupt:
        stop(settings)
        return
    finally:
        signal.signal(signal.SIGTERM, previous)
    with stop_requests() as stop_requested:
        try:
            if on_ready:
                on_ready(started)
            while not stop_requested() and _supervisor_pid(folder) == started.supervisor_pid:
                time.sleep(POLL_SECONDS)
            # A supervisor that ends in good order withdraws this file.
            killed = not _supervisor_pid(folder) and folder.ready_file.exists()
        finally:
            # After `down` and `up` in another terminal, the stack is no longer this call's.
            if _supervisor_pid(folder) in (None, started.supervisor_pid):
                stop(settings)
    if killed:
        raise StackError("The stack's supervisor was killed. Start it again with `precontext up`.")


def stop(settings: Settings) -> None:
    """Stops the workers, then the servers, and keeps the data. Harmless if nothing runs."""
    programs.check_platform()
    folder = StackFolder.of(settings)
    with _explaining("stop", settings):
        if not folder.exists():
            return
        with FileLock(folder.control_lock):
            if supervisor := processes.living(folder).get(SUPERVISOR):
                patience = workers.STOP_SECONDS + postgres.STOP_SECONDS + 5
                processes.end([supervisor], signal.SIGTERM, patience)
            _clear(folder)
            addresses.unlink(settings)


def status(settings: Settings) -> StackStatus:
    """The state of the servers that `settings` leads to, embedded or not. It changes nothing."""
    folder = StackFolder.of(settings)
    with _explaining("inspect", settings):
        living = processes.living(folder) if folder.exists() else {}
    pids = {name: process.pid for name, process in living.items()}
    database_url, redis_url = _find(settings.find_database), _find(settings.find_redis)
    own_servers = bool(settings.database_url and settings.redis_url)

    problems: list[str | None] = []
    if SUPERVISOR in pids:
        if not folder.ready_file.exists():
            problems.append("The stack is starting or stopping.")
    elif pids:
        problems.append(
            f"The supervisor is gone and left {', '.join(pids)} running. `precontext up` restarts "
            "the stack, and `precontext down` stops it."
        )
    elif not own_servers:
        problems.append("The stack is stopped. Start it with `precontext up --detach`.")
    jobs = None
    if database_url and (pids or settings.database_url):
        jobs, problem = health.count_jobs(database_url)
        problems.append(problem)
    if redis_url and (pids or settings.redis_url):
        problems.append(health.redis_problem(redis_url))

    return StackStatus(
        running=not any(problems),
        home=str(settings.home),
        database_url=database_url,
        redis_url=redis_url,
        supervisor_pid=pids.get(SUPERVISOR),
        postgres_pid=pids.get(postgres.NAME),
        valkey_pid=pids.get(valkey.NAME),
        worker_pids=[process.pid for process in _workers_among(living)],
        jobs=jobs,
        problems=[problem for problem in problems if problem],
        model_summaries=health.count_model_summaries(database_url)
        if database_url and jobs
        else None,
    )


def _find(address: Callable[[], str]) -> str | None:
    with suppress(Unavailable, ValueError, LookupError, TypeError):  # no file, or not ours
        return address()
    return None


def _supervisor_pid(folder: StackFolder) -> int | None:
    supervisor = processes.living(folder).get(SUPERVISOR)
    return supervisor.pid if supervisor else None


def _workers_among(living: dict[str, psutil.Process]) -> list[psutil.Process]:
    return [process for name, process in living.items() if name.startswith(workers.NAME_PREFIX)]


@contextmanager
def _explaining(action: str, settings: Settings) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise StackError(
            f"The stack in {settings.home} is run from another container or machine. Stop it "
            "there, or set PRECONTEXT_HOME to another folder."
        ) from None
    except OSError as error:
        raise StackError(
            f"Can't {action} the stack in {settings.home}: {error}. PRECONTEXT_HOME must be a "
            "folder that you can write to."
        ) from error


def _clear(folder: StackFolder) -> None:
    """Ends whatever outlived its supervisor, and forgets the last run."""
    with FileLock(folder.supervisor_lock, timeout=2):
        living = processes.living(folder)
        processes.end(_workers_among(living), signal.SIGTERM, workers.STOP_SECONDS)
        if server := living.get(postgres.NAME):
            processes.end([server], postgres.STOP_SIGNAL, postgres.STOP_SECONDS)
        postgres.end_strays(folder.path / postgres.NAME)
        if server := living.get(valkey.NAME):
            processes.end([server], signal.SIGTERM, valkey.STOP_SECONDS)
        for file in (folder.ready_file, folder.error_file, *folder.pids.glob("*.pid")):
            file.unlink(missing_ok=True)


def _launch(settings: Settings, folder: StackFolder) -> None:
    ours, used = addresses.embedded(settings), addresses.in_use(settings)
    needs_postgres = used.database_url == ours.database_url
    needs_valkey = used.redis_url == ours.redis_url
    if not needs_postgres and (problem := health.database_problem(used.database_url)):
        raise Unavailable(f"{problem}\nCorrect PRECONTEXT_DATABASE_URL, or unset it.")
    if not needs_valkey and (problem := health.redis_problem(used.redis_url)):
        raise Unavailable(f"{problem}\nCorrect PRECONTEXT_REDIS_URL, or unset it.")
    addresses.publish(settings)
    binaries = programs.install(settings.cache_dir) if needs_postgres or needs_valkey else Path()
    if needs_postgres:
        postgres.create(folder, binaries)
    if needs_valkey:
        valkey.create(folder)

    with folder.log(SUPERVISOR).open("ab") as log:
        daemon = subprocess.Popen(
            [sys.executable, "-P", "-m", "precontext.local.daemon", binaries],
            env=workers.environment(settings),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    processes.record(folder, SUPERVISOR, daemon.pid)
    # Reaped here, or a caller that outlives the stack would be left with a zombie.
    threading.Thread(target=daemon.wait, daemon=True).start()


def _await_running(settings: Settings, folder: StackFolder) -> StackStatus:
    # A stack that ran already keeps the servers that it was started with.
    settings = settings.model_copy(update={"database_url": None, "redis_url": None})
    deadline = time.monotonic() + START_SECONDS
    while _supervisor_pid(folder):
        late = time.monotonic() > deadline
        if late or folder.ready_file.exists():
            current = status(settings)
            if current.running:
                return current
            if late:
                raise StackError(
                    f"The stack isn't ready after {START_SECONDS} s. {' '.join(current.problems)} "
                    f"See the logs in {folder.logs}, or stop it with `precontext down`."
                )
        time.sleep(POLL_SECONDS / 2)
    if folder.error_file.exists():
        raise StackError(f"The stack didn't start: {folder.error_file.read_text('utf-8')}")
    raise StackError(f"The stack didn't start. See {folder.log(SUPERVISOR)}.")
