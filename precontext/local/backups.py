"""The whole database to a file and back, by PostgreSQL's own programs."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any

from psycopg.conninfo import make_conninfo

from precontext.local import addresses, postgres, programs
from precontext.local.folder import StackFolder
from precontext.schemas.errors import InvalidInput, StackError
from precontext.settings import Settings
from precontext.storage import restoring, schema
from precontext.storage.database import REVISION, connect, options_in
from precontext.transfer import whole_file
from precontext.transfer.whole_file import FileName

_SCRIPT = ("--schema=precontext", "--no-owner", "--no-privileges", "--no-tablespaces", "--file=-")


def backup(settings: Settings, path: FileName) -> None:
    """One snapshot of all namespaces. Reads, writes and jobs go on meanwhile."""
    server = _Server(settings)
    with whole_file.writing(path) as file:
        # Without --file it could only append, and the contents would lack the data's offsets.
        dump = ["--format=custom", "--schema=precontext", "--strict-names", "--file=/dev/stdout"]
        done = server.run("pg_dump", *dump, *server.arguments, stdout=file)
        if done.returncode:
            raise StackError(f"pg_dump failed, and no file was written: {_cause(done.stderr)}")


def restore(settings: Settings, path: FileName) -> None:
    """All or nothing, into a database without data. Its workers may be running."""
    server, url = _Server(settings), settings.find_database()
    with whole_file.reading(path) as file:
        _check_revision(server, file, path)
        schema.migrate(url)  # For the extension and the schema, and for tables to look into.
        with connect(url) as connection:
            if restoring.holds_data(connection):
                raise InvalidInput(
                    "This database holds data, which a restore would replace. Start a stack in "
                    "another PRECONTEXT_HOME, or set PRECONTEXT_DATABASE_URL to a new database."
                )
        _replace_tables(server, file, path)
    schema.migrate(url)


class _Server:
    """Runs programs so that the password is in their environment, which others can't list."""

    def __init__(self, settings: Settings) -> None:
        url = settings.find_database()
        connect(url).close()  # It explains a wrong URL or a stopped server.
        options = options_in(url)
        password = options.pop("password", None)
        if secrets := [name for name in options if re.search("password|secret|^scram", name)]:
            raise InvalidInput(
                f"`{secrets[0]}` would be seen on a command line. Move it from the database's URL "
                "to a service file (~/.pg_service.conf)."
            )
        self.arguments = ["--no-password", f"--dbname={make_conninfo(**options)}"]
        self._environment = os.environ | ({"PGPASSWORD": password} if password else {})
        cluster = StackFolder.of(settings).path / postgres.NAME
        is_embedded = cluster.exists() and url == addresses.embedded(settings).database_url
        self._folder = programs.install(settings.cache_dir) if is_embedded else None

    def start(self, name: str, *arguments: str, **streams: Any) -> "subprocess.Popen[bytes]":
        if not (program := shutil.which(name, path=self._folder)):
            raise StackError(
                f"{name} is not on the PATH. Install PostgreSQL's client programs, in the "
                "server's version."
            )
        return subprocess.Popen([program, *arguments], env=self._environment, **streams)

    def run(
        self, name: str, *arguments: str, **streams: Any
    ) -> "subprocess.CompletedProcess[bytes]":
        with self.start(name, *arguments, stderr=subprocess.PIPE, **streams) as process:
            try:
                output, errors = process.communicate()
            finally:
                process.kill()
        return subprocess.CompletedProcess(name, process.returncode, output, errors)


def _check_revision(server: _Server, file: IO[bytes], path: FileName) -> None:
    choice = ("--data-only", "--table=alembic_version")
    done = server.run("pg_restore", *_SCRIPT, *choice, stdin=file, stdout=subprocess.PIPE)
    found = re.search(rb"FROM stdin;\n(\w+)\n", done.stdout)
    if done.returncode or not found:
        raise InvalidInput(
            f"{path} is damaged, or is not a file from `precontext backup` "
            f"({_cause(done.stderr) or 'it lacks our tables'}). For a file from `precontext "
            "export`, use `precontext import`."
        )
    if found[1].decode() > REVISION:
        raise InvalidInput(f"{path} is from a newer release. Upgrade precontext.")


def _replace_tables(server: _Server, file: IO[bytes], path: FileName) -> None:
    """pg_restore alone can't check, clear and fill in one transaction, so psql runs its script."""
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    quiet = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"]
    problem = b""
    with TemporaryFile() as errors:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": errors}
        psql = server.start("psql", *quiet, *server.arguments, bufsize=0, **streams)
        assert psql.stdin
        with psql, suppress(BrokenPipeError):
            psql.stdin.write(restoring.CLEAR_IF_EMPTY.encode())
            done = server.run("pg_restore", *_SCRIPT, stdin=file, stdout=psql.stdin)
            if done.returncode:
                problem = done.stderr or b"pg_restore was ended"
            else:  # Without this, psql rolls back at the end of its input.
                psql.stdin.write(restoring.finish().encode())
        errors.seek(0)
        if problem or psql.returncode:
            cause = _cause(errors.read() + problem) if psql.returncode else _cause(problem)
            raise StackError(f"{path} was not restored, and nothing has changed: {cause}")


def _cause(errors: bytes) -> str:
    return " ".join(errors.decode(errors="replace").split())[:1_000]
