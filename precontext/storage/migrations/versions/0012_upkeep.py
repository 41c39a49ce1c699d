"""Has the index's tables vacuumed early, since merges and edits leave dead rows in reads' way."""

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


def upgrade() -> None:
    for table, share in _SHARE_DEAD.items():
        op.execute(
            f"ALTER TABLE precontext.{table} SET (autovacuum_vacuum_scale_factor = {share}, "
            f"toast.autovacuum_vacuum_scale_factor = {share})"
        )
