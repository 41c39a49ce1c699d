"""The vectors of pins and memories while a namespace changes its embedder.

A note holds the next embedder's vector beside its own, so that the switch rewrites no note.
"""

from collections.abc import Mapping, Sequence

from pgvector import HalfVector

from precontext.inference.protocols import Vectors
from precontext.storage.database import Connection, rows

_SETTLED_AT_ONCE = 1_000


def current(note: str) -> str:
    """The SQL for the vector that the namespace's active embedder gives the row called `note`."""
    return f"""(
        CASE WHEN {note}.next_embedder IS NOT NULL AND {note}.next_embedder = (
            SELECT embedder FROM precontext.generations
            WHERE namespace = {note}.namespace AND is_active
        ) THEN {note}.next_embedding ELSE {note}.embedding END
    )"""


def texts_to_embed(
    connection: Connection, embedder: str, message_keys: Sequence[int], keys: Sequence[int]
) -> dict[int, str]:
    """By key: the notes of these messages and with these keys that lack the embedder's vector."""
    query = """
        SELECT key, text FROM precontext.standing_notes
        WHERE (message_key = ANY(%s::bigint[]) OR key = ANY(%s::bigint[]))
            AND embedding IS NOT NULL AND next_embedder IS DISTINCT FROM %s
    """
    return dict(rows(connection, query, (list(message_keys), list(keys), embedder)))


def store_next(
    connection: Connection, embedder: str, texts: Mapping[int, str], by_key: Mapping[int, Vectors]
) -> None:
    """Passes over a note that has changed or gone since its text was read."""
    connection.cursor().executemany(
        f"""
        UPDATE precontext.standing_notes note
        SET embedding = {current("note")}, next_embedder = %s, next_embedding = %b
        WHERE key = %s::bigint AND text = %s AND embedding IS NOT NULL
        """,
        [(embedder, HalfVector(by_key[key]), key, texts[key]) for key in sorted(texts)],
    )


def settle(connection: Connection, namespace: str, besides_embedder: str | None) -> bool:
    """Leave some notes with just the vector that counts. False once there were none."""
    query = f"""
        UPDATE precontext.standing_notes note
        SET embedding = {current("note")}, next_embedder = NULL, next_embedding = NULL
        WHERE next_embedder <> %(besides)s AND key = ANY(ARRAY(
            SELECT key FROM precontext.standing_notes
            WHERE namespace = %(namespace)s AND next_embedder <> %(besides)s
            LIMIT {_SETTLED_AT_ONCE}
        ))
    """
    parameters = {"namespace": namespace, "besides": besides_embedder or ""}
    return bool(connection.execute(query, parameters).rowcount)
