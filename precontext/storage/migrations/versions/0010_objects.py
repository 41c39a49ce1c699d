"""Blobs in an object store."""

from alembic import op

revision = "0010"
down_revision = "0009"

# A row gets its object's name before the upload starts, and loses its data once that has ended.
# So there is never an object that no row or job names.
_OBJECTS = """
ALTER TABLE precontext.{table} ADD COLUMN object uuid, ALTER data DROP NOT NULL,
    ADD CHECK (data IS NOT NULL OR object IS NOT NULL);
CREATE UNIQUE INDEX {table}_by_object ON precontext.{table} (object) WHERE object IS NOT NULL;
CREATE CONSTRAINT TRIGGER erase_object AFTER DELETE ON precontext.{table} INITIALLY DEFERRED
    FOR EACH ROW WHEN (old.object IS NOT NULL) EXECUTE FUNCTION precontext.erase_object();
"""

# A trigger, because most of these rows go by cascade. It runs at the commit, by when a worker has
# said which write the job follows from.
_ERASE_OBJECT = """
CREATE FUNCTION precontext.erase_object() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO precontext.jobs (namespace, kind, subject, priority, size, origin_id)
    VALUES (old.namespace, 'erase_object', old.object, 1, 1000,
            nullif(current_setting('precontext.origin_id', true), '')::bigint);
    RETURN NULL;
END $$;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_ERASE_OBJECT)
    for table in ("blobs", "dataset_files"):
        op.get_bind().exec_driver_sql(_OBJECTS.format(table=table))
