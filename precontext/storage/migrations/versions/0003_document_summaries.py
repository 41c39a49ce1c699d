"""Documents' summaries, and the partial summaries that they are made from."""

from alembic import op

revision = "0003"
down_revision = "0002"

_TABLES = """
CREATE TABLE precontext.partial_summaries (
    version_id bigint NOT NULL REFERENCES precontext.document_versions ON DELETE CASCADE,
    digest text COLLATE "C" NOT NULL,  -- Of the summariser's name and the text below.
    namespace text NOT NULL,
    content json NOT NULL,
    PRIMARY KEY (version_id, digest)
);

CREATE TABLE precontext.document_summaries (
    version_id bigint PRIMARY KEY REFERENCES precontext.document_versions ON DELETE CASCADE,
    digest text COLLATE "C" NOT NULL,
    namespace text NOT NULL,
    content json NOT NULL  -- Each size's text and tokens, smallest first.
);

INSERT INTO precontext.jobs (namespace, kind, subject, arguments, priority, size)
SELECT namespace, 'summarise_document', id, jsonb_build_object('version', live_version), 4, 12000
FROM precontext.documents WHERE live_version IS NOT NULL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
