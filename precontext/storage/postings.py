"""BM25 posting lists: packed blocks, one for each term of each immutable segment."""

import struct
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from precontext.storage.database import Connection, int_array, rows, scalar
from precontext.storage.scopes import Scope

# An entry carries its passage's length, so scoring reads nothing else and blocks merge by joining.
ENTRY = np.dtype([("number", "<u4"), ("frequency", "<u2"), ("length", "<u2")])
_ENTRY = struct.Struct("<IHH")
_LARGEST_COUNT = 0xFFFF

_MERGE_WIDTH = 8
# Bounds the block that removing one passage has to rewrite.
_LARGEST_SEGMENT = 65_536
_PURGED_AT_ONCE = 1_000


@dataclass(frozen=True, slots=True)
class _Segment:
    id: int
    first_number: int
    last_number: int
    passage_count: int


class PostingList(NamedTuple):
    size: int = 0
    """How many entries it has."""
    entries: bytes = b""
    """None of them if the list was too long to read."""


def read(connection: Connection, scope_id: int, terms: list[str]) -> list[PostingList]:
    """A list for each term."""
    query = """
        SELECT term, string_agg(block, '') FROM precontext.postings
        WHERE scope_id = %s::bigint AND term = ANY(string_to_array(%s, ' '))
        GROUP BY term
    """
    found = rows(connection, query, (scope_id, " ".join(terms)))
    return _in_order(terms, [(term, len(entries), entries) for term, entries in found])


def read_shortest(
    connection: Connection, scope_id: int, terms: list[str], fewest_entries: int, most_entries: int
) -> list[PostingList]:
    """Like `read`, but passes `most_entries` in all only to reach `fewest_entries`."""
    found = rows(
        connection,
        """
        SELECT term, size, CASE WHEN total - size < %(fewest)s::bigint OR total <= %(most)s::bigint
            THEN (
                SELECT string_agg(block, '') FROM precontext.postings
                WHERE scope_id = %(scope)s::bigint AND term = list.term
            ) ELSE '' END
        FROM (
            SELECT term, sum(length(block)) AS size,
                   sum(sum(length(block))) OVER (ORDER BY sum(length(block)), term) AS total
            FROM precontext.postings
            WHERE scope_id = %(scope)s::bigint AND term = ANY(string_to_array(%(terms)s, ' '))
            GROUP BY term
        ) list
        """,
        {
            "scope": scope_id,
            "terms": " ".join(terms),
            "fewest": fewest_entries * ENTRY.itemsize,
            "most": most_entries * ENTRY.itemsize,
        },
    )
    return _in_order(terms, found)


def terms_of(connection: Connection, scope_id: int, numbers: list[int]) -> list[tuple[int, bytes]]:
    """Each passage's number, and all its terms with white space between them."""
    query = """
        SELECT number, textsend(terms) FROM precontext.passages
        WHERE scope_id = %s::bigint AND number = ANY(%s::integer[])
    """
    return rows(connection, query, (scope_id, int_array(numbers)))


def add_segment(connection: Connection, scope: Scope, passages: Sequence[Counter[str]]) -> None:
    """Index term counts for the passages numbered from `scope.next_number` on."""
    blocks: defaultdict[str, bytearray] = defaultdict(bytearray)
    for number, counts in enumerate(passages, scope.next_number):
        length = min(counts.total(), _LARGEST_COUNT)
        for term, frequency in counts.items():
            blocks[term] += _ENTRY.pack(number, min(frequency, length), length)
    last_number = scope.next_number + len(passages) - 1
    segment_id = _new_segment(connection, scope, scope.next_number, last_number, len(passages))
    connection.execute(
        """
        INSERT INTO precontext.postings (scope_id, segment_id, namespace, term, block)
        SELECT %s::bigint, %s::bigint, %s, term, block
        FROM unnest(string_to_array(%s, ' '), %b::bytea[]) AS posting (term, block)
        """,
        (scope.id, segment_id, scope.namespace, " ".join(blocks), list(blocks.values())),
    )


def needs_merging(connection: Connection, scope_id: int) -> bool:
    return bool(_run_to_merge(_segments(connection, scope_id)))


def merge(connection: Connection, scope: Scope) -> bool:
    """Join one run of segments, if there is one to join."""
    run = _run_to_merge(_segments(connection, scope.id))
    if not run:
        return False
    passage_count = sum(segment.passage_count for segment in run)
    merged_id = _new_segment(
        connection, scope, run[0].first_number, run[-1].last_number, passage_count
    )
    connection.execute(
        """
        WITH old_segments AS (DELETE FROM precontext.segments WHERE id = ANY(%(old)s::bigint[])),
        old AS (
            DELETE FROM precontext.postings WHERE segment_id = ANY(%(old)s::bigint[])
            RETURNING term, block
        )
        INSERT INTO precontext.postings (scope_id, segment_id, namespace, term, block)
        SELECT %(scope)s::bigint, %(new)s::bigint, %(namespace)s, term, string_agg(block, '')
        FROM old GROUP BY term
        """,
        {
            "old": [segment.id for segment in run],
            "new": merged_id,
            "scope": scope.id,
            "namespace": scope.namespace,
        },
    )
    return True


def purge(connection: Connection, scope_id: int) -> bool:
    """Take some removed passages out of the lists, if there are any."""
    dead = rows(
        connection,
        """
        DELETE FROM precontext.dead_passages
        WHERE scope_id = %(scope)s::bigint AND number IN (
            SELECT number FROM precontext.dead_passages WHERE scope_id = %(scope)s::bigint
            ORDER BY number LIMIT %(limit)s::integer
        )
        RETURNING number, terms
        """,
        {"scope": scope_id, "limit": _PURGED_AT_ONCE},
    )
    for segment in _segments(connection, scope_id) if dead else []:
        inside = [row for row in dead if segment.first_number <= row[0] <= segment.last_number]
        if inside:
            terms = {term for _, joined in inside for term in joined.split()}
            _purge_segment(connection, scope_id, segment.id, [row[0] for row in inside], terms)
    return bool(dead)


def drop(connection: Connection, scope_id: int) -> None:
    connection.execute("DELETE FROM precontext.postings WHERE scope_id = %s::bigint", (scope_id,))


def _in_order(terms: list[str], found: list[tuple[str, int, bytes]]) -> list[PostingList]:
    lists = {term: PostingList(size // ENTRY.itemsize, entries) for term, size, entries in found}
    return [lists.get(term) or PostingList() for term in terms]


def _purge_segment(
    connection: Connection, scope_id: int, segment_id: int, numbers: list[int], terms: set[str]
) -> None:
    removed = rows(
        connection,
        """
        DELETE FROM precontext.postings
        WHERE scope_id = %s::bigint AND term = ANY(string_to_array(%s, ' '))
            AND segment_id + 0 = %s::bigint  -- By the terms' index, not the whole segment's.
        RETURNING term, block
        """,
        (scope_id, " ".join(terms), segment_id),
    )
    dead = np.array(sorted(numbers), dtype=np.uint32)
    kept = {}
    for term, block in removed:
        entries = np.frombuffer(block, ENTRY)
        nearest = dead.take(dead.searchsorted(entries["number"]), mode="clip")
        if alive := entries[nearest != entries["number"]].tobytes():
            kept[term] = alive
    connection.execute(
        """
        WITH segment AS (
            UPDATE precontext.segments SET passage_count = passage_count - %s::integer
            WHERE id = %s::bigint RETURNING *
        )
        INSERT INTO precontext.postings (scope_id, segment_id, namespace, term, block)
        SELECT scope_id, id, namespace, term, block
        FROM segment, unnest(string_to_array(%s, ' '), %b::bytea[]) AS posting (term, block)
        """,
        (len(numbers), segment_id, " ".join(kept), list(kept.values())),
    )


def _run_to_merge(segments: list[_Segment]) -> list[_Segment]:
    """The newest neighbours of which none outweighs the rest, so that merging stays cheap.

    There must be _MERGE_WIDTH of them, or enough to fill half of the largest segment.
    """
    for end in range(len(segments), 1, -1):
        best: list[_Segment] = []
        total = largest = 0
        for start in range(end - 1, -1, -1):
            total += segments[start].passage_count
            largest = max(largest, segments[start].passage_count)
            if total > _LARGEST_SEGMENT:
                break
            is_enough = end - start >= _MERGE_WIDTH or 2 * total >= _LARGEST_SEGMENT
            if is_enough and 2 * largest <= total:
                best = segments[start:end]
        if best:
            return best
    return []


def _segments(connection: Connection, scope_id: int) -> list[_Segment]:
    query = """
        SELECT id, first_number, last_number, passage_count FROM precontext.segments
        WHERE scope_id = %s::bigint ORDER BY first_number
    """
    return [_Segment(*row) for row in rows(connection, query, (scope_id,))]


def _new_segment(
    connection: Connection, scope: Scope, first_number: int, last_number: int, passage_count: int
) -> int:
    segment_id: int = scalar(
        connection,
        """
        INSERT INTO precontext.segments
            (namespace, scope_id, first_number, last_number, passage_count)
        VALUES (%s, %s::bigint, %s::integer, %s::integer, %s::integer) RETURNING id
        """,
        (scope.namespace, scope.id, first_number, last_number, passage_count),
    )
    return segment_id
