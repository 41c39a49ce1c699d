"""A long document's chunks while child jobs embed them, so that no work is done twice.

Each generation has its own.
"""

from collections.abc import Mapping, Sequence

from pgvector import HalfVector

from precontext.inference.protocols import Vectors
from precontext.storage import vectors
from precontext.storage.database import Connection, rows


def stage(
    connection: Connection,
    namespace: str,
    generation_id: int,
    version_id: int,
    parts: Sequence[Mapping[bytes, str]],
) -> None:
    """Each part maps digests to the texts that one job will embed."""
    chunks = [(part, *chunk) for part, texts in enumerate(parts) for chunk in texts.items()]
    connection.execute(
        """
        INSERT INTO precontext.staged_vectors
            (namespace, generation_id, version_id, part, digest, text)
        SELECT %s, %s::bigint, %s::bigint, * FROM unnest(%b::integer[], %b::bytea[], %b::text[])
        ON CONFLICT DO NOTHING
        """,
        (namespace, generation_id, version_id, *map(list, zip(*chunks, strict=True))),
    )


def waiting_parts(connection: Connection, generation_id: int, limit: int) -> list[tuple[int, int]]:
    """The version and number of each part that has yet to be embedded."""
    query = """
        SELECT DISTINCT version_id, part FROM precontext.staged_vectors
        WHERE generation_id = %s::bigint AND embedding IS NULL ORDER BY 1, 2 LIMIT %s::integer
    """
    return rows(connection, query, (generation_id, limit))


def texts_of_part(
    connection: Connection, generation_id: int, version_id: int, part: int
) -> dict[bytes, str]:
    query = """
        SELECT digest, text FROM precontext.staged_vectors
        WHERE generation_id = %s::bigint AND version_id = %s::bigint AND part = %s::integer
            AND embedding IS NULL
    """
    return dict(rows(connection, query, (generation_id, version_id, part)))


def store(
    connection: Connection, generation_id: int, version_id: int, by_digest: Mapping[bytes, Vectors]
) -> None:
    connection.cursor().executemany(
        """
        UPDATE precontext.staged_vectors SET embedding = %b, text = ''
        WHERE generation_id = %s::bigint AND version_id = %s::bigint AND digest = %s
        """,
        [
            (HalfVector(vector), generation_id, version_id, digest)
            for digest, vector in by_digest.items()
        ],
    )


def embedded(
    connection: Connection, generation_id: int, version_ids: Sequence[int]
) -> dict[bytes, Vectors]:
    query = """
        SELECT digest, embedding FROM precontext.staged_vectors
        WHERE version_id = ANY(%s::bigint[]) AND generation_id = %s::bigint
            AND embedding IS NOT NULL
    """
    found = rows(connection, query, (list(version_ids), generation_id))
    return {digest: vectors.to_numpy(vector) for digest, vector in found}


def clear(connection: Connection, version_ids: Sequence[int]) -> None:
    query = "DELETE FROM precontext.staged_vectors WHERE version_id = ANY(%s::bigint[])"
    connection.execute(query, (list(version_ids),))
