"""Failed jobs whose source is deleted or replaced. Their causes may quote it."""

from collections.abc import Sequence

from precontext.storage.database import Connection, int_array
from precontext.storage.generations import CANCELLED
from precontext.storage.jobs import CONVERSATION_KINDS, Kind

ERASED_CAUSE = "The cause is erased, since what the job worked on was changed or deleted."

_SUBJECT = "nullif(job.subject, '')"
_NO_VERSION = "NOT EXISTS (SELECT FROM precontext.document_versions WHERE id = ({})::bigint)"

HAS_NO_SOURCE = f"""CASE
    WHEN kind = '{Kind.INDEX_DOCUMENT}' THEN {_NO_VERSION.format("job.id")}
    WHEN kind IN ('{Kind.EMBED_PART}', '{Kind.SUMMARISE_DOCUMENT}', '{Kind.SUMMARISE_PARTS}')
        THEN {_NO_VERSION.format("job.arguments->'version'")}
    WHEN kind = '{Kind.COMPRESS}' THEN {_NO_VERSION.format(_SUBJECT)}
    WHEN kind = '{Kind.INDEX_MESSAGES}' THEN NOT EXISTS (
        SELECT FROM precontext.messages WHERE NOT is_indexed
            AND key = ANY(ARRAY(SELECT jsonb_array_elements(job.arguments->'keys')::bigint))
    )
    WHEN kind = '{Kind.ROLL_UP}' THEN NOT EXISTS (
        SELECT FROM precontext.conversations WHERE namespace = job.namespace AND id = job.subject
    )
    WHEN kind = '{Kind.INDEX_MEMORY}' THEN NOT EXISTS (
        SELECT FROM precontext.standing_notes
        WHERE key = {_SUBJECT}::bigint AND created_at <= job.created_at
    )
    WHEN kind IN ('{Kind.LOAD_DATASET}', '{Kind.APPEND_ROWS}') THEN NOT EXISTS (
        SELECT FROM precontext.datasets WHERE namespace = job.namespace AND id = job.subject
            AND (job.id >= coalesce(load_job, 0) OR job.id = append_job)
    )
    WHEN kind IN ('{Kind.REINDEX}', '{Kind.REINDEX_PART}') THEN NOT EXISTS (
        SELECT FROM precontext.generations WHERE id = {_SUBJECT}::bigint AND is_building
    )
    ELSE false
END"""
"""Of a row `job`: nothing that is stored now lacks anything because of it."""


def erase_causes(
    connection: Connection, namespace: str, conversation_keys: Sequence[int], before_id: int
) -> None:
    """Of failed jobs without a source, and of earlier ones in the conversations that changed.

    Also of a reindex, since nothing tells which of the namespace's texts its cause quotes.
    """
    connection.execute(
        f"""
        UPDATE precontext.jobs job SET error = %(erased)s
        WHERE status = 'failed' AND namespace = %(namespace)s
            AND error NOT IN (%(erased)s, %(cancelled)s) AND (
            id < %(before)s::bigint AND kind = ANY(%(kinds)s::text[]) AND subject = ANY(ARRAY(
                SELECT id FROM precontext.conversations WHERE key = ANY(%(keys)s::bigint[])
            )) OR kind IN ('{Kind.REINDEX}', '{Kind.REINDEX_PART}') OR {HAS_NO_SOURCE}
        )
        """,
        {
            "erased": ERASED_CAUSE,
            "cancelled": CANCELLED,
            "namespace": namespace,
            "before": before_id,
            "kinds": [kind.value for kind in CONVERSATION_KINDS],
            "keys": int_array(conversation_keys),
        },
    )


def dismiss_if_moot(connection: Connection, job_id: int, parent_id: int | None) -> None:
    """A job whose source went while it ran had nothing left to do, and so hasn't failed."""
    connection.execute(
        f"""
        UPDATE precontext.jobs job SET status = 'done', subject = '', error = NULL
        WHERE id = ANY(ARRAY[%s, %s]::bigint[]) AND status = 'failed' AND {HAS_NO_SOURCE}
            AND kind <> '{Kind.REINDEX}'  -- Whoever waits for a cancelled one must hear of it.
        """,
        (job_id, parent_id),
    )
