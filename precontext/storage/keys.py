"""The HTTP service's keys. A key is 256 random bits, so a plain hash of it is safe to store."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime

from precontext.schemas.errors import NotFound
from precontext.storage.database import Connection, rows

_COLUMNS = "id, namespace, name, read_only, created_at, revoked_at"


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    """The key's first characters. They tell keys apart, and open nothing."""
    namespace: str
    name: str | None
    read_only: bool
    created_at: datetime
    revoked_at: datetime | None


def create(
    connection: Connection, namespace: str, *, read_only: bool = False, name: str | None = None
) -> str:
    """The new key, which can't be read again."""
    id = f"pc_{secrets.token_hex(6)}"
    secret = f"{id}_{secrets.token_hex(32)}"
    connection.execute(
        """
        INSERT INTO precontext.keys (digest, id, namespace, name, read_only)
        VALUES (%s, %s, %s, %s, %s)
        """,
        (_digest(secret), id, namespace, name, read_only),
    )
    return secret


def find(connection: Connection, secret: str) -> Key | None:
    """None if the key is unknown or revoked."""
    query = f"SELECT {_COLUMNS} FROM precontext.keys WHERE digest = %s AND revoked_at IS NULL"
    found = rows(connection, query, (_digest(secret),))
    return Key(*found[0]) if found else None


def list_all(connection: Connection, namespace: str | None = None) -> list[Key]:
    query = f"""
        SELECT {_COLUMNS} FROM precontext.keys
        WHERE namespace = coalesce(%s, namespace) ORDER BY namespace, created_at
    """
    return [Key(*row) for row in rows(connection, query, (namespace,))]


def revoke(connection: Connection, id_or_secret: str) -> Key:
    query = f"""
        UPDATE precontext.keys SET revoked_at = coalesce(revoked_at, now())
        WHERE id = %s OR digest = %s RETURNING {_COLUMNS}
    """
    if not (found := rows(connection, query, (id_or_secret, _digest(id_or_secret)))):
        raise NotFound("There is no such key. `precontext keys list` shows their ids.")
    return Key(*found[0])


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
