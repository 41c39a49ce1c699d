"""How much each line of a log is worth."""

import re

import numpy as np

from precontext.text.compaction.log_lines import LogLines
from precontext.text.compaction.log_signals import Scores, Signals

_CLOCK = re.compile(rb"\d:\d\d?:\d|\d{6} \d{6}|\b1\d{9}\b")
_CLOCK_WITHIN_CHARS = 80
_VERDICT_WITHIN_LINES = 100
_VERDICT = re.compile(rb"(?:build|tests?) fail")


def is_service_log(log: LogLines, signals: Signals) -> bool:
    """Timed events with no outcome, as against a run that ends in one."""
    if any(index >= len(log) - _VERDICT_WITHIN_LINES for index in signals.exits):
        return False
    if _VERDICT.search(b"\n".join(log.lines[-_VERDICT_WITHIN_LINES // 2 :]).lower()):
        return False
    sample = log.lines[:: len(log) // 20 + 1]
    timed = sum(bool(_CLOCK.search(line, 0, _CLOCK_WITHIN_CHARS)) for line in sample)
    return timed > 0.6 * len(sample) and len(log.template_counts) < 0.5 * len(log)


def service_worth(log: LogLines, signals: Signals) -> Scores:
    """Severe and rare events come first, wherever they are, and then the commonest."""
    repeats = _repeats(log)
    worth: Scores = 2 * np.sqrt(signals.trouble) * (1 + 0.3 / repeats) + 0.2 / repeats
    worth += 0.1 + 0.8 * np.sqrt(repeats / len(log))
    trace = np.maximum(_along_traces(signals, 0.85), _spread(signals.trouble, 0.6, forwards=True))
    for index in np.flatnonzero(trace > 0.3).tolist():
        if not _CLOCK.search(log.lines[index], 0, _CLOCK_WITHIN_CHARS):
            worth[index] += 1.5 * trace[index]
    return worth


def run_worth(log: LogLines, signals: Signals) -> Scores:
    """Errors with the lines around them, and the last words of whatever failed."""
    trouble = signals.trouble
    # An error's explanation mostly follows it, and its stack trace may go on for long.
    worth = np.maximum.reduce(
        [
            trouble,
            0.85 * _spread(trouble, 0.94, forwards=True),
            0.5 * _spread(trouble, 0.6, forwards=False),
            0.8 * _along_traces(signals, 0.98),
        ]
    )
    failures = np.zeros(len(log))
    failures[signals.failures] = 1
    worth += 0.6 * _spread(failures, 0.9, forwards=False)
    worth += 0.4 * 0.9 ** np.minimum(np.arange(len(log))[::-1], 200) + 0.01
    worth[signals.routine] *= 0.35
    # Repetition makes an error more likely to matter, and anything else less.
    worth *= _repeats(log) ** np.where(signals.frames | (trouble >= 1), 0.05, -0.1)
    return np.asarray(worth * _place(len(log), signals))


def _place(size: int, signals: Signals) -> Scores:
    """Lines count for more the sooner a failure follows, and for little in a step that passed."""
    lines = np.arange(size)
    failures = np.array([*signals.failures, size - 1])
    distance = failures[np.searchsorted(failures, lines)] - lines
    place: Scores = 0.15 + 0.85 / (1 + distance / 100)
    start = 0
    for end, failed in signals.exits.items():
        if not failed and end < size - 1:
            place[start : end + 1] *= 0.2
        start = end + 1
    # What follows the last failed step is cleaning up.
    if steps := [index for index in signals.failures if index < size - 1]:
        place[steps[-1] + 1 :] *= 0.7
    return place


def _along_traces(signals: Signals, decay: float) -> Scores:
    """Frames are worth more the nearer they are to where the error was raised."""
    after = _spread(signals.trouble, decay, forwards=True)
    before = _spread(signals.trouble, decay, forwards=False)
    return np.where(signals.innermost_last, before, after) * signals.frames


def _repeats(log: LogLines) -> Scores:
    return np.fromiter(map(log.template_counts.__getitem__, log.templates), np.float64, len(log))


def _spread(values: Scores, decay: float, *, forwards: bool) -> Scores:
    """For each line, the most that reaches it from the lines on one side, fading with distance."""
    ordered = values if forwards else values[::-1]
    slope = np.arange(len(values)) * np.log(decay)
    spread = np.exp(np.maximum.accumulate(np.log(ordered + 1e-9) - slope) + slope)
    return np.asarray(spread if forwards else spread[::-1])
