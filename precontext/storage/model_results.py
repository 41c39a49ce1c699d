"""What a language model wrote, how that fared in the checks, and what its calls cost."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

from precontext.schemas.language import CallUsage, ModelStatus, Outcome
from precontext.storage import conversations
from precontext.storage.database import Connection, rows, scalar
from precontext.storage.messages import StoredMessage


@dataclass(frozen=True, slots=True)
class Record:
    digest: bytes
    """Of all that the result depends on."""
    outcome: Outcome
    problems: Sequence[str]
    was_answered: bool


def of_messages(connection: Connection, conversation_key: int, digest: bytes) -> Any:
    query = """
        SELECT result FROM precontext.model_results
        WHERE conversation_key = %s::bigint AND digest = %s
    """
    return scalar(connection, query, (conversation_key, digest))


def put_of_messages(
    connection: Connection,
    namespace: str,
    messages: Sequence[StoredMessage],
    record: Record,
    result_json: str,
) -> None:
    """Stores nothing if one of the messages was edited or deleted while the model worked."""
    key = messages[0].conversation_key
    conversations.lock(connection, [key])
    unchanged = scalar(
        connection,
        """
        SELECT count(*) FROM unnest(%b::bigint[], %b::integer[]) AS read (key, revision)
        JOIN precontext.messages USING (key, revision)
        """,
        ([each.key for each in messages], [each.revision for each in messages]),
    )
    if unchanged == len(messages):
        source = (key, *messages[0].position, *messages[-1].position, None)
        _insert(connection, namespace, record, source, result_json)


def put_of_document(
    connection: Connection, namespace: str, version_id: int, record: Record
) -> None:
    query = "SELECT true FROM precontext.document_versions WHERE id = %s::bigint FOR KEY SHARE"
    if scalar(connection, query, (version_id,)):
        _insert(connection, namespace, record, (None,) * 5 + (version_id,), None)


def hand_over(connection: Connection, old_id: int, new_id: int, digests: Sequence[str]) -> None:
    """A document's new version takes over these steps, and so how they fared."""
    connection.execute(
        """
        UPDATE precontext.model_results SET version_id = %s::bigint
        WHERE version_id = %s::bigint AND digest = ANY(%b::bytea[])
        """,
        (new_id, old_id, [digest.encode() for digest in digests]),
    )


def erase_around(connection: Connection, message_keys: Sequence[int]) -> None:
    """Erase each result whose range has one of these messages."""
    connection.execute(
        """
        DELETE FROM precontext.model_results result USING precontext.messages changed
        WHERE changed.key = ANY(%s::bigint[]) AND result.conversation_key = changed.conversation_key
            AND (changed.created_at, changed.key) >= (first_at, first_key)
            AND (changed.created_at, changed.key) <= (last_at, last_key)
        """,
        (list(message_keys),),
    )


def was_last_answered(connection: Connection, namespace: str) -> bool:
    query = """
        SELECT was_answered FROM precontext.model_results WHERE namespace = %s
        ORDER BY key DESC LIMIT 1
    """
    return scalar(connection, query, (namespace,)) is not False


def add_usage(connection: Connection, namespace: str, spent: Sequence[CallUsage]) -> None:
    connection.cursor().executemany(
        """
        INSERT INTO precontext.model_usage AS sum VALUES (%s, %s, %s, %s, %s, %s, %s)
        ON CONFLICT (namespace, model) DO UPDATE
        SET calls = sum.calls + excluded.calls,
            failed_calls = sum.failed_calls + excluded.failed_calls,
            input_tokens = sum.input_tokens + excluded.input_tokens,
            output_tokens = sum.output_tokens + excluded.output_tokens,
            cached_tokens = sum.cached_tokens + excluded.cached_tokens
        """,
        sorted((namespace, *astuple(usage)) for usage in spent),
    )


def status(
    connection: Connection, namespace: str, conversation: str | None, document: str | None
) -> ModelStatus:
    """Of a conversation or a document if one is given, or else of the namespace."""
    chosen = "FROM precontext.model_results WHERE namespace = %(namespace)s"
    named = "WHERE namespace = %(namespace)s AND id = %(id)s"
    if conversation is not None:
        chosen += f" AND conversation_key = (SELECT key FROM precontext.conversations {named})"
    elif document is not None:
        chosen += f" AND version_id = (SELECT live_version FROM precontext.documents {named})"
    names = {"namespace": namespace, "id": conversation or document}
    outcomes = dict(rows(connection, f"SELECT outcome, count(*) {chosen} GROUP BY 1", names))
    problems = rows(
        connection, f"SELECT unnest(problems), count(*) {chosen} GROUP BY 1 ORDER BY 1", names
    )
    usage = rows(
        connection,
        """
        SELECT model, calls, failed_calls, input_tokens, output_tokens, cached_tokens
        FROM precontext.model_usage WHERE namespace = %s ORDER BY model
        """,
        (namespace,),
    )
    return ModelStatus(
        outcomes.get("written", 0),
        outcomes.get("repaired", 0),
        outcomes.get("replaced", 0),
        dict(problems),
        [CallUsage(*row) for row in usage],
    )


def count_by_outcome(connection: Connection) -> dict[str, int]:
    """Over all namespaces."""
    query = "SELECT outcome, count(*) FROM precontext.model_results GROUP BY 1 ORDER BY 1 DESC"
    return dict(rows(connection, query))


def _insert(
    connection: Connection,
    namespace: str,
    record: Record,
    source: tuple[Any, ...],
    result_json: str | None,
) -> None:
    connection.execute(
        """
        INSERT INTO precontext.model_results (
            namespace, digest, outcome, problems, was_answered,
            conversation_key, first_at, first_key, last_at, last_key, version_id, result
        ) VALUES (%s, %s, %s, %s::text[], %s, %s, %s, %s, %s, %s, %s, %s::json)
        ON CONFLICT DO NOTHING
        """,
        (
            *(namespace, record.digest, record.outcome, list(record.problems)),
            *(record.was_answered, *source, result_json),
        ),
    )
