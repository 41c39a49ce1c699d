"""Index generations, and each owner's scope within one."""

from dataclasses import astuple, dataclass

import numpy as np

from precontext.inference.protocols import Vectors
from precontext.schemas.indexes import IndexSettings
from precontext.settings import Settings
from precontext.storage.database import Connection, column, rows

DOCUMENTS = "documents"
"""The owner of a namespace's documents."""

GENERATION_COLUMNS = "id, embedder, chunk_tokens, overlap_tokens"
_SCOPE_COLUMNS = """
    scope.id, scope.namespace, scope.dimensions, scope.version, scope.next_number,
    scope.passage_count, scope.term_count, scope.has_graph, scope.vector_sum
"""


def owner_of_messages(conversation: str | None, user: str | None) -> str:
    """A user's conversations share a scope. One without a user has its own."""
    return f"conversation:{conversation}" if user is None else f"user:{user}"


@dataclass(frozen=True, slots=True)
class Generation:
    """How a namespace's text is chunked and embedded."""

    id: int
    embedder: str
    chunk_tokens: int
    overlap_tokens: int

    @property
    def settings(self) -> IndexSettings:
        return IndexSettings(self.embedder, self.chunk_tokens, self.overlap_tokens)


@dataclass(frozen=True, slots=True)
class Scope:
    id: int
    namespace: str
    dimensions: int
    version: int
    next_number: int
    passage_count: int
    term_count: int
    has_graph: bool
    packed_vector_sum: bytes | None

    @property
    def vector_sum(self) -> Vectors:
        return np.frombuffer(self.packed_vector_sum or bytes(4 * self.dimensions), "<f4")


@dataclass(frozen=True, slots=True)
class SearchableScope:
    scope: Scope
    embedder: str
    dead_numbers: bytes
    """Big-endian 32-bit numbers of the removed passages that posting lists still mention."""


def index_settings(settings: Settings) -> IndexSettings:
    return IndexSettings(settings.embedder, settings.chunk_tokens, settings.chunk_overlap_tokens)


def generation(connection: Connection, namespace: str) -> Generation | None:
    query = f"""
        SELECT {GENERATION_COLUMNS} FROM precontext.generations WHERE namespace = %s AND is_active
    """
    found = rows(connection, query, (namespace,))
    return Generation(*found[0]) if found else None


def first_generation(connection: Connection, namespace: str, settings: Settings) -> Generation:
    """Make the settings the namespace's generation, unless it has one by now."""
    query = f"""
        INSERT INTO precontext.generations (namespace, embedder, chunk_tokens, overlap_tokens)
        VALUES (%s, %s, %s, %s)
        ON CONFLICT (namespace) WHERE is_active DO UPDATE SET is_active = true
        RETURNING {GENERATION_COLUMNS}
    """
    recipe = astuple(index_settings(settings))
    return Generation(*rows(connection, query, (namespace, *recipe))[0])


def searchable(
    connection: Connection, namespace: str, owners: list[str]
) -> dict[str, SearchableScope]:
    """The scopes of those owners that have passages."""
    found = rows(
        connection,
        f"""
        SELECT scope.owner, generation.embedder,
               (SELECT string_agg(int4send(number), '') FROM precontext.dead_passages
                WHERE scope_id = scope.id),
               {_SCOPE_COLUMNS}
        FROM precontext.generations generation
        JOIN precontext.scopes scope ON scope.generation_id = generation.id
        WHERE generation.namespace = %s AND generation.is_active
            AND scope.owner = ANY(%s::text[]) AND scope.passage_count > 0
        """,
        (namespace, owners),
    )
    return {
        owner: SearchableScope(Scope(*scope), embedder, dead or b"")
        for owner, embedder, dead, *scope in found
    }


def lock_for_adding(
    connection: Connection, namespace: str, generation_id: int, owner: str, dimensions: int
) -> Scope:
    """Create the scope if need be, and keep other writers out until the transaction ends."""
    query = f"""
        INSERT INTO precontext.scopes AS scope (namespace, generation_id, owner, dimensions)
        VALUES (%s, %s::bigint, %s, %s::integer)
        ON CONFLICT (generation_id, owner) DO UPDATE SET version = scope.version + 1
        RETURNING {_SCOPE_COLUMNS}
    """
    return Scope(*rows(connection, query, (namespace, generation_id, owner, dimensions))[0])


def find(connection: Connection, scope_id: int, *, lock: bool = False) -> Scope | None:
    query = f"SELECT {_SCOPE_COLUMNS} FROM precontext.scopes scope WHERE id = %s::bigint"
    found = rows(connection, query + " FOR NO KEY UPDATE" * lock, (scope_id,))
    return Scope(*found[0]) if found else None


def in_active_documents(namespace: str = "passage.namespace") -> str:
    """A condition on the row called `passage`, given the SQL for its namespace.

    During a reindex, a document's version has passages in another generation too.
    """
    return f"""passage.scope_id + 0 = (
        SELECT scope.id FROM precontext.generations generation
        JOIN precontext.scopes scope ON scope.generation_id = generation.id
        WHERE generation.namespace = {namespace} AND generation.is_active
            AND scope.owner = '{DOCUMENTS}'
    )"""


def first_ids(connection: Connection, generation_id: int, limit: int) -> list[int]:
    query = """
        SELECT id FROM precontext.scopes WHERE generation_id = %s::bigint
        ORDER BY owner LIMIT %s::integer
    """
    return column(connection, query, (generation_id, limit))


def without_graph(connection: Connection, generation_id: int, least_passages: int) -> list[Scope]:
    query = f"""
        SELECT {_SCOPE_COLUMNS} FROM precontext.scopes scope
        WHERE generation_id = %s::bigint AND NOT has_graph AND passage_count >= %s::integer
    """
    return [Scope(*row) for row in rows(connection, query, (generation_id, least_passages))]


def of_owner(
    connection: Connection, namespace: str, owner: str, *, in_any_generation: bool = False
) -> list[Scope]:
    """The owner's scope in the active generation, if it has one."""
    query = f"""
        SELECT {_SCOPE_COLUMNS} FROM precontext.generations generation
        JOIN precontext.scopes scope ON scope.generation_id = generation.id
        WHERE generation.namespace = %s AND scope.owner = %s
            {"" if in_any_generation else "AND generation.is_active"}
        ORDER BY scope.id
    """
    return [Scope(*row) for row in rows(connection, query, (namespace, owner))]


def record_change(
    connection: Connection, scope: Scope, passages: int, terms: int, vector_sum: Vectors
) -> None:
    """Add to a locked scope's statistics; negative for a removal. Numbers are never used again."""
    connection.execute(
        """
        UPDATE precontext.scopes
        SET version = version + 1, next_number = next_number + greatest(%(passages)s::integer, 0),
            passage_count = passage_count + %(passages)s::integer,
            term_count = term_count + %(terms)s::bigint, vector_sum = %(sum)s
        WHERE id = %(id)s::bigint
        """,
        {
            "id": scope.id,
            "passages": passages,
            "terms": terms,
            "sum": (scope.vector_sum + vector_sum).astype("<f4").tobytes(),
        },
    )


def lock_for_tidying(connection: Connection, scope_id: int) -> None:
    """Keeps merges and the scope's deletion apart, without holding up those who add."""
    query = "SELECT pg_advisory_xact_lock(hashtextextended('precontext scope ' || %s::bigint, 0))"
    connection.execute(query, (scope_id,))
