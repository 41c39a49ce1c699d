"""Reading passages back, with what they belong to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from precontext.inference.protocols import Vectors
from precontext.schemas.passages import Ranking
from precontext.storage import vectors
from precontext.storage.database import Connection, rows, scalar
from precontext.storage.filters import metadata_condition
from precontext.storage.scopes import Scope


@dataclass(frozen=True, slots=True)
class Passage:
    number: int
    text: str
    start_char: int
    end_char: int
    tokens: int
    counted_with: str


@dataclass(frozen=True, slots=True)
class DocumentPassage(Passage):
    heading: str | None
    document_id: str
    title: str | None
    metadata: dict[str, Any]


@dataclass(frozen=True, slots=True)
class MessagePassage(Passage):
    conversation: str
    message_id: str


P = TypeVar("P", bound=Passage)

_COLUMNS = """
    passage.number, passage.text, passage.start_char, passage.end_char, passage.tokens,
    passage.counted_with
"""
_BY_NUMBER = "passage.scope_id = %s::bigint AND passage.number = ANY(%b::integer[])"


def of_documents(
    connection: Connection, scope_id: int, ranking: Ranking
) -> list[tuple[DocumentPassage, float]]:
    query = f"""
        SELECT {_COLUMNS}, passage.heading, version.document_id, version.title, version.metadata
        FROM precontext.passages passage
        JOIN precontext.document_versions version ON version.id = passage.version_id
        WHERE {_BY_NUMBER}
    """
    return _in_rank_order(connection, query, scope_id, ranking, DocumentPassage)


def of_messages(
    connection: Connection, scope_id: int, ranking: Ranking
) -> list[tuple[MessagePassage, float]]:
    query = f"""
        SELECT {_COLUMNS}, conversation.id, message.id FROM precontext.passages passage
        JOIN precontext.messages message ON message.key = passage.message_key
        JOIN precontext.conversations conversation ON conversation.key = message.conversation_key
        WHERE {_BY_NUMBER}
    """
    return _in_rank_order(connection, query, scope_id, ranking, MessagePassage)


def numbers_where(
    connection: Connection, scope: Scope, where: Mapping[str, Any] | None
) -> NDArray[np.int64] | None:
    """The passages of the documents whose metadata matches; None without a filter."""
    if not where:
        return None
    condition, parameters = metadata_condition("version.metadata", where)
    source = f"""
        precontext.document_versions version
        JOIN precontext.passages passage ON passage.version_id = version.id
        WHERE version.namespace = %s AND {condition}
    """
    return _numbers(connection, scope, source, [scope.namespace, *parameters])


def numbers_in_conversation(
    connection: Connection, scope: Scope, conversation_key: int
) -> NDArray[np.int64]:
    source = """
        precontext.messages message
        JOIN precontext.passages passage ON passage.message_key = message.key
        WHERE message.conversation_key = %s::bigint
    """
    return _numbers(connection, scope, source, [conversation_key])


def vectors_of_versions(
    connection: Connection, scope: Scope, version_ids: Sequence[int]
) -> dict[bytes, Vectors]:
    """By digest, so that a new version embeds only what has changed."""
    query = f"""
        SELECT passage.digest, vector.embedding FROM precontext.passages passage
        JOIN {vectors.table_of(scope)} vector USING (scope_id, number)
        WHERE passage.version_id = ANY(%s::bigint[]) AND passage.scope_id + 0 = %s::bigint
    """
    found = rows(connection, query, (list(version_ids), scope.id))
    return {digest: vectors.to_numpy(vector) for digest, vector in found}


def _in_rank_order(
    connection: Connection, query: str, scope_id: int, ranking: Ranking, kind: type[P]
) -> list[tuple[P, float]]:
    numbers = [number for number, _ in ranking]
    found = {row[0]: kind(*row) for row in rows(connection, query, (scope_id, numbers))}
    return [(found[number], score) for number, score in ranking]


def _numbers(
    connection: Connection, scope: Scope, source: str, parameters: list[Any]
) -> NDArray[np.int64]:
    # The sum keeps the planner from starting at the whole scope.
    query = f"""
        SELECT string_agg(int4send(passage.number), '')
        FROM {source} AND passage.scope_id + 0 = %s::bigint
    """
    packed = scalar(connection, query, [*parameters, scope.id])
    return np.frombuffer(packed or b"", ">i4").astype(np.int64)
