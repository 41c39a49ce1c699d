"""The optional second pass, in which a cross-encoder reads the query with each best candidate."""

from collections.abc import Callable

import numpy as np

from precontext.inference.loading import load_reranker
from precontext.inference.protocols import Reranker
from precontext.retrieval.hybrid import Query
from precontext.schemas.passages import Ranking
from precontext.storage import message_passages, passages
from precontext.storage.database import Connection
from precontext.storage.scopes import SearchableScope
from precontext.text import markup


def depth(query: Query, limit: int) -> int:
    """How many hits the first pass must find."""
    return max(limit, query.settings.rerank_candidates) if query.settings.reranker else limit


def of_documents(
    connection: Connection, target: SearchableScope, query: Query, ranking: Ranking
) -> Ranking:
    def texts_of(candidates: Ranking) -> list[str]:
        return [
            f"{markup.source_label(passage.title, passage.heading)}\n{passage.text}".lstrip()
            for passage, _ in passages.read(connection, target.scope.id, candidates)
        ]

    return _reranked(target, query, ranking, texts_of)


def of_messages(
    connection: Connection, target: SearchableScope, query: Query, ranking: Ranking
) -> Ranking:
    def texts_of(candidates: Ranking) -> list[str]:
        numbers = [number for number, _ in candidates]
        found = message_passages.read(connection, target.scope.id, numbers)
        return [found[number].text for number in numbers]

    return _reranked(target, query, ranking, texts_of)


def reorder(reranker: Reranker, query: str, ranking: Ranking, texts: list[str]) -> Ranking:
    """`texts` are those of the first hits. Scores descend, and run from 0 to 1.

    A model's score for a script that it doesn't know is noise, so such a passage keeps its place,
    and such a query keeps its whole ranking.
    """
    places = [place for place, text in enumerate(texts) if reranker.knows(text)]
    if not (places and reranker.knows(query)):
        return ranking
    log_odds = reranker.score(query, [texts[place] for place in places]).astype(np.float64)
    chances = np.exp(-np.logaddexp(0, -log_odds))
    best_first = np.argsort(-log_odds, kind="stable")
    moved = {
        place: (ranking[places[index]][0], float(chances[index]))
        for place, index in zip(places, best_first, strict=True)
    }
    reordered, score = [], float(chances.max())
    for place, (number, _) in enumerate(ranking[: len(texts)]):
        number, score = moved.get(place, (number, score))
        reordered.append((number, score))
    rest = ranking[len(texts) :]
    return reordered + [(number, score / step) for step, (number, _) in enumerate(rest, 2)]


def _reranked(
    target: SearchableScope,
    query: Query,
    ranking: Ranking,
    texts_of: Callable[[Ranking], list[str]],
) -> Ranking:
    settings, name = query.settings, query.settings.reranker
    if not (name and ranking):
        return ranking
    count = settings.rerank_candidates
    return query.cached(
        target,
        ("reranked", name, count, query.text, ranking),
        lambda: reorder(
            load_reranker(name, settings), query.text, ranking, texts_of(ranking[:count])
        ),
    )
