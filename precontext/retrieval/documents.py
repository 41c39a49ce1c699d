"""Finding the passages of documents."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

from precontext.retrieval import filtering, relevance, reranking
from precontext.retrieval.fusion import CANDIDATES, fuse
from precontext.retrieval.hybrid import Query, rank, vector_leg
from precontext.retrieval.keywords import keyword_leg
from precontext.schemas.passages import Ranking
from precontext.schemas.requests import SearchMode
from precontext.storage import passages
from precontext.storage.database import Connection
from precontext.storage.passages import DocumentPassage
from precontext.storage.scopes import SearchableScope

Where = Mapping[str, Any] | None
Hits = list[tuple[DocumentPassage, float]]


@dataclass(frozen=True, slots=True)
class Relevant:
    ranking: Ranking
    """Only what passes the relevance floor."""
    best_regardless: Ranking
    idf: dict[str, float]


def search_documents(
    connection: Connection,
    target: SearchableScope,
    query: Query,
    where: Where,
    limit: int,
    mode: SearchMode,
) -> Hits:
    depth = reranking.depth(query, limit)
    ranking = query.cached(
        target,
        ("search", query.text, where, depth, mode),
        lambda: rank(
            connection, target, query, depth, mode, _allowed(connection, target, query, where)
        ),
    )
    ranking = reranking.of_documents(connection, target, query, ranking)
    return read_hits(connection, target, query, ranking[:limit])


def relevant_passages(
    connection: Connection, target: SearchableScope, query: Query, where: Where
) -> Relevant:
    def find() -> Relevant:
        among = _allowed(connection, target, query, where)
        keywords = keyword_leg(connection, target, query.terms, CANDIDATES, among)
        by_vector = vector_leg(connection, target, query, CANDIDATES, among, keywords.ranking)
        fused = fuse(
            by_vector, keywords.ranking(), query.settings.fusion_k, query.settings.vector_weight
        )
        scores = relevance.relevance(by_vector, keywords.coverage, query.baseline(target.embedder))
        eligible = filtering.count(among, target.scope)
        floor = relevance.floor(max(scores.values(), default=0), eligible)
        return Relevant([hit for hit in fused if scores[hit[0]] >= floor], fused[:1], keywords.idf)

    found = query.cached(target, ("relevant", query.text, where), find)
    found = replace(found, ranking=reranking.of_documents(connection, target, query, found.ranking))
    if query.alone is None:
        return found
    own = relevant_passages(connection, target, query.alone, where)
    in_turns: dict[int, float] = {}
    for number, score in filter(None, chain.from_iterable(zip_longest(found.ranking, own.ranking))):
        in_turns.setdefault(number, score)
    return replace(found, ranking=list(in_turns.items()))


def read_hits(
    connection: Connection, target: SearchableScope, query: Query, ranking: Ranking
) -> Hits:
    return passages.read(connection, target.scope.id, ranking) if ranking else []


def _allowed(
    connection: Connection, target: SearchableScope, query: Query, where: Where
) -> filtering.Among:
    if not where:
        return None
    return filtering.admitted(
        connection,
        target.scope,
        where,
        lambda name, compute: query.cached(target, ("where", name, where), compute),
    )
