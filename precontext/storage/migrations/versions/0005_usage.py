"""Recorded usage, and the margins learnt from it."""

from alembic import op

revision = "0005"
down_revision = "0004"

_USAGE = """
-- Numbers only. A row names no user or conversation, so no delete has to reach it.
CREATE TABLE precontext.usage (
    namespace text NOT NULL,
    id text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL,
    model text NOT NULL,
    outcome text NOT NULL,
    input_tokens integer,
    output_tokens integer,
    cached_tokens integer NOT NULL,
    cache_write_tokens integer NOT NULL,
    cost_usd double precision,
    time_to_first_token_seconds double precision,
    latency_seconds double precision,
    counted_tokens integer,
    tokens_by_slot jsonb NOT NULL,
    uncompressed_tokens integer,
    assembly_seconds double precision,
    is_estimate boolean NOT NULL,
    PRIMARY KEY (namespace, id)
);
CREATE INDEX usage_by_time ON precontext.usage (namespace, created_at);
CREATE INDEX usage_of_estimates ON precontext.usage (namespace, model, created_at)
    WHERE is_estimate;

CREATE TABLE precontext.margins (
    namespace text NOT NULL,
    model text NOT NULL,
    factor double precision NOT NULL,
    version integer NOT NULL,
    PRIMARY KEY (namespace, model)
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_USAGE)
