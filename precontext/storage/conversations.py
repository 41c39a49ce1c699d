"""Conversations and who owns them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from precontext.schemas.errors import InvalidInput
from precontext.storage import scopes
from precontext.storage.database import Connection, rows

_COLUMNS = "key, id, user_id, revision, folded_count, leaf_count, folded_at, folded_key"

Position = tuple[datetime, int]
"""A message's place in its conversation: its time, then its key."""


@dataclass(frozen=True, slots=True)
class Conversation:
    key: int
    id: str
    user: str | None
    revision: int
    folded_count: int
    leaf_count: int
    folded_at: datetime
    folded_key: int

    @property
    def checkpoint(self) -> Position:
        """Messages up to here have left the window."""
        return self.folded_at, self.folded_key

    @property
    def owner(self) -> str:
        return scopes.owner_of_messages(self.id, self.user)

    def check_user(self, user: str | None) -> None:
        if user is None or user == self.user:
            return
        belongs = "was started without a user" if self.user is None else "belongs to another user"
        raise InvalidInput(
            f"The conversation {self.id!r} {belongs}, so {user!r} can't use it. "
            "Pass the user that it was started with, or choose another conversation id."
        )


def find(
    connection: Connection, namespace: str, conversation: str, *, lock: bool = False
) -> Conversation | None:
    query = f"SELECT {_COLUMNS} FROM precontext.conversations WHERE namespace = %s AND id = %s"
    found = rows(connection, query + " FOR NO KEY UPDATE" * lock, (namespace, conversation))
    return Conversation(*found[0]) if found else None


def open_locked(
    connection: Connection, namespace: str, users: Mapping[str, str | None]
) -> dict[str, Conversation]:
    """Lock conversations by id. One that is new belongs to its user in `users`."""
    ids = sorted(users)  # One order of locking for all writers.
    found = rows(
        connection,
        f"""
        INSERT INTO precontext.conversations AS conversation (namespace, id, user_id)
        SELECT %s, * FROM unnest(%b::text[], %b::text[])
        ON CONFLICT (namespace, id) DO UPDATE SET user_id = conversation.user_id
        RETURNING {_COLUMNS}
        """,
        (namespace, ids, [users[each] for each in ids]),
    )
    return {row[1]: Conversation(*row) for row in found}


def lock(connection: Connection, keys: Sequence[int]) -> dict[int, Conversation]:
    """Those of the conversations that still exist."""
    query = f"""
        SELECT {_COLUMNS} FROM precontext.conversations WHERE key = ANY(%s::bigint[])
        ORDER BY id FOR NO KEY UPDATE
    """
    return {row[0]: Conversation(*row) for row in rows(connection, query, (list(keys),))}


def lock_of_user(connection: Connection, namespace: str, user: str) -> list[Conversation]:
    query = f"""
        SELECT {_COLUMNS} FROM precontext.conversations WHERE namespace = %s AND user_id = %s
        ORDER BY id FOR NO KEY UPDATE
    """
    return [Conversation(*row) for row in rows(connection, query, (namespace, user))]


def drop(connection: Connection, keys: Sequence[int], *, only_empty: bool = False) -> int:
    """Returns how many went."""
    is_empty = " AND NOT EXISTS (SELECT FROM precontext.messages WHERE conversation_key = old.key)"
    query = "DELETE FROM precontext.conversations old WHERE key = ANY(%s::bigint[])"
    return connection.execute(query + is_empty * only_empty, (list(keys),)).rowcount
