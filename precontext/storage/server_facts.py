"""What `precontext doctor` asks PostgreSQL about itself. None of it needs special rights."""

from dataclasses import dataclass

from precontext.storage.database import Connection, column, rows, scalar


@dataclass(frozen=True, slots=True)
class ServerFacts:
    major_version: int
    is_replica: bool
    pgvector: str | None
    switched_off: list[str]
    """Of the settings that keep writes safe and tables small."""


def of_server(connection: Connection) -> ServerFacts:
    query = """
        SELECT current_setting('server_version_num')::integer / 10000, pg_is_in_recovery(),
            (SELECT extversion FROM pg_extension WHERE extname = 'vector'),
            ARRAY(
                SELECT name FROM pg_settings WHERE setting = 'off' AND name IN
                    ('fsync', 'synchronous_commit', 'autovacuum', 'track_counts')
            )
    """
    return ServerFacts(*rows(connection, query)[0])


def tables_of_other_roles(connection: Connection) -> list[str]:
    """Workers create, drop and vacuum tables, which takes their owner's rights."""
    query = """
        SELECT DISTINCT tableowner::text FROM pg_tables
        WHERE schemaname = 'precontext' AND NOT pg_has_role(tableowner, 'USAGE')
    """
    return column(connection, query)


def may_create_tables(connection: Connection) -> bool:
    return bool(scalar(connection, "SELECT has_schema_privilege('precontext', 'CREATE')"))


def setting(connection: Connection, name: str) -> str:
    return str(scalar(connection, "SELECT current_setting(%s)", (name,)))


def embedders_in_use(connection: Connection) -> list[str]:
    return column(
        connection, "SELECT DISTINCT embedder FROM precontext.generations WHERE is_active"
    )
