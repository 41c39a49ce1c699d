"""Changes to the search index. Passages, vectors, postings and statistics move together."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import starmap

import numpy as np

from precontext.inference.protocols import Vectors
from precontext.schemas.errors import InvalidInput
from precontext.schemas.passages import NewPassage
from precontext.storage import jobs, postings, scopes, vectors
from precontext.storage.database import Connection, column, rows
from precontext.storage.jobs import Author, Kind, NewJob, Priority
from precontext.storage.passages import UNIT, SourceColumn

_CARRIED_FIELDS = ("start_char", "end_char", "page", "heading", "tokens", "counted_with")
_PASSAGE_TYPES = "int8 int4 text int8 int4 int4 int4 int4 text bytea int4 text text bytea text"
_DROPPED_PASSAGES, _DROPPED_SCOPES = 10_000, 100  # In one step.


def add(
    connection: Connection,
    author: Author,
    generation_id: int,
    owner: str,
    source_column: SourceColumn,
    by_source: Mapping[int, Sequence[NewPassage]],
    by_digest: Mapping[bytes, Vectors],
) -> None:
    """Index passages."""
    new = [(source, passage) for source, passages in by_source.items() for passage in passages]
    if not new:
        return
    embeddings = [by_digest[passage.digest] for _, passage in new]
    dimensions = len(embeddings[0])
    scope = scopes.lock_for_adding(connection, author.namespace, generation_id, owner, dimensions)
    if scope.dimensions != dimensions:
        raise InvalidInput(
            f"The embedder now gives {dimensions} dimensions, but the index has "
            f"{scope.dimensions}. Restore the model that this namespace was indexed with, or "
            "give the new one a name of its own and pass that to `precontext reindex --embedder`."
        )
    statement = f"""
        COPY precontext.passages (
            scope_id, number, namespace, {source_column}, start_char, end_char, term_count,
            tokens, counted_with, digest, page, heading, text, units, terms
        ) FROM STDIN (FORMAT binary)
    """
    with connection.cursor().copy(statement) as copy:
        copy.set_types(_PASSAGE_TYPES.split())
        for number, (source, passage) in enumerate(new, scope.next_number):
            copy.write_row(
                (
                    *(scope.id, number, scope.namespace, source),
                    *(passage.start_char, passage.end_char, passage.terms.total()),
                    *(passage.tokens, passage.counted_with, passage.digest),
                    *(passage.page, passage.heading, passage.text),
                    *(b"".join(starmap(UNIT.pack, passage.units)), passage.term_lines),
                )
            )
    vectors.add(connection, scope, embeddings)
    terms = [passage.terms for _, passage in new]
    postings.add_segment(connection, scope, terms)
    vector_sum = np.array(embeddings, np.float16).astype(np.float32).sum(axis=0)  # As stored.
    scopes.record_change(connection, scope, len(new), sum(map(Counter.total, terms)), vector_sum)
    if vectors.needs_graph(scope, len(new)) or postings.needs_merging(connection, scope.id):
        tidy_later(connection, author, scope.id)


def carry_over(
    connection: Connection, old_version: int, new_version: int, passages: Sequence[NewPassage]
) -> list[NewPassage]:
    """Hand unchanged passages to a document's new version. Returns those that are really new."""
    unchanged: defaultdict[bytes, list[tuple[int, int]]] = defaultdict(list)
    query = f"""
        SELECT digest, scope_id, number FROM precontext.passages passage
        WHERE version_id = %s::bigint AND {scopes.in_active_documents()}
    """
    for digest, scope_id, number in rows(connection, query, (old_version,)):
        unchanged[digest].append((scope_id, number))
    moved, new = [], []
    for passage in passages:
        if places := unchanged[passage.digest]:
            fields = {name: getattr(passage, name) for name in _CARRIED_FIELDS}
            moved.append(dict(zip(("scope_id", "number"), places.pop(), strict=True)) | fields)
        else:
            new.append(passage)
    if moved:
        assignments = ", ".join(f"{name} = new.{name}" for name in _CARRIED_FIELDS)
        connection.execute(
            f"""
            WITH moved AS (
                UPDATE precontext.passages passage
                SET version_id = %s::bigint, {assignments}
                FROM json_populate_recordset(NULL::precontext.passages, %s::json) new
                WHERE passage.scope_id = new.scope_id AND passage.number = new.number
            )
            UPDATE precontext.scopes SET version = version + 1 WHERE id = %s::bigint
            """,
            (new_version, json.dumps(moved), moved[0]["scope_id"]),
        )
    return new


def remove(
    connection: Connection, author: Author, source_column: SourceColumn, sources: Sequence[int]
) -> list[int]:
    """Hide the sources' passages in all generations. Returns the jobs that clean up."""
    if not sources:
        return []
    removed = rows(
        connection,
        f"""
        WITH removed AS (
            DELETE FROM precontext.passages WHERE {source_column} = ANY(%s::bigint[])
            RETURNING scope_id, number, namespace, term_count, terms
        ), remembered AS (
            INSERT INTO precontext.dead_passages (scope_id, number, namespace, terms)
            SELECT scope_id, number, namespace, terms FROM removed
        )
        SELECT scope_id, number, term_count FROM removed
        """,
        (list(sources),),
    )
    by_scope: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for scope_id, number, term_count in removed:
        by_scope[scope_id][number] = term_count
    job_ids = []
    for scope_id, lengths in sorted(by_scope.items()):
        if scope := scopes.find(connection, scope_id, lock=True):
            vector_sum = vectors.remove(connection, scope, list(lengths))
            scopes.record_change(
                connection, scope, -len(lengths), -sum(lengths.values()), -vector_sum
            )
            job_ids.append(tidy_later(connection, author, scope_id))
    return job_ids


def drop_owner(connection: Connection, namespace: str, owner: str) -> None:
    """Erase all that is indexed for an owner."""
    for scope in scopes.of_owner(connection, namespace, owner, in_any_generation=True):
        _drop(connection, scope.id)


def drop_some_of(connection: Connection, generation_id: int) -> bool:
    """One step of dropping a generation that is out of use. False once it had no scopes."""
    query = """
        DELETE FROM precontext.passages WHERE scope_id = %(scope)s::bigint AND number = ANY(ARRAY(
            SELECT number FROM precontext.passages WHERE scope_id = %(scope)s::bigint
            ORDER BY number LIMIT %(limit)s::integer
        ))
    """
    scope_ids, room = (
        scopes.first_ids(connection, generation_id, _DROPPED_SCOPES),
        _DROPPED_PASSAGES,
    )
    for scope_id in scope_ids:
        # Postings go first: without its passage, a delete couldn't find a text's terms in them.
        scopes.lock_for_tidying(connection, scope_id)
        postings.drop(connection, scope_id)
        room -= connection.execute(query, {"scope": scope_id, "limit": room}).rowcount
        if not room:
            break
        _drop(connection, scope_id)
    return bool(scope_ids)


def tidy(connection: Connection, scope_id: int) -> bool:
    """Do one bounded step of a scope's upkeep. False once there was nothing left to do."""
    scopes.lock_for_tidying(connection, scope_id)
    scope = scopes.find(connection, scope_id)
    if scope is None:
        return False
    if vectors.needs_graph(scope):
        vectors.build_graph(connection, scopes.find(connection, scope_id, lock=True) or scope)
        return True
    return postings.purge(connection, scope_id) or postings.merge(connection, scope)


def needs_tidying(connection: Connection, scope_id: int) -> bool:
    scope = scopes.find(connection, scope_id)
    query = "SELECT true FROM precontext.dead_passages WHERE scope_id = %s::bigint LIMIT 1"
    return scope is not None and (
        vectors.needs_graph(scope)
        or bool(column(connection, query, (scope_id,)))
        or postings.needs_merging(connection, scope_id)
    )


def tidy_later(connection: Connection, author: Author, scope_id: int) -> int:
    return jobs.add_upkeep(
        connection, author, NewJob(Kind.TIDY_INDEX, str(scope_id), Priority.UPKEEP)
    )


def _drop(connection: Connection, scope_id: int) -> None:
    scopes.lock_for_tidying(connection, scope_id)
    if scope := scopes.find(connection, scope_id, lock=True):
        vectors.drop(connection, scope)
        postings.drop(connection, scope.id)
        connection.execute("DELETE FROM precontext.scopes WHERE id = %s", (scope.id,))
