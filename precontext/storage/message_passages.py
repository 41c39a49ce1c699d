"""Reading the passages of messages, and finding those around them."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from precontext.storage.database import Connection, column, int_array, rows
from precontext.storage.messages import zoned
from precontext.storage.passages import packed_numbers
from precontext.storage.scopes import Scope

NEIGHBOURS_EACH_WAY = 2


class MessagePassage(NamedTuple):
    number: int
    text: str
    start_char: int
    end_char: int
    tokens: int
    counted_with: str
    conversation: str
    message_key: int
    message_id: str
    speaker: str
    created_at: datetime


def read(connection: Connection, scope_id: int, numbers: list[int]) -> dict[int, MessagePassage]:
    found = rows(
        connection,
        """
        SELECT passage.number, passage.text, passage.start_char, passage.end_char, passage.tokens,
               passage.counted_with, conversation.id, message.key, message.id, message.speaker,
               message.created_at, message.utc_offset_seconds
        FROM precontext.passages passage
        JOIN precontext.messages message ON message.key = passage.message_key
        JOIN precontext.conversations conversation ON conversation.key = message.conversation_key
        WHERE passage.scope_id = %s::bigint AND passage.number = ANY(%s::integer[])
        """,
        (scope_id, int_array(numbers)),
    )
    return {row[0]: MessagePassage._make(zoned(row)) for row in found}


def neighbours(
    connection: Connection, scope_id: int, numbers: list[int]
) -> list[tuple[int, int, int]]:
    """For each passage given: its number, a step such as -1 or 2, and the passage that far away.

    Steps count messages of the same conversation, within one sitting.
    """
    side = f"""(
        SELECT key, {{sign}}row_number() OVER (ORDER BY created_at {{order}}, key {{order}}) AS step
        FROM precontext.messages
        WHERE conversation_key = message.conversation_key
            AND (created_at, key) {{comparison}} (message.created_at, message.key)
            AND created_at BETWEEN message.created_at - interval '12 hours'
                AND message.created_at + interval '12 hours'
        ORDER BY created_at {{order}}, key {{order}} LIMIT {NEIGHBOURS_EACH_WAY}
    )"""
    return rows(
        connection,
        f"""
        SELECT seed.number, near.step, first.number
        FROM precontext.passages seed
        JOIN precontext.messages message ON message.key = seed.message_key, LATERAL (
            {side.format(sign="-", order="DESC", comparison="<")}
            UNION ALL {side.format(sign="", order="ASC", comparison=">")}
        ) near, LATERAL (
            SELECT number FROM precontext.passages
            WHERE message_key = near.key AND scope_id + 0 = seed.scope_id LIMIT 1
        ) first
        WHERE seed.scope_id = %s::bigint AND seed.number = ANY(%s::integer[])
        """,
        (scope_id, int_array(numbers)),
    )


def numbers_of(
    connection: Connection, scope: Scope, message_keys: Sequence[int]
) -> NDArray[np.int64]:
    source = "precontext.passages passage WHERE passage.message_key = ANY(%s::bigint[])"
    return packed_numbers(connection, scope, source, [int_array(message_keys)])


def numbers_in_conversation(
    connection: Connection, scope: Scope, conversation_key: int
) -> NDArray[np.int64]:
    source = """
        precontext.messages message
        JOIN precontext.passages passage ON passage.message_key = message.key
        WHERE message.conversation_key = %s::bigint
    """
    return packed_numbers(connection, scope, source, [conversation_key])


def numbers_in_period(
    connection: Connection,
    scope: Scope,
    user: str | None,
    conversation_key: int | None,
    period: tuple[datetime, datetime],
    limit: int,
) -> list[int]:
    """Of the user's conversations and the one given."""
    return column(
        connection,
        """
        SELECT passage.number FROM precontext.messages message
        JOIN precontext.passages passage ON passage.message_key = message.key
        WHERE message.conversation_key = ANY(%s::bigint || ARRAY(
                SELECT key FROM precontext.conversations WHERE namespace = %s AND user_id = %s
            ))
            AND message.created_at >= %s AND message.created_at < %s
            AND passage.scope_id + 0 = %s::bigint
        ORDER BY message.created_at, message.key LIMIT %s::integer
        """,
        (conversation_key, scope.namespace, user, *period, scope.id, limit),
    )
