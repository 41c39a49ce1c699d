"""The HTTP service's keys, and its list of a namespace's jobs."""

from alembic import op

revision = "0007"
down_revision = "0006"

_KEYS = """
CREATE TABLE precontext.keys (
    digest bytea PRIMARY KEY,  -- SHA-256 of the key, which itself is stored nowhere.
    id text NOT NULL UNIQUE,
    namespace text NOT NULL,
    name text,
    read_only boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

CREATE INDEX jobs_done ON precontext.jobs (namespace, id)
    WHERE status = 'done' AND parent_id IS NULL;
"""


def upgrade() -> None:
    op.execute(_KEYS)
