"""`precontext doctor`'s checks of PostgreSQL, its replica and the job ledger."""

from collections.abc import Iterator

from precontext.local import health
from precontext.local.findings import Finding, ok, problem, unreachable, warning
from precontext.settings import Settings
from precontext.storage import dataset_files, replica, reports, schema, server_facts
from precontext.storage.database import Database, connect, is_pooled

_OLDEST_POSTGRESQL = 15
_LONG_WAIT_SECONDS = 60
_NAMESPACES_SHOWN = 5
_WHEN_OFF = {
    "fsync": "a power cut can corrupt the database",
    "synchronous_commit": "a crash loses writes that were accepted",
    "autovacuum": "deleted text stays on disk and reads slow down",
    "track_counts": "autovacuum never runs",
}


def check_postgres(settings: Settings, database: Database) -> Iterator[Finding]:
    url = settings.find_database()
    if cause := health.database_problem(url):
        yield unreachable(cause, url, "PRECONTEXT_DATABASE_URL")
        return
    with connect(url) as connection:
        facts, role = server_facts.of_server(connection), connection.info.user
        route = ", through a pooler" if is_pooled(connection) else ""
    if facts.major_version < _OLDEST_POSTGRESQL:
        yield problem(
            f"PostgreSQL {facts.major_version} is too old.", f"Use {_OLDEST_POSTGRESQL} or later."
        )
    if facts.pgvector and schema.is_pgvector_too_old(facts.pgvector):
        yield problem(
            f"pgvector {facts.pgvector} is too old.", "Run `ALTER EXTENSION vector UPDATE`."
        )
    if facts.is_replica:
        yield warning(
            "This server is a replica, so nothing can be written from here.",
            "For writers and workers, set PRECONTEXT_DATABASE_URL to the primary.",
        )
    for name in facts.switched_off:
        yield problem(f"{name} is off, so {_WHEN_OFF[name]}.", f"Set {name} = on.")
    owners = database.read(server_facts.tables_of_other_roles)  # Also checks the migrations.
    if owners or not database.read(server_facts.may_create_tables):
        yield warning(
            f"The role {role} lacks the rights of the tables' owner, which workers need.",
            "For workers, use the role that ran `precontext migrate`, or a member of it.",
        )
    yield ok(f"PostgreSQL {facts.major_version}{route}, pgvector {facts.pgvector}, tables current.")


def check_replica(settings: Settings, database: Database) -> Iterator[Finding]:
    if not (url := settings.replica_url):
        return
    if cause := health.database_problem(url):
        yield unreachable(cause, url, "PRECONTEXT_REPLICA_URL")
        return
    with connect(url) as connection:
        is_replica = replica.replayed_position(connection) is not None
        identity = database.read(dataset_files.cache_name)
        if not is_replica or dataset_files.cache_name(connection) != identity:
            yield problem(
                "The server is no streaming replica of this database.",
                "Correct PRECONTEXT_REPLICA_URL, or unset it.",
            )
            return
        if server_facts.setting(connection, "hot_standby_feedback") == "off":
            yield warning(
                "hot_standby_feedback is off, so vacuuming delays replay or cancels reads.",
                "Set hot_standby_feedback = on, on the replica.",
            )
        behind_bytes = replica.bytes_behind(
            lambda: replica.replayed_position(connection),
            database.look_up(replica.written_position),
            replica.STALEST_SECONDS,
        )
    if behind_bytes:
        yield problem(
            f"After {replica.STALEST_SECONDS} s the replica still lacks {behind_bytes:,} bytes of "
            "the log, so reads go to the primary.",
            "Look at pg_stat_replication on the primary, and at the replica's log.",
        )
    else:
        yield ok("The replica keeps up.")


def check_jobs(settings: Settings, database: Database) -> Iterator[Finding]:
    queues = database.read(lambda connection: reports.queues(connection, None))
    lag_seconds = max((queue.lag_seconds for queue in queues.values()), default=0)
    queued = sum(queue.queued for queue in queues.values())
    backlog = f"{queued:,} queued; the oldest ready one has waited {lag_seconds:,.0f} s."
    if lag_seconds < _LONG_WAIT_SECONDS:
        yield ok(backlog)
    else:
        yield warning(backlog, "Unless an import is under way, start more workers.")
    if failing := sorted({namespace for (namespace, _), queue in queues.items() if queue.failed}):
        failed = sum(queue.failed for queue in queues.values())
        more = ", …" if len(failing) > _NAMESPACES_SHOWN else ""
        yield warning(
            f"{failed:,} failed, in: {', '.join(failing[:_NAMESPACES_SHOWN])}{more}.",
            "See `precontext jobs list --status failed`, and then `precontext jobs retry`.",
        )
