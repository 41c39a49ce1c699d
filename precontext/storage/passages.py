"""Reading the passages of documents back."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from precontext.inference.protocols import Vectors
from precontext.schemas.passages import Ranking, Unit
from precontext.storage import vectors
from precontext.storage.database import Connection, int_array, rows, scalar
from precontext.storage.filters import version_among
from precontext.storage.scopes import Scope

UNIT = struct.Struct("<II?")

SourceColumn = Literal["version_id", "message_key"]


class DocumentPassage(NamedTuple):
    number: int
    text: str
    start_char: int
    end_char: int
    tokens: int
    counted_with: str
    page: int | None
    heading: str | None
    packed_units: bytes
    term_lines: str
    version_id: int
    document_id: str
    title: str | None
    metadata: dict[str, Any]

    @property
    def units(self) -> list[Unit]:
        return list(UNIT.iter_unpack(self.packed_units))


def read(
    connection: Connection, scope_id: int, ranking: Ranking
) -> list[tuple[DocumentPassage, float]]:
    query = """
        SELECT passage.number, passage.text, passage.start_char, passage.end_char, passage.tokens,
               passage.counted_with, passage.page, passage.heading, passage.units, passage.terms,
               version.id, version.document_id, version.title, version.metadata
        FROM precontext.passages passage
        JOIN precontext.document_versions version ON version.id = passage.version_id
        WHERE passage.scope_id = %s::bigint AND passage.number = ANY(%s::integer[])
    """
    numbers = int_array(number for number, _ in ranking)
    found = {row[0]: DocumentPassage(*row) for row in rows(connection, query, (scope_id, numbers))}
    return [(found[number], score) for number, score in ranking]


def numbers_where(
    connection: Connection, scope: Scope, where: Mapping[str, Any]
) -> NDArray[np.int64]:
    """The passages of the documents whose metadata matches."""
    condition, parameters = version_among(scope.namespace, where)
    source = f"""
        precontext.document_versions version
        JOIN precontext.passages passage ON passage.version_id = version.id
        WHERE {condition}
    """
    return packed_numbers(connection, scope, source, parameters)


def vectors_of(
    connection: Connection, scope: Scope, source_column: SourceColumn, sources: Sequence[int]
) -> dict[bytes, Vectors]:
    """By digest, so that a new version or a new chunking embeds only what has changed."""
    query = f"""
        SELECT passage.digest, vector.embedding FROM precontext.passages passage
        JOIN {vectors.table_of(scope)} vector USING (scope_id, number)
        WHERE passage.{source_column} = ANY(%s::bigint[]) AND passage.scope_id + 0 = %s::bigint
    """
    found = rows(connection, query, (list(sources), scope.id))
    return {digest: vectors.to_numpy(vector) for digest, vector in found}


def packed_numbers(
    connection: Connection, scope: Scope, source: str, parameters: list[Any]
) -> NDArray[np.int64]:
    """The numbers of the rows called `passage` in `source`, which ends with a WHERE clause."""
    # The sum keeps the planner from starting at the whole scope.
    query = f"""
        SELECT string_agg(int4send(passage.number), '')
        FROM {source} AND passage.scope_id + 0 = %s::bigint
    """
    packed = scalar(connection, query, [*parameters, scope.id])
    return np.frombuffer(packed or b"", ">i4").astype(np.int64)
