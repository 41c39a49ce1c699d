"""Recall of older messages. A message alone says little, so it is judged with its context."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

import numpy as np

from precontext.retrieval import relevance
from precontext.retrieval.hybrid import Query
from precontext.retrieval.keywords import KeywordLeg, keyword_leg
from precontext.schemas.passages import Numbers, Ranking
from precontext.storage import message_passages, vectors
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection
from precontext.storage.message_passages import MessagePassage
from precontext.storage.scopes import SearchableScope
from precontext.text.periods import Period, named_period
from precontext.text.terms import passage_terms

MessageHits = list[tuple[MessagePassage, float]]

_CANDIDATES = 64
_LENDERS = 15
# The share of a hit's score that goes to the message so many steps after it, or before it.
_LENT = {1: 0.3, 2: 0.15, -1: 0.3, -2: 0.1}
_LENT_TO_THE_DAY = 0.2
_IN_THE_PERIOD = 1.0
_NAMED_SPEAKER = 2.0
_SHARE_OF_THE_BEST = 0.12
# People tell of a day's events for some days after.
_DAYS_OF_RETELLING = 7
_MOST_FROM_A_PERIOD = 80
# With so many messages, half of the mean vector is taken off the query.
_HALF_CENTRED_AT = 20
_CHECKED_FOR_RELEVANCE = 5


@dataclass(frozen=True, slots=True)
class Reach:
    """Whose messages may be recalled."""

    target: SearchableScope
    conversation: Conversation | None
    user: str | None
    """None to stay within the conversation."""
    shown_keys: Collection[int]
    """The messages that the prompt has already."""
    latest: datetime
    """When the conversation last went on, in its own time zone."""
    system: str
    """The request's system prompt, which a backend may have stored as a message too."""


def recall_messages(connection: Connection, reach: Reach, query: Query) -> MessageHits:
    """Best first; none if even the best is unrelated to the query."""
    hits = _recall(connection, reach, query)
    if query.alone is None:
        return hits
    hits += _recall(connection, reach, query.alone)
    best = {hit[0].number: hit for hit in sorted(hits, key=lambda hit: hit[1])}
    return sorted(best.values(), key=lambda hit: -hit[1])


def _recall(connection: Connection, reach: Reach, query: Query) -> MessageHits:
    scope = reach.target.scope
    shown = set(message_passages.numbers_of(connection, scope, list(reach.shown_keys)).tolist())
    if len(shown) >= scope.passage_count:
        return []
    among = None
    if reach.conversation and reach.conversation.user and not reach.user:
        among = message_passages.numbers_in_conversation(connection, scope, reach.conversation.key)

    period = named_period(query.text, datetime.now(reach.latest.tzinfo).date(), reach.latest.date())
    dated = [number for number in _numbers_in(connection, reach, period) if number not in shown]
    direct = _direct_scores(connection, reach.target, query, among, shown, is_wanted=bool(dated))
    if not direct and not dated:
        return []
    scores = defaultdict(float, dict.fromkeys(dated, 0.0) | direct)
    lenders = sorted(direct, key=lambda number: -direct[number])[:_LENDERS]
    for lender, step, number in message_passages.neighbours(connection, scope.id, lenders):
        if number not in shown:
            scores[number] += _LENT[step] * direct[lender]
    passages = message_passages.read(connection, scope.id, list(scores)).values()
    new = [each for each in passages if each.speaker != "system" or each.text not in reach.system]
    return _in_context(new, scores, direct, query, period)


def _direct_scores(
    connection: Connection,
    target: SearchableScope,
    query: Query,
    among: Numbers | None,
    shown: set[int],
    is_wanted: bool,
) -> dict[int, float]:
    scope, limit = target.scope, _CANDIDATES + len(shown)
    keywords = keyword_leg(connection, target, query.terms, limit, among)
    # One person's messages all resemble each other. Taking that off leaves what sets one apart.
    mean = scope.vector_sum / (scope.passage_count + _HALF_CENTRED_AT)
    centred = np.asarray(query.vector(target.embedder) - mean, np.float32)
    by_vector = vectors.nearest(connection, scope, centred, limit, among)
    by_vector, by_keyword = (
        [hit for hit in leg if hit[0] not in shown][:_CANDIDATES]
        for leg in (by_vector, keywords.ranking())
    )
    scores: defaultdict[int, float] = defaultdict(float)
    keyword_floor = by_keyword[-1][1] if len(by_keyword) == _CANDIDATES else 0
    for leg, lowest in (
        (by_vector, by_vector[-1][1] if by_vector else 0),
        (by_keyword, keyword_floor),
    ):
        for number, score in leg:
            scores[number] += (score - lowest + 1e-6) / (leg[0][1] - lowest + 1e-6)
    tops = [hit for leg in (by_vector, by_keyword) for hit in leg[:_CHECKED_FOR_RELEVANCE]]
    is_wanted = is_wanted or _is_related(
        connection, target, query, tops, KeywordLeg(lambda: by_keyword, keywords.idf)
    )
    return dict(scores) if is_wanted else {}


def _is_related(
    connection: Connection,
    target: SearchableScope,
    query: Query,
    tops: Ranking,
    keywords: KeywordLeg,
) -> bool:
    def passes(cosines: Ranking) -> bool:
        scores = relevance.relevance(cosines, coverage, query.baseline(target.embedder))
        best = max(scores.values(), default=0)
        # Chat is looser in its wording than documents are, so its floor doesn't rise with its size.
        return best >= relevance.floor(best, 1)

    coverage, vector = keywords.coverage, query.vector(target.embedder)
    numbers = np.array([number for number, _ in tops], np.int64)
    # Cosines can only add to what the keywords show, so they are often not worth reading.
    return passes([]) or passes(
        vectors.nearest(connection, target.scope, vector, len(tops), numbers)
    )


def _numbers_in(connection: Connection, reach: Reach, period: Period | None) -> list[int]:
    if period is None:
        return []
    start, end = (datetime.combine(day, time(), reach.latest.tzinfo) for day in _retold(period))
    key = reach.conversation.key if reach.conversation else None
    return message_passages.numbers_in_period(
        connection, reach.target.scope, reach.user, key, (start, end), _MOST_FROM_A_PERIOD
    )


def _retold(period: Period) -> Period:
    first, end = period
    return first, max(end, first + timedelta(_DAYS_OF_RETELLING + 1))


def _in_context(
    passages: list[MessagePassage],
    scores: dict[int, float],
    direct: dict[int, float],
    query: Query,
    period: Period | None,
) -> MessageHits:
    days = [(passage.conversation, passage.created_at.date()) for passage in passages]
    best_of_day = dict.fromkeys(days, 0.0)
    for passage, day in zip(passages, days, strict=True):
        if (score := direct.get(passage.number, 0)) > best_of_day[day]:
            best_of_day[day] = score
    named = _named_speakers({passage.speaker for passage in passages}, query)
    first, end = _retold(period) if period else (date.max, date.max)
    ranked = []
    for passage, day in zip(passages, days, strict=True):
        score = scores[passage.number] + _LENT_TO_THE_DAY * best_of_day[day]
        score += _IN_THE_PERIOD * (first <= day[1] < end)
        score *= _NAMED_SPEAKER if passage.speaker in named else 1
        ranked.append((score, passage.number, passage))
    ranked.sort(reverse=True)
    least = _SHARE_OF_THE_BEST * ranked[0][0] if ranked else 0
    return [(passage, score) for score, _, passage in ranked if score >= least]


def _named_speakers(speakers: set[str], query: Query) -> set[str]:
    asked = set(query.terms)
    return {
        speaker
        for speaker in speakers - {"user", "assistant", "tool"}
        if asked.intersection(term for term in passage_terms(speaker) if len(term) > 1)
    }
