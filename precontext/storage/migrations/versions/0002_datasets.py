"""Datasets, the writes that wait for a worker, and their files."""

from uuid import uuid4

from alembic import op

revision = "0002"
down_revision = "0001"

_DATASETS = """
-- Readers see schema, state and views, which a worker replaces together.
CREATE TABLE precontext.datasets (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    id text COLLATE "C" NOT NULL,
    fingerprint bytea,  -- Of the newest add_dataset, as are the next two.
    load_input bigint,
    load_job bigint,
    append_job bigint,
    is_external boolean NOT NULL DEFAULT false,
    revision bigint NOT NULL DEFAULT 0,
    summary text,  -- For listings.
    layout text,  -- For queries. It has the URL of a table in the user's database.
    views text,  -- For prompts.
    state bytea,  -- For appends.
    UNIQUE (namespace, id)
);
ALTER TABLE precontext.datasets ALTER state SET STORAGE EXTERNAL, ALTER views SET STORAGE EXTERNAL;

-- A write that no worker has applied yet. One with a source replaces all before it.
CREATE TABLE precontext.dataset_inputs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    dataset_key bigint NOT NULL REFERENCES precontext.datasets ON DELETE CASCADE,
    source text,
    file uuid NOT NULL,
    size bigint NOT NULL
);
CREATE INDEX dataset_inputs_in_order ON precontext.dataset_inputs (dataset_key, id);

CREATE TABLE precontext.dataset_batches (
    namespace text NOT NULL,
    dataset_key bigint NOT NULL REFERENCES precontext.datasets ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    input_id bigint NOT NULL,
    fingerprint bytea NOT NULL,
    PRIMARY KEY (dataset_key, id, input_id)
);

-- Inputs, compressed, and Parquet parts. A file's name is random, and its bytes never change.
CREATE TABLE precontext.dataset_files (
    file uuid NOT NULL,
    piece integer NOT NULL,
    namespace text NOT NULL,
    dataset_key bigint NOT NULL REFERENCES precontext.datasets ON DELETE CASCADE,
    data bytea NOT NULL,
    PRIMARY KEY (file, piece)
);
CREATE INDEX dataset_files_of_dataset ON precontext.dataset_files (dataset_key);
ALTER TABLE precontext.dataset_files ALTER data SET STORAGE EXTERNAL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_DATASETS)
    # Names this database's folder in local caches.
    op.get_bind().exec_driver_sql(
        f"CREATE FUNCTION precontext.dataset_cache_name() RETURNS text RETURN '{uuid4()}'"
    )
