"""The faults, which strike only the processes of the run's own stack, and timing the recovery."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Timer

import psutil

from benchmarks.faults.model import Write
from benchmarks.faults.tenant import Publisher, Tenant, patiently
from precontext import OutcomeUnknown, Precontext
from precontext.local import postgres, processes, valkey, workers
from precontext.local.folder import StackFolder
from precontext.settings import Settings
from precontext.storage import progress
from precontext.storage.database import Database, scalar
from precontext.workers.streams import connect_redis

_NEVER_SECONDS = 300
_READS_IN_THE_DARK = 5


class Injector:
    def __init__(self, settings: Settings, tenants: list[Tenant], seed: int) -> None:
        self.faults: dict[str, Callable[[], None]] = {
            "A worker is killed": self._kill_worker,
            "A worker is frozen beyond its lease": self._freeze_worker,
            "Redis is killed": lambda: self._kill(self._living(valkey.NAME)),
            "Redis is flushed": lambda: patiently(connect_redis(settings.find_redis()).flushall),
            "PostgreSQL is crashed": self._crash_postgres,
            "Redis and all workers are down": self._black_out,
        }
        self.reads_in_the_dark = 0
        self._settings = settings
        self._tenants = tenants
        self._random = random.Random(seed)
        self._database = Database(settings.find_database)
        self._probe = Precontext("probe", home=settings.home)
        self._publisher = Publisher(settings, "probe")
        self._thaws: list[Timer] = []

    def strike(self, names: list[str], after_seconds: float) -> float:
        """Returns the seconds from the first fault until all is well again."""
        time.sleep(after_seconds)
        # A fault that meets a running job shows more.
        query = "SELECT true FROM precontext.jobs WHERE status = 'running' LIMIT 1"
        _eventually(lambda: self._database.look_up(lambda db: scalar(db, query)), 2, 0.005)
        started = time.monotonic()
        for name in names:
            self.faults[name]()
            time.sleep(self._random.random() / 2)
        if not _eventually(self._recovery(), _NEVER_SECONDS, 0.1):
            raise TimeoutError(f"No recovery within {_NEVER_SECONDS} s of: {names}")
        seconds = time.monotonic() - started
        while self._thaws:
            self._thaws.pop().join()
        return seconds

    def _recovery(self) -> Callable[[], bool]:
        """Whether all that was accepted by now is done, and both ways of writing work again."""
        read, names = self._database.read, [tenant.pc.namespace for tenant in self._tenants]
        marker = f"probe{time.monotonic_ns()}"
        arguments = {"conversation": marker, "messages": [{"role": "user", "content": marker}]}
        self._publisher.publish(Write("add_messages", arguments))
        with suppress(OutcomeUnknown):
            patiently(lambda: self._probe.add_document("probe", marker))
        until = patiently(lambda: read(progress.horizon))
        return lambda: (
            self._publisher.is_stored()
            and not any(
                read(lambda db, name=name: progress.count_unfinished(db, name, until, 1))
                for name in [*names, "probe"]
            )
            and bool(self._probe.search(marker, conversation=marker, mode="keyword"))
        )

    def _kill_worker(self) -> None:
        self._kill([self._random.choice(self._living(workers.NAME_PREFIX))])

    def _freeze_worker(self) -> None:
        worker = self._random.choice(self._living(workers.NAME_PREFIX))

        def thaw() -> None:
            with suppress(psutil.NoSuchProcess):
                worker.resume()

        worker.suspend()
        self._thaws.append(Timer(self._settings.lease_seconds + 1.5, thaw))
        self._thaws[-1].start()

    def _crash_postgres(self) -> None:
        (server,) = self._living(postgres.NAME)
        self._kill([server, *server.children()])

    def _black_out(self) -> None:
        patiently(lambda: self._database.read(progress.horizon))
        (server,) = self._living(postgres.NAME)
        (supervisor,) = self._living(processes.SUPERVISOR)
        supervisor.suspend()  # Or it would start them again at once.
        try:
            self._kill([child for child in supervisor.children() if child != server])
            for tenant in self._tenants:
                with tenant.turn:
                    for _ in range(_READS_IN_THE_DARK):
                        tenant.read(self._random.getrandbits(32))
                        self.reads_in_the_dark += 1
        finally:
            supervisor.resume()

    def _living(self, prefix: str) -> list[psutil.Process]:
        """Waits for at least one, so that no fault misses."""

        def find() -> list[psutil.Process]:
            living = processes.living(StackFolder.of(self._settings))
            return [process for name, process in living.items() if name.startswith(prefix)]

        return _eventually(find, _NEVER_SECONDS, 0.05)

    def _kill(self, victims: list[psutil.Process]) -> None:
        for victim in victims:
            with suppress(psutil.NoSuchProcess):
                victim.kill()
        _eventually(lambda: not any(map(processes.is_alive, victims)), _NEVER_SECONDS, 0.005)


def _eventually(check: Callable, seconds: float, pause_seconds: float):
    deadline = time.monotonic() + seconds
    while not (found := patiently(check)) and time.monotonic() < deadline:
        time.sleep(pause_seconds)
    return found
