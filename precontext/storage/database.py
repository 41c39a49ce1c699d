"""Connections and transactions."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import psycopg
from pgvector.psycopg import register_vector
from psycopg import errors
from psycopg.pq import TransactionStatus
from psycopg.types.json import set_json_loads
from pydantic_core import from_json

from precontext.schemas.errors import InvalidInput, Unavailable
from precontext.storage.blob_store import ObjectMissing
from precontext.storage.commits import commit_write

if TYPE_CHECKING:
    from sqlalchemy.pool import QueuePool

Connection = psycopg.Connection[tuple[Any, ...]]
T = TypeVar("T")

MIGRATIONS = Path(__file__).with_name("migrations")
REVISION = max(script.name[:4] for script in MIGRATIONS.glob("versions/[0-9]*.py"))

# A host that vanishes sends no reset, and the system would wait a quarter of an hour or more.
_TIME_LIMITS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
_CONNECTIONS = 16
_TRIES = 4

# Every query here is written for an index. Left to its statistics, the planner would fix a
# sequential scan into a statement that was prepared while its table was still empty.
# Parallel workers take longer to start than these queries to run.
# The settings are local, because a pooler may hand the session to someone else.
_PLANNING = (
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off;"
    "SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;"
    "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL max_parallel_workers_per_gather = 0;"
)
GRAPH_BEAM = 64
# Without iterative scans, a graph returns too few rows under a filter or after deletes.
_BEGIN_READ = (
    f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_PLANNING}"
    f"SET LOCAL hnsw.ef_search = {GRAPH_BEAM}; SET LOCAL hnsw.iterative_scan = relaxed_order"
)
# The time limit frees the locks of a frozen process.
_BEGIN_WRITE = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; {_PLANNING}"
    "SET LOCAL idle_in_transaction_session_timeout = '20s'"
)


def options_in(database_url: str) -> dict[str, Any]:
    """libpq's parameters. SQLAlchemy's `postgresql+driver://` is accepted too."""
    url = re.sub(r"^postgres(ql)?\+\w+://", "postgresql://", database_url)
    try:
        return psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise InvalidInput(
            "The database URL should look like postgresql://user:password@host:5432/database."
        ) from None


def connect(database_url: str) -> Connection:
    """One connection in autocommit mode."""
    options: dict[str, Any] = _TIME_LIMITS | options_in(database_url)
    try:
        options["client_encoding"] = "utf8"
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        # Behind a pooler, the next transaction may get a session that lacks what was prepared.
        if not is_pooled(connection):
            connection.prepare_threshold = 1
        return connection
    except psycopg.OperationalError as error:
        raise _unreachable(error) from None


def is_pooled(connection: Connection) -> bool:
    """A pooler greets its clients with a process id that it has made up."""
    return bool(scalar(connection, "SELECT pg_backend_pid()") != connection.info.backend_pid)


class Database:
    """A pool that connects on first use, and may be shared by threads and across a fork."""

    def __init__(self, find_url: Callable[[], str]) -> None:
        self._find_url = find_url
        self._pools: dict[int, QueuePool] = {}

    def read(self, work: Callable[[Connection], T]) -> T:
        """Run `work` on one read-only snapshot."""
        try:
            return self._run(_BEGIN_READ, work)
        except ObjectMissing:  # A newer snapshot names the object that replaced it.
            return self._run(_BEGIN_READ, work)

    def read_replica(self, work: Callable[[Connection], T]) -> T:
        """As `read`, for work that may miss other processes' latest writes."""
        return self.read(work)

    def await_replica(self, seconds: float) -> None:
        """Return once `read_replica` sees all commits so far, in any process."""

    def look_up(self, work: Callable[[Connection], T]) -> T:
        """Run a single query, without the two round trips of a transaction."""
        return self._run("", work)

    def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction, and again after a deadlock or a loss before COMMIT."""
        return self._run(_BEGIN_WRITE, work)

    def close(self) -> None:
        self._pool().dispose()

    def _run(self, begin: str, work: Callable[[Connection], T]) -> T:
        tries_left = _TRIES
        while True:
            tries_left -= 1
            try:
                return self._transaction(begin, work)
            # A scope's own vector table may be dropped under a reader's snapshot.
            except (errors.DeadlockDetected, errors.SerializationFailure, errors.UndefinedTable):
                if not tries_left:
                    raise Unavailable(
                        "The database is busy, or lacks a table. Try again."
                    ) from None
            except (errors.ReadOnlySqlTransaction, errors.InsufficientPrivilege) as error:
                self.close()  # After a failover, a new connection may reach the new primary.
                raise Unavailable(
                    f"PostgreSQL refuses this ({error.diag.message_primary})."
                ) from None
            except errors.ProgramLimitExceeded as error:
                raise InvalidInput(f"Too large to store: {error.diag.message_primary}.") from None
            except (psycopg.OperationalError, errors.IdleInTransactionSessionTimeout) as error:
                self.close()  # After a server's restart, all idle connections are dead.
                if not tries_left:
                    raise _unreachable(error) from None

    def _transaction(self, begin: str, work: Callable[[Connection], T]) -> T:
        from sqlalchemy.exc import TimeoutError as PoolTimeout

        try:
            lease = self._pool().connect()
        except PoolTimeout:
            raise Unavailable(f"All {_CONNECTIONS} database connections stayed busy.") from None
        connection = cast(Connection, lease.dbapi_connection)
        try:
            if begin:
                connection.execute(begin, prepare=False)
            result = work(connection)
            if begin is _BEGIN_WRITE:
                commit_write(connection)
            else:
                connection.commit()
            return result
        finally:
            status = connection.pgconn.transaction_status
            try:
                if status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                    connection.rollback()
            finally:
                if connection.pgconn.transaction_status != TransactionStatus.IDLE:
                    lease.invalidate()
                lease.close()

    def _pool(self) -> "QueuePool":
        # A forked child leaves its parent's pool alone: closing would end the parent's sessions.
        process = os.getpid()
        if process not in self._pools:
            from sqlalchemy.pool import QueuePool

            pool = QueuePool(
                cast(Any, self._connect),
                pool_size=_CONNECTIONS,
                max_overflow=0,
                use_lifo=True,
                reset_on_return=None,
            )
            self._pools.setdefault(process, pool)
        return self._pools[process]

    def _connect(self) -> Connection:
        connection = connect(self._find_url())
        try:
            _check_schema(connection)
            register_vector(connection)
            set_json_loads(from_json, connection)  # Several times quicker than the default.
        except BaseException:
            connection.close()
            raise
        return connection


def scalar(connection: Connection, query: str, parameters: Any = None) -> Any:
    """The first value of the first row, or None without a row."""
    row = connection.execute(query, parameters, binary=True).fetchone()
    return row[0] if row else None


def column(connection: Connection, query: str, parameters: Any = None) -> list[Any]:
    return [row[0] for row in rows(connection, query, parameters)]


def rows(connection: Connection, query: str, parameters: Any = None) -> list[tuple[Any, ...]]:
    return connection.execute(query, parameters, binary=True).fetchall()


def int_array(numbers: Iterable[int]) -> str:
    """An array's literal, which is several times quicker to send than a list."""
    return f"{{{','.join(map(str, numbers))}}}"


def _check_schema(connection: Connection) -> None:
    try:
        revision = scalar(connection, "SELECT version_num FROM precontext.alembic_version")
    except errors.UndefinedTable:
        revision = None
    if revision is None or revision < REVISION:
        raise Unavailable("The database lacks this release's tables. Run `precontext migrate`.")
    if revision > REVISION:
        raise Unavailable("A newer release has migrated the database. Upgrade precontext here too.")


def _unreachable(error: psycopg.Error) -> Unavailable:
    cause = str(error).partition("\n")[0]
    return Unavailable(
        f"PostgreSQL can't be reached ({cause}). Start the embedded stack with "
        "`precontext up --detach`, or check your server and PRECONTEXT_DATABASE_URL."
    )
