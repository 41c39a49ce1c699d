"""Which bus events have been applied."""

from precontext.storage.database import Connection, column


def mark_seen(connection: Connection, namespace: str, digests: list[bytes]) -> set[bytes]:
    """Returns those that are new. Call it in the transaction that applies them."""
    query = """
        INSERT INTO precontext.seen_events (namespace, digest) SELECT %s, unnest(%b::bytea[])
        ON CONFLICT DO NOTHING RETURNING digest
    """
    return set(column(connection, query, (namespace, digests)))
