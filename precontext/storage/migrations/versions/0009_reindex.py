"""Generations that are being built."""

from alembic import op

revision = "0009"
down_revision = "0008"

_REINDEX = """
-- A generation that is neither active nor being built is on its way out.
ALTER TABLE precontext.generations
    ADD COLUMN is_building boolean NOT NULL DEFAULT false,
    ADD COLUMN job_id bigint,  -- The job that builds it.
    ADD COLUMN source_count bigint;  -- NULL until that job has listed the sources.
CREATE UNIQUE INDEX generations_building ON precontext.generations (namespace) WHERE is_building;
CREATE INDEX generations_of_namespace ON precontext.generations (namespace);

-- What a generation has yet to index. A source may be listed twice, or be gone by its turn.
CREATE TABLE precontext.reindex_backlog (
    generation_id bigint NOT NULL REFERENCES precontext.generations ON DELETE CASCADE,
    id bigint GENERATED ALWAYS AS IDENTITY,
    namespace text NOT NULL,
    kind text NOT NULL,
    key bigint NOT NULL,
    size integer NOT NULL,
    PRIMARY KEY (generation_id, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000);

ALTER TABLE precontext.staged_vectors
    ADD COLUMN generation_id bigint REFERENCES precontext.generations ON DELETE CASCADE;
UPDATE precontext.staged_vectors staged
SET generation_id = (SELECT id FROM precontext.generations WHERE namespace = staged.namespace);
ALTER TABLE precontext.staged_vectors
    DROP CONSTRAINT staged_vectors_pkey,
    ADD PRIMARY KEY (version_id, generation_id, digest);
CREATE INDEX staged_vectors_waiting ON precontext.staged_vectors (generation_id, version_id, part)
    WHERE embedding IS NULL;

-- The second vector counts in place of the first while its embedder is the namespace's.
ALTER TABLE precontext.standing_notes
    ADD COLUMN next_embedder text,
    ADD COLUMN next_embedding halfvec;
CREATE INDEX standing_notes_with_two_vectors ON precontext.standing_notes (namespace, next_embedder)
    WHERE next_embedder IS NOT NULL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_REINDEX)
