"""Creates and configures the embedded PostgreSQL."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import psutil

from precontext.local import processes
from precontext.local.account import (
    SERVER_ENVIRONMENT,
    as_seen_by_server,
    hand_over,
    server_account,
)
from precontext.local.folder import StackFolder
from precontext.schemas.errors import StackError
from precontext.workers.supervisor import Child

NAME = "postgres"
SOCKET = ".s.PGSQL.5432"
# A fast shutdown. After SIGTERM, PostgreSQL would wait for every client to leave.
STOP_SIGNAL = signal.SIGINT
STOP_SECONDS = 60


def url(entrance: Path, password: str) -> str:
    # The port only names the socket. Giving it keeps a PGPORT variable from changing the name.
    return f"postgresql://precontext:{password}@/precontext?host={entrance / NAME}&port=5432"


def _options() -> dict[str, str]:
    memory_mb = psutil.virtual_memory().total // 2**20
    return {
        "listen_addresses": "",
        # The data folder, by a path that is short however long the home is.
        "unix_socket_directories": ".",
        "unix_socket_permissions": "0700",
        "max_connections": "200",
        "shared_buffers": f"{min(max(memory_mb // 8, 128), 2048)}MB",
        "effective_cache_size": f"{memory_mb // 2}MB",
        "work_mem": "16MB",
        "maintenance_work_mem": "256MB",
        # A container's /dev/shm has 64 MB, too little for building an HNSW index in parallel.
        "dynamic_shared_memory_type": "sysv" if sys.platform == "linux" else "posix",
        "random_page_cost": "1.1",
        "jit": "off",
        "default_toast_compression": "lz4",
        "fsync": "on",
        "synchronous_commit": "on",
        "max_wal_size": "2GB",
        "timezone": "UTC",
        # Statements, details and even an error's first line can quote users' text. `log` ranks
        # above `error` here; the client that caused an error still gets all of it.
        "log_min_messages": "log",
        "log_min_error_statement": "panic",
        "log_error_verbosity": "terse",
        "log_parameter_max_length": "0",
    }


def create(folder: StackFolder, programs: Path) -> None:
    """Makes the cluster unless it exists. It is built aside, so it is there whole or not at all."""
    data = folder.path / NAME
    if data.exists():
        return
    for abandoned in folder.path.glob(f"{NAME}-new-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    new = Path(tempfile.mkdtemp(prefix=f"{NAME}-new-", dir=folder.path))
    hand_over(new)
    location = ["-D", as_seen_by_server(new)]
    initdb = [str(programs / "initdb"), *location, "--username=precontext", "--pwfile=/dev/stdin"]
    initdb += ["--auth-local=scram-sha-256", "--auth-host=reject", "--encoding=UTF8"]
    # The built-in locale knows Unicode, and its order doesn't change with the system's libc.
    initdb += ["--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
    _run(initdb, new, folder.password(NAME))
    single_user = [str(programs / "postgres"), "--single", *location, "-c", "exit_on_error=on"]
    _run([*single_user, "postgres"], new, "CREATE DATABASE precontext")
    new.rename(data)


def _run(command: list[str], cwd: Path, input_line: str) -> None:
    account = server_account()
    uid, gid = account or (None, None)
    # A nameless file rather than a pipe: initdb opens /dev/stdin anew, so it must be the owner.
    with tempfile.TemporaryFile(dir=cwd.parent) as stdin:
        stdin.write(f"{input_line}\n".encode())
        stdin.seek(0)
        if account:
            os.fchown(stdin.fileno(), *account)
        result = subprocess.run(
            command,
            cwd=cwd,
            env=SERVER_ENVIRONMENT,
            user=uid,
            group=gid,
            extra_groups=[] if account else None,
            stdin=stdin,
            capture_output=True,
            text=True,
            errors="replace",
        )
    if result.returncode:
        raise StackError(
            f"Can't create the database in {cwd.parent}: {result.stderr.strip()}\nSet "
            "PRECONTEXT_HOME to a folder on a local disk with free space and Unix permissions."
        )


def end_strays(data: Path) -> None:
    """Ends the backends of a killed server. Busy ones would linger and block the next start."""
    strays = [
        process
        for process in psutil.process_iter(["name", "cwd"])
        if process.info["name"] == "postgres" and process.info["cwd"] == str(data)
    ]
    processes.end(strays, signal.SIGQUIT, timeout_seconds=5)


def _clear_crash(data: Path) -> None:
    end_strays(data)
    # PostgreSQL trusts the pid in these files, which may by now be a zombie's or a stranger's.
    for lock in ("postmaster.pid", f"{SOCKET}.lock"):
        (data / lock).unlink(missing_ok=True)


def child(folder: StackFolder, programs: Path) -> Child:
    data = folder.path / NAME
    options = [f"--{name}={value}" for name, value in _options().items()]
    return Child(
        NAME,
        [str(programs / "postgres"), "-D", as_seen_by_server(data), *options],
        SERVER_ENVIRONMENT,
        cwd=data,
        account=server_account(),
        log=folder.log(NAME),
        stop_signal=STOP_SIGNAL,
        stop_seconds=STOP_SECONDS,
        before_start=partial(_clear_crash, data),
    )
