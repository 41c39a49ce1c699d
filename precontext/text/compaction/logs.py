"""Logs keep what explains the failure, the tail and the exit code, with repeats folded."""

import heapq
import re
from collections import Counter
from collections.abc import Hashable
from functools import cache

import numpy as np

from precontext.text.compaction.fitting import Count, fill, tokens_within
from precontext.text.compaction.log_lines import LogLines
from precontext.text.compaction.log_ranking import is_service_log, run_worth, service_worth
from precontext.text.compaction.log_signals import Scores, read_signals
from precontext.text.compaction.prose import compact_prose
from precontext.text.compaction.relevance import Relevance

_GAP_TOKENS = 6
_SHORTER_THAN_A_GAP_BYTES = 12
_MISSES_BEFORE_FULL = 6
_FEW_LINES = 12
_SENDER_LINES = 4
_COMPARED_EVENTS = 30
_ESSENTIAL = 100.0
_LOOKED_AT_BYTES = 400
_WORD = re.compile(rb"[A-Za-z]{3,}|[\xe0-\xef]..")
_SENTENCES = re.compile(r"[^\W\d_].*(?:[^\W\d]\)?[.?!:,]|[。？！：，])")
_NOISE = re.compile(
    rb"^(?:\[\w+\])?[-=_*.\s]{4,}$|^\.+$|\d%\s*[|\[(]|\[[=#]+>? *\] *\d|\d ?[kKMG]i?B/s"
    rb"|^\W*(?:\w+\] )?(?:Download(?:ing|ed)|Progress)\b"
)


def compact_log(text: str, max_tokens: int, relevance: Relevance, count: Count) -> str:
    log = LogLines(text)
    if not log:
        return ""
    digest = _Digest(log, max_tokens, relevance, count)
    return fill(digest.render, max_tokens, count) or compact_prose(
        log.lines[-1].decode(), max_tokens, relevance, count
    )


class _Digest:
    def __init__(self, log: LogLines, max_tokens: int, relevance: Relevance, count: Count) -> None:
        self._log, self._relevance, self._count = log, relevance, count
        self._last = len(log) - 1
        self._line_tokens = max(min(max_tokens // 2, 40), max_tokens * 2 // 5)
        self._shown = cache(self._show)
        self._signals = read_signals(log)
        self._service = is_service_log(log, self._signals)
        self._matches = relevance.scores(log.data.decode().split("\n")) if relevance else {}
        self._kinds = self._fold()
        self._repeats = Counter(self._kinds)
        self._candidates = self._best_of_each_kind(self._worth(), most=max_tokens // 3)

    def _worth(self) -> Scores:
        worth = (service_worth if self._service else run_worth)(self._log, self._signals)
        matches = np.zeros(len(self._log))
        matches[list(self._matches)] = list(self._matches.values())
        # A match that most lines share says little about any of them.
        weight = 5 * (1 - np.mean(matches == 1)) ** 2
        worth += weight * matches**2
        if not self._service:
            worth[1:] += 0.1 * weight * matches[:-1] ** 2
        # The first line often says what ran, and a pasted log follows its sender's own words.
        worth[0] = max(worth[0], 0.4)
        for index, line in enumerate(self._log.lines[:_SENDER_LINES]):
            if not _SENTENCES.fullmatch(line.decode()):
                break
            worth[index] += 3
        worth[[self._last, *self._signals.failures[-1:], *list(self._signals.exits)[-1:]]] += (
            _ESSENTIAL
        )
        return worth

    def _fold(self) -> list[Hashable]:
        """Each line's kind, which is shown once: its text, or its template if that is common."""
        log, service = self._log, self._service
        few = 1 if service else _FEW_LINES
        common = {template for template, times in log.template_counts.items() if times > few}
        kinds: list[Hashable] = [
            (template, trouble) if template in common and (service or not trouble) else line
            for line, template, trouble in zip(
                log.lines, log.templates, self._signals.trouble.tolist(), strict=True
            )
        ]
        # Here the numbers are the point.
        best = [index for index, score in self._matches.items() if score == 1]
        exact = [*np.flatnonzero(self._signals.frames).tolist(), *self._signals.exits]
        for index in exact + (best if len(best) <= _FEW_LINES else []):
            kinds[index] = log.lines[index]
        return kinds

    def _best_of_each_kind(self, worth: Scores, most: int) -> list[tuple[float, int]]:
        """Negated priorities with their lines, in order. Short lines have a small advantage."""
        best: dict[Hashable, tuple[float, int]] = {}
        for index in np.argsort(-worth, kind="stable").tolist():
            line = self._log.lines[index]
            if self._kinds[index] in best or self._is_noise(index):
                continue
            size = min(len(line), 3 * self._line_tokens)
            best[self._kinds[index]] = (-float(worth[index]) / (size + 20) ** 0.2, index)
            if len(best) > most:
                break
        return sorted(best.values())

    def _is_noise(self, index: int) -> bool:
        return (
            bool(_NOISE.search(self._log.lines[index][:_LOOKED_AT_BYTES]))
            and not self._signals.trouble[index]
            and index != self._last
            and self._matches.get(index) != 1
        )

    def render(self, allowance: int) -> str:
        """Takes the best line again and again. A line loses by the words already shown."""
        queue = [(priority, index, priority) for priority, index in self._candidates]
        kept = {-1, len(self._log)}
        seen: set[bytes] = set()
        events: list[set[bytes]] = []
        room, misses = allowance - _GAP_TOKENS, 0
        while queue and misses < _MISSES_BEFORE_FULL:
            _, index, priority = heapq.heappop(queue)
            words = set(_WORD.findall(self._log.lines[index], 0, _LOOKED_AT_BYTES))
            if not self._signals.frames[index]:
                known = len(words & seen) / len(words) if words else 0.5
                lowered = priority * (1 - (0.75 if self._service else 0.3) * known)
                # The same event again, with another name in it.
                if any(len(words ^ event) <= 2 < len(words) for event in events):
                    lowered /= 3
                if queue and lowered > queue[0][0]:
                    heapq.heappush(queue, (lowered, index, priority))
                    continue
            gaps_added = 1 - (index - 1 in kept) - (index + 1 in kept)
            cost = self._shown(index)[1] + _GAP_TOKENS * gaps_added
            if cost > room:
                misses += 1
                continue
            room -= cost
            kept.add(index)
            seen |= words
            if self._service:
                events = [*events[-_COMPARED_EVENTS:], words]
        return self._joined(sorted(kept)[1:]) if len(kept) > 2 else ""

    def _show(self, index: int) -> tuple[str, int]:
        line, kind = self._log.lines[index].decode(), self._kinds[index]
        note = ""
        if self._repeats[kind] > 1 and not self._signals.frames[index]:
            note = f" [×{self._repeats[kind]}{'' if isinstance(kind, bytes) else ' similar'}]"
        tokens = tokens_within(f"{line}{note}\n", self._line_tokens, self._count)
        if tokens is None:
            line = compact_prose(line, self._line_tokens // 2, self._relevance, self._count)
            tokens = self._count(f"{line}{note}\n")
        return line + note, tokens

    def _joined(self, kept: list[int]) -> str:
        """`kept` ends with the index after the last line."""
        lines, position = [], 0
        for index in kept:
            skipped = index - position
            if skipped == 1 and len(self._log.lines[position]) <= _SHORTER_THAN_A_GAP_BYTES:
                lines.append(self._log.lines[position].decode())
            elif skipped:
                lines.append(f"[… {skipped} line{'s' * (skipped > 1)}]")
            if index <= self._last:
                lines.append(self._shown(index)[0])
            position = index + 1
        return "\n".join(lines)
