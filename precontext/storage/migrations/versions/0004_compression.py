"""The compressed forms of documents' passages."""

from alembic import op

revision = "0004"
down_revision = "0003"

_TABLE = """
CREATE TABLE precontext.compressed_passages (
    version_id bigint NOT NULL REFERENCES precontext.document_versions ON DELETE CASCADE,
    start_char integer NOT NULL,
    end_char integer NOT NULL,
    tokens integer,  -- NULL from when a new version inherits the row until a worker has counted.
    counted_with text,
    namespace text NOT NULL,
    recipe text NOT NULL,  -- The model, the threshold and the version of the rules.
    source_digest bytea NOT NULL,  -- Of the passage's text and units.
    text text,  -- NULL if compression saves too little.
    PRIMARY KEY (version_id, start_char, end_char)
) WITH (toast_tuple_target = 8160);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLE)
