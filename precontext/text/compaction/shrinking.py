"""JSON stays valid: each value gets a share of the budget, and says what it leaves out."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from precontext.text.compaction.aggregates import is_identifier
from precontext.text.compaction.fitting import Count, fill, tokens_within
from precontext.text.compaction.json_text import Number, quoted, written
from precontext.text.compaction.kinds import compact_text
from precontext.text.compaction.relevance import Relevance

NOTE_TOKENS = 9
# Less than this says nothing useful about a value that has to be shortened.
LEAST_TOKENS = 24

_MAX_DEPTH = 24
_MISSES_BEFORE_FULL = 10
_CHARS_PER_TOKEN_AT_MOST = 6
_NAMES_IN_NOTE = 6
_TELLING_KEY = re.compile(r"(?i)error|message|name|title|total|count|state|next|cursor|exit")
_UNBROKEN = re.compile(r"[!-~]+|https?://\S+")


class Piece(NamedTuple):
    text: str
    tokens: int


class _Member(NamedTuple):
    place: int
    label: str
    value: Any
    weight: float


class _Plan(NamedTuple):
    texts: dict[int, str]
    large: list[_Member]
    room: int


def listed(names: Sequence[str], most: int = _NAMES_IN_NOTE) -> str:
    shown = [name for name in names[:most] if len(name) <= 40]
    return ", ".join(shown + ["…"] * (len(shown) < len(names)))


def more(number: int, noun: str) -> str:
    return f"{number} more {noun}{'s' * (number > 1)}"


class Shrinker:
    def __init__(self, relevance: Relevance, count: Count) -> None:
        self.relevance = relevance
        self.count = cache(count)
        self._matches: dict[int, tuple[object, dict[int, float]]] = {}

    def fit(self, value: Any, budget: int, depth: int) -> Piece | None:
        """The value, whole or shortened, or None if the budget holds nothing of it."""
        if whole := self.whole(value, budget):
            return whole
        if budget < NOTE_TOKENS or isinstance(value, Number) or not value:
            return None
        if isinstance(value, str):
            return self._string(value, budget)
        if not isinstance(value, dict | list) or depth > _MAX_DEPTH:
            return None
        if isinstance(value, dict):
            return self.members(value, budget, depth + 1)
        return self.items(value, budget, depth + 1)

    def piece(self, text: str) -> Piece:
        return Piece(text, self.count(text))

    def whole(self, value: Any, budget: int) -> Piece | None:
        text = written(value, budget * _CHARS_PER_TOKEN_AT_MOST) if budget > 0 else None
        tokens = None if text is None else tokens_within(text, budget, self.count)
        return None if text is None or tokens is None else Piece(text, tokens)

    def _string(self, text: str, budget: int) -> Piece | None:
        if _UNBROKEN.fullmatch(text) and not text.startswith(("{", "[")):
            # A part of an id or a link would pass for another one.
            return self.piece(f'"[… {len(text)} characters]"')

        def render(allowance: int) -> str:
            return quoted(compact_text(text, max(allowance - 2, 0), self.relevance, self.count))

        shortened = fill(render, budget, self.count)
        return self.piece(shortened) if shortened.strip('"') else None

    def members(
        self, value: dict[str, Any], budget: int, depth: int, divisible: bool = True
    ) -> Piece:
        keys = list(value)
        by_name = self.relevance.scores(keys)
        by_content = self._matching(value)
        weights = [
            1
            + 12 * by_name.get(index, 0)
            + 8 * by_content.get(index, 0) ** 2
            + (is_identifier(key) or bool(_TELLING_KEY.search(key))) / 2
            for index, key in enumerate(keys)
        ]
        ranked = sorted(range(len(keys)), key=lambda index: -weights[index])[: budget // 3]
        members = [_Member(i, f"{quoted(keys[i])}:", value[keys[i]], weights[i]) for i in ranked]
        names = min(_NAMES_IN_NOTE, budget // 40)
        plan = self._plan(members, budget - 1, divisible)
        if len(plan.texts) + len(plan.large) < len(keys):
            plan = self._plan(members, budget - NOTE_TOKENS - 3 * names, divisible)
        kept = self._carry_out(plan, depth)
        texts = list(kept.values())
        if left_out := [key for index, key in enumerate(keys) if index not in kept]:
            mark = "…"
            while mark in value:
                mark += "…"
            named = f": {listed(left_out, names)}" if names else ""
            texts.append(f'"{mark}":' + quoted(more(len(left_out), "key") + named))
        return self.piece(f"{{{','.join(texts)}}}")

    def items(self, items: list[Any], budget: int, depth: int) -> Piece:
        matches = self._matching(items)
        ranked = self.ranked(items, budget // 2)
        members = [_Member(i, "", items[i], 1 + 8 * matches.get(i, 0)) for i in ranked]
        texts = list(self._carry_out(self._plan(members, budget - NOTE_TOKENS), depth).values())
        if len(texts) < len(items):
            texts.append(quoted(f"… {more(len(items) - len(texts), 'item')}"))
        return self.piece(f"[{','.join(texts)}]")

    def _plan(self, members: list[_Member], room: int, divisible: bool = True) -> _Plan:
        """Small members, best first, are kept whole while they leave something for large ones."""
        texts: dict[int, str] = {}
        large: list[_Member] = []
        small_tokens = max(LEAST_TOKENS, room // 8) if divisible else room
        reserved, misses = 0, 0
        for member in members:
            if misses > _MISSES_BEFORE_FULL:
                break
            if whole := self.whole(member.value, small_tokens):
                text = member.label + whole.text
                # After a quote or a brace, the comma joins their token.
                tokens = self.count(text) + (not text.endswith(('"', "}")))
                if tokens <= room - reserved:
                    texts[member.place] = text
                    room -= tokens
                    continue
            elif divisible:
                least = min(int(small_tokens * min(member.weight, 4)), room // 2)
                least = self.count(member.label) + max(least, NOTE_TOKENS)
                if least <= room - reserved:
                    large.append(member)
                    reserved += least
                    continue
            misses += 1
        return _Plan(texts, large, room)

    def _carry_out(self, plan: _Plan, depth: int) -> dict[int, str]:
        """The large members divide the rest by weight. Texts by place, in order."""
        texts, large, room = plan
        # The shortest go first, so that what they leave over goes to the longest.
        limit = room * _CHARS_PER_TOKEN_AT_MOST
        large.sort(key=lambda member: len(written(member.value, limit) or "") or limit)
        weights = sum(member.weight for member in large)
        for place, label, value, weight in large:
            share = int(room * weight / weights) - self.count(label)
            weights -= weight
            if piece := self.fit(value, share, depth):
                texts[place] = label + piece.text
                room -= piece.tokens + self.count(label)
        return dict(sorted(texts.items()))

    def _matching(self, value: list[Any] | dict[str, Any]) -> dict[int, float]:
        # A value may be fitted to several budgets. Holding it keeps its id from being reused.
        if id(value) not in self._matches:
            items = value.values() if isinstance(value, dict) else value
            self._matches[id(value)] = value, self.relevance.scores(map(str, items))
        return self._matches[id(value)][1]

    def ranked(
        self, items: list[Any], most: int, weakest: float = 0, notable: Sequence[int] = ()
    ) -> list[int]:
        """The best matches, then the notable items, and then the first ones."""
        scores = self._matching(items)
        best = sorted((i for i in scores if scores[i] > weakest), key=lambda i: (-scores[i], i))
        return list(dict.fromkeys([*best[:most], *notable, *range(min(most, len(items)))]))[:most]
