"""What a language model wrote, and what its calls cost."""

from alembic import op

revision = "0006"
down_revision = "0005"

_TABLES = """
-- A part of a summary that a model was asked for: of a range of messages, or of a document.
CREATE TABLE precontext.model_results (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    digest bytea NOT NULL,
    conversation_key bigint REFERENCES precontext.conversations ON DELETE CASCADE,
    first_at timestamptz,
    first_key bigint,
    last_at timestamptz,
    last_key bigint,
    version_id bigint REFERENCES precontext.document_versions ON DELETE CASCADE,
    outcome text NOT NULL CHECK (outcome IN ('written', 'repaired', 'replaced')),
    problems text[] NOT NULL,
    was_answered boolean NOT NULL,
    result json,  -- A document's results are stored with its summaries.
    UNIQUE (conversation_key, digest),
    UNIQUE (version_id, digest),
    CHECK (num_nonnulls(conversation_key, version_id) = 1)
);
CREATE INDEX model_results_in_order ON precontext.model_results (namespace, key);

CREATE TABLE precontext.model_usage (
    namespace text NOT NULL,
    model text NOT NULL,
    calls bigint NOT NULL,
    failed_calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    PRIMARY KEY (namespace, model)
);

-- A memory of this message was forgotten, so a model must not find it there again.
CREATE TABLE precontext.forgotten_sources (
    message_key bigint PRIMARY KEY REFERENCES precontext.messages ON DELETE CASCADE,
    namespace text NOT NULL
);

-- For the conditions in storage/lanes.py.
CREATE INDEX jobs_queued_for_a_model ON precontext.jobs ((priority > 0), namespace, priority, id)
    WHERE status = 'queued' AND kind IN ('roll_up', 'summarise_document', 'summarise_parts');
CREATE INDEX jobs_rolling_up ON precontext.jobs (namespace, subject, id)
    WHERE status IN ('queued', 'running') AND kind = 'roll_up';
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
