"""The SQL that psql runs before and after a backup's own script, all in one transaction."""

from uuid import uuid4

from precontext.storage.database import Connection, scalar

_USERS_TABLES = (
    *("documents", "conversations", "standing_notes", "datasets"),
    *("message_tombstones", "usage", "keys"),
)
_HOLDS_DATA = " OR ".join(f"EXISTS (SELECT FROM precontext.{table})" for table in _USERS_TABLES)

# Workers may be running. Waiting for one lock while holding another could deadlock with them, so
# this takes all or none. The schema stays, since the role may have no right to create it.
CLEAR_IF_EMPTY = f"""
BEGIN ISOLATION LEVEL READ COMMITTED;
SELECT pg_advisory_xact_lock(hashtext('precontext migrate'));
DO $$
DECLARE
    tables text := (
        SELECT string_agg(format('precontext.%I', tablename), ', ')
        FROM pg_tables WHERE schemaname = 'precontext'
    );
    functions text := (
        SELECT string_agg(oid::regprocedure::text, ', ')
        FROM pg_proc WHERE pronamespace = 'precontext'::regnamespace AND NOT EXISTS (
            SELECT FROM pg_depend WHERE objid = pg_proc.oid AND deptype = 'e'
        )
    );
BEGIN
    FOR tries_left IN REVERSE 600..0 LOOP
        BEGIN
            EXECUTE 'LOCK ' || tables || ' NOWAIT';
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF tries_left = 0 THEN RAISE; END IF;
            PERFORM pg_sleep(0.05);
        END;
    END LOOP;
    IF {_HOLDS_DATA} THEN RAISE 'the database holds data'; END IF;
    EXECUTE 'DROP TABLE ' || tables;
    EXECUTE 'DROP FUNCTION ' || functions;
END $$;
"""


def finish() -> str:
    """Two databases that shared a folder in local caches would sweep each other's files away."""
    return f"""
        CREATE OR REPLACE FUNCTION precontext.dataset_cache_name() RETURNS text RETURN '{uuid4()}';
        COMMIT;
    """


def holds_data(connection: Connection) -> bool:
    return bool(scalar(connection, f"SELECT {_HOLDS_DATA}"))
