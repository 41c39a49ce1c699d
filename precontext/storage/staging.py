"""A long document's chunks while child jobs embed them, so that no work is done twice."""

from collections.abc import Mapping, Sequence

from pgvector import HalfVector

from precontext.inference.protocols import Vectors
from precontext.storage import vectors
from precontext.storage.database import Connection, rows


def stage(
    connection: Connection, namespace: str, version_id: int, parts: Sequence[Mapping[bytes, str]]
) -> None:
    """Each part maps digests to the texts that one job will embed."""
    chunks = [(part, *chunk) for part, texts in enumerate(parts) for chunk in texts.items()]
    connection.execute(
        """
        INSERT INTO precontext.staged_vectors (namespace, version_id, part, digest, text)
        SELECT %s, %s::bigint, * FROM unnest(%b::integer[], %b::bytea[], %b::text[])
        """,
        (namespace, version_id, *map(list, zip(*chunks, strict=True))),
    )


def texts_of_part(connection: Connection, version_id: int, part: int) -> dict[bytes, str]:
    query = """
        SELECT digest, text FROM precontext.staged_vectors
        WHERE version_id = %s::bigint AND part = %s::integer
    """
    return dict(rows(connection, query, (version_id, part)))


def store(connection: Connection, version_id: int, by_digest: Mapping[bytes, Vectors]) -> None:
    connection.cursor().executemany(
        """
        UPDATE precontext.staged_vectors SET embedding = %b, text = ''
        WHERE version_id = %s::bigint AND digest = %s
        """,
        [(HalfVector(vector), version_id, digest) for digest, vector in by_digest.items()],
    )


def embedded(connection: Connection, version_ids: Sequence[int]) -> dict[bytes, Vectors]:
    query = """
        SELECT digest, embedding FROM precontext.staged_vectors
        WHERE version_id = ANY(%s::bigint[]) AND embedding IS NOT NULL
    """
    found = rows(connection, query, (list(version_ids),))
    return {digest: vectors.to_numpy(vector) for digest, vector in found}


def clear(connection: Connection, version_ids: Sequence[int]) -> None:
    query = "DELETE FROM precontext.staged_vectors WHERE version_id = ANY(%s::bigint[])"
    connection.execute(query, (list(version_ids),))
