"""What retention, erasure and back-pressure look up."""

from alembic import op

revision = "0011"
down_revision = "0010"

_RETENTION = """
-- A caller may date usage in the past, and its id must still be known for the whole period.
ALTER TABLE precontext.usage ADD COLUMN recorded_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX usage_by_age ON precontext.usage (recorded_at);
CREATE INDEX seen_events_by_age ON precontext.seen_events (seen_at);
CREATE INDEX jobs_by_age ON precontext.jobs (status, finished_at)
    WHERE status IN ('done', 'failed');

CREATE INDEX jobs_erasing ON precontext.jobs (namespace, subject)
    WHERE kind = 'erase_copies' AND status <> 'done';
CREATE INDEX jobs_parked ON precontext.jobs (namespace, id)
    WHERE kind = 'erase_copies' AND status = 'waiting';

-- While a row is here, the namespace's writes of that class are refused.
CREATE TABLE precontext.full_backlogs (
    namespace text NOT NULL,
    is_chat boolean NOT NULL,
    most_jobs bigint NOT NULL,
    counted_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (namespace, is_chat)
);
"""

# ANALYZE copies sampled values to pg_statistic, where they would outlive their rows.
_WITHOUT_STATISTICS = {
    "blobs": "data",
    "compressed_passages": "text",
    "conversations": "id user_id",
    "dataset_batches": "id",
    "dataset_files": "data",
    "dataset_inputs": "source",
    "datasets": "id summary layout views state",
    "dead_passages": "terms",
    "document_versions": "document_id title filename metadata dates text",
    "documents": "id",
    "jobs": "subject error",
    "messages": "id speaker",
    "passages": "heading text terms",
    "postings": "term",
    "scopes": "owner",
    "staged_vectors": "text",
    "standing_notes": "user_id id text",
}


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_RETENTION)
    for table, columns in _WITHOUT_STATISTICS.items():
        changes = ", ".join(f"ALTER {column} SET STATISTICS 0" for column in columns.split())
        op.execute(f"ALTER TABLE precontext.{table} {changes}")
