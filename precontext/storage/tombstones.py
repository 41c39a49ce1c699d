"""What remains of deleted messages, so that a redelivery brings nothing back.

Ids are kept as digests, since an id may itself say something.
"""

import json
from collections.abc import Iterable

from precontext.schemas.digests import digest_of
from precontext.storage.database import Connection, column

Name = tuple[str, str | None]
"""A conversation and a message's id; without an id, a conversation of a deleted user."""


def leave(connection: Connection, namespace: str, names: Iterable[Name]) -> None:
    leave_digests(connection, namespace, list(map(digest_of_name, names)))


def leave_digests(connection: Connection, namespace: str, digests: list[bytes]) -> int:
    """Returns how many were new."""
    query = """
        INSERT INTO precontext.message_tombstones (namespace, digest) SELECT %s, unnest(%b::bytea[])
        ON CONFLICT DO NOTHING
    """
    return connection.execute(query, (namespace, digests)).rowcount


def among(connection: Connection, namespace: str, names: Iterable[Name]) -> set[Name]:
    by_digest = {digest_of_name(name): name for name in names}
    return {by_digest[digest] for digest in among_digests(connection, namespace, list(by_digest))}


def among_digests(connection: Connection, namespace: str, digests: list[bytes]) -> list[bytes]:
    query = """
        SELECT digest FROM precontext.message_tombstones
        WHERE namespace = %s AND digest = ANY(%b::bytea[])
    """
    return column(connection, query, (namespace, digests))


def digest_of_name(name: Name) -> bytes:
    return digest_of(json.dumps(name))
