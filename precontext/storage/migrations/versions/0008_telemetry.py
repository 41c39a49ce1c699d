"""Each job's place in a trace, and the totals behind the metrics."""

from alembic import op

revision = "0008"
down_revision = "0007"

_TELEMETRY = """
ALTER TABLE precontext.jobs ADD COLUMN traceparent text;

-- Numbers only. A row names no user or conversation, so no delete has to reach it.
CREATE TABLE precontext.counters (
    namespace text NOT NULL,
    series text COLLATE "C" NOT NULL,
    value numeric NOT NULL,  -- Exact: a float's rounding could pass for a counter's reset.
    PRIMARY KEY (namespace, series)
) WITH (fillfactor = 70);

CREATE TABLE precontext.counter_additions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    amounts jsonb NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
"""


def upgrade() -> None:
    op.execute(_TELEMETRY)
