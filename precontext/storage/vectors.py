"""Vectors: an exact scan for small scopes, and a table with an HNSW graph for each large one.

A graph of its own keeps a scope's recall and speed independent of what other owners store.
"""

from collections.abc import Callable, Sequence

import numpy as np
from pgvector import HalfVector

from precontext.inference.protocols import Vectors
from precontext.schemas.passages import Numbers, Ranking
from precontext.storage.database import GRAPH_BEAM, Connection, column, int_array, rows
from precontext.storage.scopes import Scope

GRAPH_FROM_PASSAGES = 2_000
"""From about here, walking a graph is quicker than scanning."""

_LARGEST_GRAPH_DIMENSIONS = 4_000  # pgvector's limit for halfvec.
_LARGEST_BEAM = 1_000  # pgvector's limit for hnsw.ef_search.
# A larger graph needs a wider beam for the same recall.
_WIDER_FROM_PASSAGES, _BEAM_EXPONENT = 10_000, 0.505
# pgvector's defaults would end a filtered walk while it is still quicker than a scan.
_WALK_FAR = """
    SELECT set_config('hnsw.ef_search', %s, true),
           set_config('hnsw.scan_mem_multiplier', '8', true),
           set_config('hnsw.max_scan_tuples', '100000', true)
"""


def table_of(scope: Scope) -> str:
    return f"precontext.vectors_{scope.id:d}" if scope.has_graph else "precontext.vectors"


def to_numpy(vector: HalfVector) -> Vectors:
    return np.asarray(vector.to_numpy(), dtype=np.float32)


def add(connection: Connection, scope: Scope, vectors: Sequence[Vectors]) -> None:
    """Store vectors for the passages numbered from `scope.next_number` on."""
    connection.execute(
        f"""
        INSERT INTO {table_of(scope)} (scope_id, namespace, number, embedding)
        SELECT %s::bigint, %s, %s::integer + position - 1, embedding
        FROM unnest(%b::halfvec[]) WITH ORDINALITY AS vector (embedding, position)
        """,
        (scope.id, scope.namespace, scope.next_number, [HalfVector(each) for each in vectors]),
    )


def remove(connection: Connection, scope: Scope, numbers: list[int]) -> Vectors:
    """Returns the sum of the removed vectors."""
    query = f"""
        DELETE FROM {table_of(scope)} WHERE scope_id = %s::bigint AND number = ANY(%b::integer[])
        RETURNING embedding
    """
    removed = column(connection, query, (scope.id, numbers))
    return sum(map(to_numpy, removed), np.zeros(scope.dimensions, np.float32))


def drop(connection: Connection, scope: Scope) -> None:
    if scope.has_graph:
        connection.execute(f"DROP TABLE {table_of(scope)}")
    else:
        connection.execute("DELETE FROM precontext.vectors WHERE scope_id = %s", (scope.id,))


def needs_graph(scope: Scope, added_passages: int = 0) -> bool:
    return (
        not scope.has_graph
        and scope.passage_count + added_passages >= GRAPH_FROM_PASSAGES
        and scope.dimensions <= _LARGEST_GRAPH_DIMENSIONS
    )


def build_graph(connection: Connection, scope: Scope) -> None:
    """Move a locked scope's vectors to a table of their own. Older snapshots keep the old rows."""
    table = f"precontext.vectors_{scope.id:d}"
    connection.execute(
        f"""
        CREATE TABLE {table} (
            scope_id bigint NOT NULL,
            number integer PRIMARY KEY,
            namespace text NOT NULL,
            embedding halfvec({scope.dimensions:d}) NOT NULL
        ) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.1);
        WITH moved AS (DELETE FROM precontext.vectors WHERE scope_id = {scope.id:d} RETURNING *)
        INSERT INTO {table} SELECT scope_id, number, namespace, embedding FROM moved;
        CREATE INDEX ON {table} USING hnsw (embedding halfvec_ip_ops);
        ANALYZE {table};
        UPDATE precontext.scopes SET has_graph = true WHERE id = {scope.id:d}
        """,
        prepare=False,
    )


def nearest(
    connection: Connection,
    scope: Scope,
    query: Vectors,
    limit: int,
    among: Numbers | None = None,
    meanwhile: Callable[[], object] = lambda: None,
) -> Ranking:
    """The `limit` nearest passages by cosine, of the whole scope or `among` some numbers.

    `meanwhile` is called while PostgreSQL is on a long walk, and must not use the connection.
    """
    eligible = scope.passage_count if among is None else len(among)
    if not eligible:
        return []
    # A graph walk visits scope/eligible rows for each that passes; a scan visits all eligible.
    if scope.has_graph and eligible**2 >= scope.passage_count * GRAPH_FROM_PASSAGES // 2:
        found = _walk_graph(connection, scope, query, limit, among, meanwhile)
        if len(found) >= min(limit, eligible):
            return found
    return _scan(connection, scope, query, limit, among)


def _walk_graph(
    connection: Connection,
    scope: Scope,
    query: Vectors,
    limit: int,
    among: Numbers | None,
    meanwhile: Callable[[], object],
) -> Ranking:
    mask = None
    if among is not None:
        flags = np.zeros(scope.next_number, dtype=np.bool_)
        flags[among] = True
        mask = np.packbits(flags, bitorder="little").tobytes()
    walk = f"""
        SELECT number, embedding <#> %(query)b AS distance FROM {table_of(scope)}
        {"" if mask is None else "WHERE get_bit(%(mask)b::bytea, number) = 1"}
        ORDER BY distance LIMIT %(limit)s::integer
    """
    parameters = {"query": HalfVector(query), "limit": limit, "mask": mask}
    growth = max(scope.passage_count / _WIDER_FROM_PASSAGES, 1) ** _BEAM_EXPONENT
    beam = min(max(limit, int(GRAPH_BEAM * growth)), _LARGEST_BEAM)
    if beam == GRAPH_BEAM:
        return _best_first(rows(connection, walk, parameters))
    with connection.pipeline():
        connection.execute(_WALK_FAR, (str(beam),))
        walking = connection.execute(walk, parameters, binary=True)
        meanwhile()
    return _best_first(walking.fetchall())


def _scan(
    connection: Connection,
    scope: Scope,
    query: Vectors,
    limit: int,
    among: Numbers | None,
) -> Ranking:
    numbers = None if among is None else int_array(among.tolist())
    found = rows(
        connection,
        f"""
        SELECT number, (embedding <#> %(query)b) + 0 AS distance  -- The sum keeps the graph out.
        FROM {table_of(scope)} WHERE scope_id = %(scope)s::bigint
        {"" if among is None else "AND number = ANY(%(numbers)s::integer[])"}
        ORDER BY distance, number LIMIT %(limit)s::integer
        """,
        {"query": HalfVector(query), "scope": scope.id, "limit": limit, "numbers": numbers},
    )
    return _best_first(found)


def _best_first(found: list[tuple[int, float]]) -> Ranking:
    return [(number, -distance) for number, distance in sorted(found, key=lambda row: row[::-1])]
