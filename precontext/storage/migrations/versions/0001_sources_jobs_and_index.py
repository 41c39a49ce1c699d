"""Documents, messages, the job ledger and the search index."""

from alembic import op

revision = "0001"
down_revision = None

_JOBS = """
CREATE TABLE precontext.jobs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,  -- The id of what the job works on. A job never holds users' text.
    arguments jsonb NOT NULL DEFAULT '{}',
    priority smallint NOT NULL,
    size integer NOT NULL,
    is_upkeep boolean NOT NULL DEFAULT false,
    status text NOT NULL DEFAULT 'queued'
        CHECK (status IN ('queued', 'running', 'waiting', 'done', 'failed')),
    attempt integer NOT NULL DEFAULT 0,  -- Only ever grows: it fences commits.
    failures integer NOT NULL DEFAULT 0,
    run_at timestamptz NOT NULL DEFAULT now(),
    lease_until timestamptz,
    error text,
    client uuid,
    origin_id bigint,  -- The write that this job follows from.
    parent_id bigint,
    unfinished_children integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
CREATE INDEX jobs_queued ON precontext.jobs ((priority > 0), namespace, priority, id)
    WHERE status = 'queued';
CREATE INDEX jobs_running ON precontext.jobs (id) WHERE status = 'running';
CREATE INDEX jobs_unfinished ON precontext.jobs (namespace, coalesce(origin_id, id))
    WHERE status IN ('queued', 'running', 'waiting');
CREATE INDEX jobs_failed ON precontext.jobs (namespace, id) WHERE status = 'failed';
CREATE INDEX jobs_children ON precontext.jobs (parent_id) WHERE parent_id IS NOT NULL;
CREATE UNIQUE INDEX jobs_upkeep_once ON precontext.jobs (namespace, kind, subject)
    WHERE is_upkeep AND attempt = 0 AND status = 'queued';
"""

_DOCUMENTS = """
-- A version has the id of the job that indexes it. Readers see live_version until the job of
-- latest_version switches them over.
CREATE TABLE precontext.documents (
    namespace text NOT NULL,
    id text COLLATE "C" NOT NULL,
    fingerprint bytea,
    latest_version bigint,
    live_version bigint,
    PRIMARY KEY (namespace, id)
);

CREATE TABLE precontext.document_versions (
    id bigint PRIMARY KEY,
    namespace text NOT NULL,
    document_id text COLLATE "C" NOT NULL,
    format text NOT NULL,
    encoding text,
    title text,
    filename text,
    metadata jsonb NOT NULL,
    dates jsonb NOT NULL,  -- The metadata's dates, as seconds since 1970.
    outline json,  -- Sections and pages, once a worker has read the source.
    text text
);
CREATE INDEX document_versions_of_namespace ON precontext.document_versions (namespace);
CREATE INDEX document_versions_metadata ON precontext.document_versions USING gin (metadata)
    WITH (fastupdate = off);

CREATE TABLE precontext.blobs (
    version_id bigint PRIMARY KEY REFERENCES precontext.document_versions ON DELETE CASCADE,
    namespace text NOT NULL,
    data bytea NOT NULL
);
ALTER TABLE precontext.blobs ALTER data SET STORAGE EXTERNAL;
"""

_MESSAGES = """
CREATE TABLE precontext.conversations (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    id text COLLATE "C" NOT NULL,
    user_id text COLLATE "C",
    -- The checkpoint: messages up to here have left the window, and are in the summary.
    folded_at timestamptz NOT NULL DEFAULT '0001-01-02Z',
    folded_key bigint NOT NULL DEFAULT 0,
    folded_count integer NOT NULL DEFAULT 0,
    leaf_count integer NOT NULL DEFAULT 0,
    summary json,  -- NULL before the first checkpoint, and while it is being repaired.
    revision integer NOT NULL DEFAULT 0,  -- Grows with any change but an append.
    UNIQUE (namespace, id)
) WITH (fillfactor = 70);
CREATE INDEX conversations_of_user ON precontext.conversations (namespace, user_id, key)
    WHERE user_id IS NOT NULL;

-- Order is (created_at, key): event time, then arrival.
CREATE TABLE precontext.messages (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    conversation_key bigint NOT NULL REFERENCES precontext.conversations ON DELETE CASCADE,
    id text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL,
    utc_offset_seconds integer NOT NULL,
    role text NOT NULL,
    speaker text NOT NULL,
    pinned boolean NOT NULL,
    revision integer NOT NULL DEFAULT 1,
    is_indexed boolean NOT NULL DEFAULT false,
    tokens integer,
    counted_with text,
    fingerprint bytea NOT NULL,
    notes json,
    compacted json,  -- What prompts show of a large tool result.
    body json NOT NULL,
    UNIQUE (conversation_key, id)
);
CREATE INDEX messages_in_order ON precontext.messages (conversation_key, created_at, key);
CREATE INDEX messages_unindexed ON precontext.messages (conversation_key) WHERE NOT is_indexed;
CREATE INDEX messages_pinned ON precontext.messages (conversation_key, created_at, key)
    WHERE pinned;

-- A leaf covers the messages between two checkpoints, and a node eight of the level below.
CREATE TABLE precontext.summary_nodes (
    conversation_key bigint NOT NULL REFERENCES precontext.conversations ON DELETE CASCADE,
    level integer NOT NULL,
    position integer NOT NULL,
    namespace text NOT NULL,
    after_at timestamptz NOT NULL,
    after_key bigint NOT NULL,
    until_at timestamptz NOT NULL,
    until_key bigint NOT NULL,
    sizes integer[],  -- Of a leaf: its turns, their tokens, and its tool results' tokens.
    summary json,  -- NULL from a change within the range until a worker has rebuilt it.
    PRIMARY KEY (conversation_key, level, position)
);

-- A detected pin has no user_id; a memory has one. One from `remember` has no message.
CREATE TABLE precontext.standing_notes (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    user_id text COLLATE "C",
    id text COLLATE "C" NOT NULL,
    conversation_key bigint,
    message_key bigint REFERENCES precontext.messages ON DELETE CASCADE,
    created_at timestamptz NOT NULL,
    superseded_by bigint REFERENCES precontext.standing_notes ON DELETE SET NULL,
    kind text NOT NULL,
    worth real NOT NULL,
    text text NOT NULL,
    embedding halfvec
) WITH (toast_tuple_target = 8160);
CREATE UNIQUE INDEX memories_by_id ON precontext.standing_notes (namespace, user_id, id)
    WHERE user_id IS NOT NULL;
CREATE INDEX memories_by_worth ON precontext.standing_notes (namespace, user_id, worth DESC, key)
    WHERE user_id IS NOT NULL AND superseded_by IS NULL;
CREATE INDEX pins_in_order ON precontext.standing_notes (conversation_key, created_at, key)
    WHERE user_id IS NULL AND superseded_by IS NULL;
CREATE INDEX standing_notes_of_message ON precontext.standing_notes (message_key);
CREATE INDEX standing_notes_superseded ON precontext.standing_notes (superseded_by)
    WHERE superseded_by IS NOT NULL;

CREATE TABLE precontext.seen_events (
    namespace text NOT NULL,
    digest bytea NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (namespace, digest)
);

CREATE TABLE precontext.message_tombstones (
    namespace text NOT NULL,
    digest bytea NOT NULL,
    PRIMARY KEY (namespace, digest)
);
"""

_INDEX = """
CREATE TABLE precontext.generations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    embedder text NOT NULL,
    chunk_tokens integer NOT NULL,
    overlap_tokens integer NOT NULL,
    is_active boolean NOT NULL DEFAULT true
);
CREATE UNIQUE INDEX generations_active ON precontext.generations (namespace) WHERE is_active;

-- One owner's part of a generation, with its own postings, statistics and version.
CREATE TABLE precontext.scopes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    generation_id bigint NOT NULL REFERENCES precontext.generations,
    owner text COLLATE "C" NOT NULL,
    dimensions integer NOT NULL,
    version bigint NOT NULL DEFAULT 0,
    next_number integer NOT NULL DEFAULT 0,
    passage_count integer NOT NULL DEFAULT 0,
    term_count bigint NOT NULL DEFAULT 0,
    has_graph boolean NOT NULL DEFAULT false,
    vector_sum bytea,  -- Little-endian 32-bit floats.
    UNIQUE (generation_id, owner)
) WITH (fillfactor = 50, toast_tuple_target = 8160);

CREATE TABLE precontext.passages (
    scope_id bigint NOT NULL REFERENCES precontext.scopes ON DELETE CASCADE,
    number integer NOT NULL,
    namespace text NOT NULL,
    version_id bigint REFERENCES precontext.document_versions,
    message_key bigint REFERENCES precontext.messages,
    start_char integer NOT NULL,
    end_char integer NOT NULL,
    term_count integer NOT NULL,
    tokens integer NOT NULL,
    counted_with text NOT NULL,
    digest bytea NOT NULL,  -- Of what was embedded and indexed.
    page integer,
    heading text,
    text text NOT NULL,
    units bytea NOT NULL,  -- Sentences and blocks of code: 32-bit start and end, 8-bit is-code.
    terms text NOT NULL,  -- A line for the label, then one for each unit.
    PRIMARY KEY (scope_id, number),
    CHECK (num_nonnulls(version_id, message_key) = 1)
) WITH (toast_tuple_target = 8160);
CREATE INDEX passages_of_version ON precontext.passages (version_id) WHERE version_id IS NOT NULL;
CREATE INDEX passages_of_message ON precontext.passages (message_key)
    WHERE message_key IS NOT NULL;

-- Removed passages that posting lists still mention. Readers skip them.
CREATE TABLE precontext.dead_passages (
    scope_id bigint NOT NULL REFERENCES precontext.scopes ON DELETE CASCADE,
    number integer NOT NULL,
    namespace text NOT NULL,
    terms text NOT NULL,
    PRIMARY KEY (scope_id, number)
);

CREATE TABLE precontext.segments (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace text NOT NULL,
    scope_id bigint NOT NULL REFERENCES precontext.scopes ON DELETE CASCADE,
    first_number integer NOT NULL,
    last_number integer NOT NULL,
    passage_count integer NOT NULL
);
CREATE INDEX segments_of_scope ON precontext.segments (scope_id, first_number);

CREATE TABLE precontext.postings (
    scope_id bigint NOT NULL,
    segment_id bigint NOT NULL,
    namespace text NOT NULL,
    term text COLLATE "C" NOT NULL,
    block bytea NOT NULL,
    PRIMARY KEY (scope_id, term, segment_id)
) WITH (toast_tuple_target = 8160);
ALTER TABLE precontext.postings ALTER block SET STORAGE EXTERNAL;
CREATE INDEX postings_of_segment ON precontext.postings (segment_id);

-- Small scopes are scanned here. A large one moves to vectors_<scope id>, with an HNSW graph.
CREATE TABLE precontext.vectors (
    scope_id bigint NOT NULL,
    number integer NOT NULL,
    namespace text NOT NULL,
    embedding halfvec NOT NULL,
    PRIMARY KEY (scope_id, number)
) WITH (toast_tuple_target = 8160);

-- A long document's chunks, while child jobs embed them.
CREATE TABLE precontext.staged_vectors (
    version_id bigint NOT NULL REFERENCES precontext.document_versions ON DELETE CASCADE,
    digest bytea NOT NULL,
    namespace text NOT NULL,
    part integer NOT NULL,
    text text NOT NULL,
    embedding halfvec,
    PRIMARY KEY (version_id, digest)
);
"""


def upgrade() -> None:
    for statements in (_JOBS, _DOCUMENTS, _MESSAGES, _INDEX):
        op.get_bind().exec_driver_sql(statements)
