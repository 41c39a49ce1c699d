"""The stack's supervisor process, which `stack.start` launches once the folder is prepared."""

import logging
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from filelock import FileLock

from precontext.local import addresses, health, postgres, processes, valkey, workers
from precontext.local.folder import StackFolder, write_private
from precontext.schemas.errors import PrecontextError, StackError
from precontext.settings import Settings, load_settings
from precontext.storage.schema import migrate
from precontext.workers.supervisor import POLL_SECONDS, Child, Supervisor, bound_log, stop_requests


def _await_servers(
    supervisor: Supervisor, checks: list[Callable[[], str | None]], stopping: Callable[[], bool]
) -> None:
    """No time limit: a server that lives but doesn't answer yet is replaying its log."""
    while any(check() for check in checks):
        for child in supervisor.tend():
            raise StackError(f"{child.name} stopped while starting. {_last_words(child)}")
        if stopping():
            raise StackError("The stack was stopped while starting.")
        time.sleep(0.02)


def _last_words(child: Child) -> str:
    lines = child.log.read_text(errors="replace").splitlines() if child.log else []
    return "\n".join([f"{child.log} ends with:", *lines[-5:]])


def serve(settings: Settings, programs: Path) -> None:
    folder = StackFolder.of(settings)
    ours, used = addresses.embedded(settings), addresses.in_use(settings)
    servers = []
    checks: list[Callable[[], str | None]] = []
    if used.database_url == ours.database_url:
        servers.append(postgres.child(folder, programs))
        checks.append(partial(health.database_problem, ours.database_url))
    if used.redis_url == ours.redis_url:
        servers.append(valkey.child(folder, programs))
        checks.append(partial(health.redis_problem, ours.redis_url))

    with (
        FileLock(folder.supervisor_lock, timeout=0),
        stop_requests() as stop_requested,
        Supervisor(on_start=partial(processes.record, folder)) as supervisor,
    ):
        supervisor.add(servers)
        _await_servers(supervisor, checks, stop_requested)
        migrate(used.database_url)
        supervisor.add(workers.children(settings, folder))
        folder.ready_file.touch()
        # Once the home is deleted, `down` can't find these processes any more.
        while not stop_requested() and folder.ready_file.exists():
            supervisor.tend()
            bound_log(folder.log(processes.SUPERVISOR))
            time.sleep(POLL_SECONDS)
        folder.ready_file.unlink(missing_ok=True)


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("precontext").setLevel(logging.INFO)
    settings = load_settings()
    try:
        serve(settings, Path(sys.argv[1]))
    except (PrecontextError, OSError) as error:
        write_private(StackFolder.of(settings).error_file, str(error))
        raise


if __name__ == "__main__":
    main()
