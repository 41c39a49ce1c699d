"""The compressed forms of passages. They are erased with their document's version."""

from collections.abc import Sequence
from dataclasses import dataclass

from precontext.storage import passages
from precontext.storage.database import Connection, column, rows
from precontext.storage.passages import DocumentPassage
from precontext.storage.scopes import in_active_documents

_OF_THE_PASSAGE = """
    (form.version_id, form.start_char, form.end_char)
        = (passage.version_id, passage.start_char, passage.end_char)
"""


@dataclass(frozen=True, slots=True)
class Form:
    text: str | None
    """None if the passage is best left whole."""
    tokens: int | None
    """As it stands in a prompt."""
    counted_with: str | None


@dataclass(frozen=True, slots=True)
class NewForm:
    start_char: int
    end_char: int
    source_digest: bytes
    form: Form


def read(connection: Connection, wanted: Sequence[DocumentPassage]) -> list[Form | None]:
    """For each passage, in order."""
    if not wanted:
        return []
    places = [(each.version_id, each.start_char, each.end_char) for each in wanted]
    found = rows(
        connection,
        f"""
        SELECT form.version_id, form.text, form.tokens, form.counted_with
        FROM unnest(%s::bigint[], %s::integer[], %s::integer[])
            WITH ORDINALITY AS passage (version_id, start_char, end_char, position)
        LEFT JOIN precontext.compressed_passages form ON {_OF_THE_PASSAGE} ORDER BY position
        """,
        list(map(list, zip(*places, strict=True))),
    )
    return [Form(*fields) if version_id else None for version_id, *fields in found]


def texts_by_digest(
    connection: Connection, version_id: int, recipe: str
) -> dict[bytes, str | None]:
    query = """
        SELECT source_digest, text FROM precontext.compressed_passages
        WHERE version_id = %s::bigint AND recipe = %s
    """
    return dict(rows(connection, query, (version_id, recipe)))


def unfinished(connection: Connection, version_id: int, limit: int) -> list[DocumentPassage]:
    """The version's first passages that have no counted form."""
    found = _unfinished(connection, version_id, limit)
    if not found:
        return []
    scope_id = found[0][0]
    ranking = [(number, 0.0) for scope, number in found if scope == scope_id]
    return [passage for passage, _ in passages.read(connection, scope_id, ranking)]


def is_finished(connection: Connection, version_id: int) -> bool:
    return not _unfinished(connection, version_id, 1)


def unfinished_versions(connection: Connection) -> list[tuple[str, int]]:
    """Their namespaces and ids, over all namespaces."""
    return rows(
        connection,
        f"""
        SELECT DISTINCT passage.namespace, passage.version_id FROM precontext.passages passage
        LEFT JOIN precontext.compressed_passages form ON {_OF_THE_PASSAGE}
        WHERE passage.version_id IS NOT NULL AND form.tokens IS NULL AND {in_active_documents()}
        ORDER BY 1, 2
        """,
    )


def fit_to_chunks(connection: Connection, namespace: str) -> list[int]:
    """Drop the forms of an earlier chunking. Returns the versions with passages that have none."""
    live = "ARRAY(SELECT live_version FROM precontext.documents WHERE namespace = %s)"
    connection.execute(
        f"""
        DELETE FROM precontext.compressed_passages form WHERE version_id = ANY({live})
            AND NOT EXISTS (SELECT FROM precontext.passages passage WHERE {_OF_THE_PASSAGE})
        """,
        (namespace,),
    )
    query = f"""
        SELECT DISTINCT passage.version_id FROM precontext.passages passage
        LEFT JOIN precontext.compressed_passages form ON {_OF_THE_PASSAGE}
        WHERE passage.version_id = ANY({live}) AND form.tokens IS NULL
            AND {in_active_documents()} ORDER BY 1
    """
    return column(connection, query, (namespace,))


def store(connection: Connection, version_id: int, recipe: str, new: Sequence[NewForm]) -> None:
    """Stores nothing if the version has been deleted or replaced meanwhile."""
    query = "SELECT namespace FROM precontext.document_versions WHERE id = %s::bigint FOR KEY SHARE"
    for namespace in column(connection, query, (version_id,)):
        connection.cursor().executemany(
            """
            INSERT INTO precontext.compressed_passages (
                namespace, version_id, recipe, start_char, end_char, source_digest,
                text, tokens, counted_with
            ) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)
            ON CONFLICT (version_id, start_char, end_char) DO UPDATE
            SET (recipe, text, tokens, counted_with)
                = (excluded.recipe, excluded.text, excluded.tokens, excluded.counted_with)
            """,
            [
                (
                    *(namespace, version_id, recipe, each.start_char, each.end_char),
                    *(each.source_digest, each.form.text, each.form.tokens, each.form.counted_with),
                )
                for each in new
            ],
        )


def drop_other_recipes(connection: Connection, recipe: str) -> None:
    connection.execute("DELETE FROM precontext.compressed_passages WHERE recipe <> %s", (recipe,))


def _unfinished(connection: Connection, version_id: int, limit: int) -> list[tuple[int, int]]:
    query = f"""
        SELECT scope_id, number FROM precontext.passages passage
        LEFT JOIN precontext.compressed_passages form ON {_OF_THE_PASSAGE}
        WHERE passage.version_id = %s::bigint AND form.tokens IS NULL AND {in_active_documents()}
        ORDER BY scope_id, number LIMIT %s::integer
    """
    return rows(connection, query, (version_id, limit))
