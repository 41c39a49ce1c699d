"""Documents' summaries. Each row belongs to one version, and is erased with it."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from precontext.schemas.document_summaries import Partial, Point, Size
from precontext.storage.database import Connection, rows, scalar
from precontext.storage.filters import version_among
from precontext.storage.jobs import Kind

Key = tuple[int, str]
"""A version's id, and a digest."""

_PARTIALS, _SUMMARIES = "precontext.partial_summaries", "precontext.document_summaries"
_LIVE = """
    precontext.documents document
    JOIN precontext.document_versions version ON version.id = document.live_version
"""
_NAMES = "concat_ws(' ', version.document_id, version.title, version.filename)"


@dataclass(frozen=True, slots=True)
class Overview:
    version_id: int
    document_id: str
    title: str | None
    metadata: dict[str, Any]
    opening: str
    length: int
    sizes: list[Size] | None
    """None until the summary is made."""


def texts(
    connection: Connection, version_ids: Sequence[int]
) -> dict[int, tuple[str | None, str, Any]]:
    """The title, text and outline of the versions that still exist."""
    query = """
        SELECT id, title, text, outline FROM precontext.document_versions
        WHERE id = ANY(%s::bigint[])
    """
    return {row[0]: row[1:] for row in rows(connection, query, (list(version_ids),))}


def stretch(
    connection: Connection, version_id: int, start: int, end: int
) -> tuple[str, Any] | None:
    """A stretch of a version's text, and the outline of all of it."""
    query = """
        SELECT substr(text, %s::integer + 1, %s::integer), outline
        FROM precontext.document_versions WHERE id = %s::bigint
    """
    found = rows(connection, query, (start, end - start, version_id))
    return found[0] if found else None


def partials(
    connection: Connection, version_ids: Sequence[int], digests: Sequence[str] | None = None
) -> dict[int, dict[str, Partial]]:
    query = f"""
        SELECT version_id, digest, content FROM {_PARTIALS}
        WHERE version_id = ANY(%s::bigint[]) AND coalesce(digest = ANY(%s::text[]), true)
    """
    found: dict[int, dict[str, Partial]] = defaultdict(dict)
    for version, digest, (points, counts) in rows(connection, query, (list(version_ids), digests)):
        found[version][digest] = Partial(tuple(Point(*point) for point in points), counts)
    return found


def store_partials(connection: Connection, namespace: str, new: Mapping[Key, Partial]) -> None:
    contents = {key: [each.points, dict(each.word_counts)] for key, each in new.items()}
    _store(connection, _PARTIALS, namespace, contents)


def store_summaries(connection: Connection, namespace: str, new: Mapping[Key, list[Size]]) -> None:
    _store(connection, _SUMMARIES, namespace, new)


def hand_over(connection: Connection, old_id: int, new_id: int, digests: Sequence[str]) -> bool:
    """Give a new version the results that hold for it too. Returns whether its summary is one."""
    for table in (_PARTIALS, _SUMMARIES):
        moved = connection.execute(
            f"""
            UPDATE {table} SET version_id = %s::bigint
            WHERE version_id = %s::bigint AND digest = ANY(%s::text[])
            """,
            (new_id, old_id, list(digests)),
        )
    return moved.rowcount > 0


def named(
    connection: Connection,
    namespace: str,
    where: Mapping[str, Any] | None,
    words: Sequence[str],
    limit: int,
) -> dict[str, str]:
    """The id, title and filename of the documents with most of the words in those, or of any."""
    condition, parameters = version_among(namespace, where)
    query = f"""
        SELECT document.id, {_NAMES} FROM {_LIVE}
        {"CROSS JOIN unnest(%s::text[]) word" * bool(words)}
        WHERE document.namespace = %s AND {condition}
    """
    parameters = [namespace, *parameters, limit]
    if words:
        query += f"""
            AND strpos(lower({_NAMES}), word) > 0
            GROUP BY 1, 2 ORDER BY count(*) DESC, length({_NAMES}), 1
        """
        parameters.insert(0, list(words))
    return dict(sorted(rows(connection, query + " LIMIT %s::integer", parameters)))


def overviews(
    connection: Connection, namespace: str, document_ids: Sequence[str], opening_chars: int
) -> list[Overview]:
    """Of the versions that readers see."""
    found = rows(
        connection,
        f"""
        SELECT version.id, document.id, version.title, version.metadata,
               substr(version.text, 1, %s::integer), length(version.text), summary.content
        FROM {_LIVE} LEFT JOIN {_SUMMARIES} summary ON summary.version_id = version.id
        WHERE document.namespace = %s AND document.id = ANY(%s::text[]) ORDER BY document.id
        """,
        (opening_chars, namespace, list(document_ids)),
    )
    return [
        Overview(version, id, title, metadata, start, length, sizes and list(starmap(Size, sizes)))
        for version, id, title, metadata, start, length, sizes in found
    ]


def failure(connection: Connection, namespace: str, version_id: int) -> str | None:
    """Why the version has no summary, if its job gave up."""
    query = """
        SELECT error FROM precontext.jobs WHERE status = 'failed' AND namespace = %s AND kind = %s
            AND (arguments->'version')::bigint = %s::bigint
    """
    cause: str | None = scalar(
        connection, query, (namespace, Kind.SUMMARISE_DOCUMENT.value, version_id)
    )
    return cause


def _store(connection: Connection, table: str, namespace: str, new: Mapping[Key, Any]) -> None:
    """Nothing is stored for a version that was replaced or deleted meanwhile."""
    if not new:
        return
    contents = [json.dumps(content, ensure_ascii=False) for content in new.values()]
    connection.execute(
        f"""
        INSERT INTO {table} (version_id, digest, namespace, content)
        SELECT version.id, new.digest, %s, new.content::json
        FROM unnest(%b::bigint[], %b::text[], %b::text[]) AS new (version_id, digest, content)
        JOIN precontext.document_versions version ON version.id = new.version_id
        FOR KEY SHARE OF version ON CONFLICT DO NOTHING
        """,
        (namespace, *map(list, zip(*new, strict=True)), contents),
    )
