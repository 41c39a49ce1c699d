"""The rolling summary's tree: which nodes there are, and how they are summarised."""

from collections.abc import Sequence
from typing import Protocol

from precontext.ingestion.notes import Candidate, fold
from precontext.schemas.notes import Line, Summary
from precontext.storage.messages import StoredMessage
from precontext.storage.summaries import Place

FAN_OUT = 8
_NODE_TOKENS = 1_200


class ConversationSummariser(Protocol):
    """An exception leaves the earlier summary in place, and the job is retried."""

    def summarise(self, messages: Sequence[StoredMessage]) -> Summary: ...

    def merge(self, summaries: Sequence[Summary]) -> Summary:
        """One summary of consecutive ones, oldest first."""


class ExtractiveSummariser:
    """Keeps the best of the notes that were taken when each message was indexed."""

    def summarise(self, messages: Sequence[StoredMessage]) -> Summary:
        lines = [
            line for age, message in enumerate(reversed(messages)) for line in message.lines(age)
        ]
        return _best_of(lines, len(messages))

    def merge(self, summaries: Sequence[Summary]) -> Summary:
        lines: list[Line] = []
        later = 0
        for summary in reversed(summaries):
            lines += [line._replace(age=line.age + later) for line in summary.lines]
            later += summary.message_count
        return _best_of(lines, later)


def children_of(place: Place) -> list[Place]:
    level, position = place
    return [(level - 1, position * FAN_OUT + child) for child in range(FAN_OUT)]


def completed_by(leaf: int) -> list[Place]:
    """The nodes whose last leaf this is, lowest first."""
    places = []
    level, count = 0, leaf + 1
    while count % FAN_OUT == 0:
        level, count = level + 1, count // FAN_OUT
        places.append((level, count - 1))
    return places


def roots(leaf_count: int) -> list[Place]:
    """The few nodes without a parent, oldest first. Together they cover all leaves."""
    places: list[Place] = []
    level, count = 0, leaf_count
    while count:
        places[:0] = [(level, position) for position in range(count - count % FAN_OUT, count)]
        level, count = level + 1, count // FAN_OUT
    return places


def _best_of(lines: list[Line], message_count: int) -> Summary:
    lines.sort(key=lambda line: line.order)
    candidates = [
        Candidate(line.text, line.kind, line.worth, line.tokens, line.age) for line in lines
    ]
    kept = [lines[index]._replace(score=score) for index, score in fold(candidates, _NODE_TOKENS)]
    return Summary(kept, message_count)
