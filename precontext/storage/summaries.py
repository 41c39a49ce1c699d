"""Conversations' summary trees."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from precontext.schemas.notes import Line, Summary
from precontext.storage import jobs, model_results
from precontext.storage.conversations import Conversation, Position
from precontext.storage.database import Connection, column, rows, scalar
from precontext.storage.jobs import Author, Kind, NewJob, Priority

Place = tuple[int, int]
"""A node's level, 0 for leaves, and its position within that level."""


@dataclass(frozen=True, slots=True)
class Node:
    place: Place
    after: Position
    until: Position
    summary: Summary | None


def head(connection: Connection, conversation: Conversation) -> Summary | None:
    """The summary of all that has left the window; None while a change hides it."""
    if not conversation.leaf_count:
        return Summary([], 0)
    query = "SELECT summary FROM precontext.conversations WHERE key = %s::bigint"
    return _load(scalar(connection, query, (conversation.key,)))


def hide_around(connection: Connection, message_keys: Sequence[int]) -> bool:
    """Clear each summary whose range has one of these messages. Returns whether there was any."""
    if not message_keys:
        return False
    model_results.erase_around(connection, message_keys)
    hidden = column(
        connection,
        """
        WITH changed AS (
            SELECT conversation_key, created_at, key FROM precontext.messages
            WHERE key = ANY(%s::bigint[])
        ), nodes AS (
            UPDATE precontext.summary_nodes node SET summary = NULL FROM changed
            WHERE node.conversation_key = changed.conversation_key
                AND (changed.created_at, changed.key) > (node.after_at, node.after_key)
                AND (changed.created_at, changed.key) <= (node.until_at, node.until_key)
            RETURNING node.conversation_key
        )
        UPDATE precontext.conversations
        SET revision = revision + 1,
            summary = CASE WHEN key NOT IN (SELECT conversation_key FROM nodes) THEN summary END
        WHERE key = ANY(ARRAY(SELECT conversation_key FROM changed))
        RETURNING summary IS NULL AND leaf_count > 0
        """,
        (list(message_keys),),
    )
    return any(hidden)


def roll_up_later(connection: Connection, author: Author, conversation: Conversation) -> int:
    return jobs.add_upkeep(
        connection, author, NewJob(Kind.ROLL_UP, conversation.id, Priority.UPKEEP)
    )


def window_sizes(
    connection: Connection, conversation_keys: Sequence[int], limit: int
) -> list[tuple[int, bool, list[tuple[str, int | None]]]]:
    """Of each conversation: key, is its summary hidden, and the window's roles and tokens."""
    found = rows(
        connection,
        """
        SELECT key, summary IS NULL AND leaf_count > 0, (
            SELECT json_agg(json_build_array(role, tokens)) FROM (
                SELECT role, tokens FROM precontext.messages message
                WHERE conversation_key = conversation.key
                    AND (created_at, message.key) > (folded_at, folded_key)
                ORDER BY created_at, message.key LIMIT %s::integer
            ) recent
        )
        FROM precontext.conversations conversation WHERE key = ANY(%s::bigint[])
        """,
        (limit, list(conversation_keys)),
    )
    return [(key, is_hidden, window or []) for key, is_hidden, window in found]


def latest_leaves(
    connection: Connection, conversation_key: int, limit: int
) -> list[tuple[Position, list[int]]]:
    """Newest first: where each starts, with its turns, their tokens and its results' tokens."""
    query = """
        SELECT after_at, after_key, sizes FROM precontext.summary_nodes
        WHERE conversation_key = %s::bigint AND level = 0 ORDER BY position DESC LIMIT %s::integer
    """
    return [
        ((time, key), sizes)
        for time, key, sizes in rows(connection, query, (conversation_key, limit))
    ]


def hidden_nodes(connection: Connection, conversation_key: int) -> list[Node]:
    """Lowest level first."""
    return _select(connection, "summary IS NULL ORDER BY level, position", [conversation_key])


def nodes_at(connection: Connection, conversation_key: int, places: Sequence[Place]) -> list[Node]:
    condition = "(level, position) IN (SELECT * FROM unnest(%b::integer[], %b::integer[]))"
    levels, positions = [place[0] for place in places], [place[1] for place in places]
    return _select(connection, condition, [conversation_key, levels, positions])


def store(
    connection: Connection,
    namespace: str,
    conversation: Conversation,
    nodes: Sequence[Node],
    summary: Summary,
) -> None:
    """Store new and rebuilt nodes, and move the checkpoint to the end of the last leaf."""
    connection.cursor().executemany(
        """
        INSERT INTO precontext.summary_nodes (
            namespace, conversation_key, level, position, after_at, after_key, until_at, until_key,
            summary, sizes
        )
        SELECT *, CASE WHEN level = 0 THEN (
            SELECT ARRAY[
                count(*) FILTER (WHERE role <> 'tool'),
                coalesce(sum(tokens) FILTER (WHERE role <> 'tool'), 0),
                coalesce(sum(tokens) FILTER (WHERE role = 'tool'), 0)
            ]
            FROM precontext.messages WHERE conversation_key = conversation
                AND (created_at, key) > (after_at, after_key)
                AND (created_at, key) <= (until_at, until_key)
        ) END
        FROM (VALUES (%s, %s::bigint, %s::int, %s::int, %s, %s::bigint, %s, %s::bigint, %s::json))
            AS node (_, conversation, level, position, after_at, after_key, until_at, until_key)
        ON CONFLICT (conversation_key, level, position)
        DO UPDATE SET summary = excluded.summary, sizes = excluded.sizes
        """,
        [
            (
                namespace,
                conversation.key,
                *node.place,
                *node.after,
                *node.until,
                _dump(node.summary),
            )
            for node in nodes
        ],
    )
    connection.execute(
        """
        UPDATE precontext.conversations conversation
        SET summary = %s::json, folded_count = %s::integer, revision = revision + 1,
            (leaf_count, folded_at, folded_key) = (
                SELECT position + 1, until_at, until_key FROM precontext.summary_nodes
                WHERE conversation_key = conversation.key AND level = 0
                ORDER BY position DESC LIMIT 1
            )
        WHERE key = %s::bigint
        """,
        (_dump(summary), summary.message_count, conversation.key),
    )


def _select(connection: Connection, condition: str, parameters: list[Any]) -> list[Node]:
    query = f"""
        SELECT level, position, after_at, after_key, until_at, until_key, summary
        FROM precontext.summary_nodes WHERE conversation_key = %s::bigint AND {condition}
    """
    return [
        Node(row[0:2], row[2:4], row[4:6], _load(row[6]))
        for row in rows(connection, query, parameters)
    ]


def _dump(summary: Summary | None) -> str | None:
    if summary is None:
        return None
    return json.dumps([summary.lines, summary.message_count], ensure_ascii=False)


def _load(stored: Any) -> Summary | None:
    if stored is None:
        return None
    lines, message_count = stored
    return Summary(list(map(Line._make, lines)), message_count)
