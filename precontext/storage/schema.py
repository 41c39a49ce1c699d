"""Creates and upgrades the tables, which all live in the PostgreSQL schema `precontext`."""

import psycopg
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import ProgrammingError

from precontext.schemas.errors import Unavailable
from precontext.storage.database import MIGRATIONS, Connection, connect, scalar

_OLDEST_PGVECTOR = (0, 8)  # The first with iterative scans, which filters need.


def migrate(database_url: str) -> None:
    """Harmless to repeat, and to run from several hosts at once."""
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with connect(database_url) as connection:
        engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: connection,
            poolclass=NullPool,
            isolation_level="READ COMMITTED",
        )
        with engine.begin() as transaction:
            connection.execute("SELECT pg_advisory_xact_lock(hashtext('precontext migrate'))")
            _prepare(connection)
            config.attributes["connection"] = transaction
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise Unavailable(
                    f"A newer release has migrated the database ({error}). Upgrade precontext."
                ) from None
            except ProgrammingError as error:
                if not isinstance(error.orig, psycopg.errors.InsufficientPrivilege):
                    raise
                raise Unavailable(
                    f"PostgreSQL refuses the migration ({error.orig.diag.message_primary}). "
                    "Run it as the role that owns the schema `precontext`."
                ) from None


def is_pgvector_too_old(version: str) -> bool:
    return tuple(map(int, version.split(".")[:2])) < _OLDEST_PGVECTOR


def _prepare(connection: Connection) -> None:
    if (encoding := scalar(connection, "SELECT current_setting('server_encoding')")) != "UTF8":
        raise Unavailable(f"The database is in {encoding}. Create one with ENCODING 'UTF8'.")
    try:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except psycopg.DatabaseError as error:
        raise Unavailable(
            f"pgvector can't be enabled ({error.diag.message_primary}). Install it on the server, "
            "and have an administrator run `CREATE EXTENSION vector` in this database."
        ) from None
    version = scalar(connection, "SELECT extversion FROM pg_extension WHERE extname = 'vector'")
    if is_pgvector_too_old(version):
        raise Unavailable(f"pgvector {version} is too old. Run `ALTER EXTENSION vector UPDATE`.")
    if scalar(connection, "SELECT to_regnamespace('precontext')") is None:
        try:
            connection.execute("CREATE SCHEMA precontext")
        except psycopg.errors.InsufficientPrivilege:
            raise Unavailable(
                "This role may not create schemas. Have an administrator run "
                f"`CREATE SCHEMA precontext AUTHORIZATION {connection.info.user}`."
            ) from None
