"""Keeps reads quick in large, shared tables: early vacuums, and metadata indexed by namespace."""

from alembic import op

revision = "0012"
down_revision = "0011"

# PostgreSQL's default waits until a fifth of a table is dead, which all owners share.
_SHARE_DEAD = {
    "postings": 0.02,
    "passages": 0.05,
    "vectors": 0.05,
    "messages": 0.05,
    "segments": 0.02,
    "dead_passages": 0.02,
    "scopes": 0.02,
}


_METADATA = """
DROP INDEX precontext.document_versions_metadata;
CREATE INDEX document_versions_metadata ON precontext.document_versions
    USING gin (jsonb_set('{}', ARRAY[namespace], metadata) jsonb_path_ops) WITH (fastupdate = off);
-- Statistics would keep samples of deleted documents' metadata.
ALTER INDEX precontext.document_versions_metadata ALTER 1 SET STATISTICS 0;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_METADATA)
    for table, share in _SHARE_DEAD.items():
        op.execute(
            f"ALTER TABLE precontext.{table} SET (autovacuum_vacuum_scale_factor = {share}, "
            f"toast.autovacuum_vacuum_scale_factor = {share})"
        )
