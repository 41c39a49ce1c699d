"""JSON stays valid: each value gets a share of the budget, and says what it leaves out."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from precontext.text.compaction.aggregates import aggregates, is_identifier
from precontext.text.compaction.choosing import are_rows, only_keys, result_fields
from precontext.text.compaction.fitting import Count, fill, tokens_within
from precontext.text.compaction.json_text import Number, quoted, written
from precontext.text.compaction.kinds import compact_text
from precontext.text.compaction.relevance import Relevance

_MAX_SAMPLES = 10
_MIN_ROWS = 4
_MAX_DEPTH = 24
_CHARS_PER_TOKEN_AT_MOST = 6
_NOTE_TOKENS = 9
_NAMES_IN_NOTE = 6
# Less than this says nothing useful about a value that has to be shortened.
_LEAST_TOKENS = 24
_RESULT_TOKENS = 75
_TELLING_KEY = re.compile(r"(?i)error|message|name|title|total|count|state|next|cursor|exit")
_UNBROKEN = re.compile(r"[!-~]+")


class _Piece(NamedTuple):
    text: str
    tokens: int


class _Figures(dict[str, Any]):
    """Aggregates by column. A column's are shown whole or not at all."""


def compact_json(
    value: Any, max_tokens: int, relevance: Relevance, keys: Sequence[str], count: Count
) -> str:
    note = ""
    if keys:
        chosen, left_out = only_keys(value, keys)
        if chosen is None:
            note = "none of the chosen keys is here"
        else:
            value, note = chosen, f"not chosen: {_listed(left_out)}" if left_out else ""
    shrinker = _Shrinker(relevance, count)

    def render(allowance: int) -> str:
        if not note or not isinstance(value, dict | list):
            piece = shrinker.fit(value, allowance, 0)
            return piece.text if piece else ""
        piece = shrinker.fit(value, allowance - count(note) - 5, 0)
        if piece is None:
            return ""
        label = '"…keys":' if piece.text.endswith("}") else ""
        return f"{piece.text[:-1]},{label}{quoted(note)}{piece.text[-1]}"

    smallest = ('"…"', "{}", "")
    return fill(render, max_tokens, count) or next(s for s in smallest if count(s) <= max_tokens)


def _listed(names: Sequence[str], most: int = _NAMES_IN_NOTE) -> str:
    shown = [name for name in names[:most] if len(name) <= 40]
    return ", ".join(shown + ["…"] * (len(shown) < len(names)))


class _Shrinker:
    def __init__(self, relevance: Relevance, count: Count) -> None:
        self._relevance = relevance
        self._count = cache(count)
        # By the identity of a list, since a value may be fitted to several budgets.
        self._figures: dict[int, _Figures] = {}
        self._matches: dict[int, dict[int, float]] = {}

    def fit(self, value: Any, budget: int, depth: int) -> _Piece | None:
        """The value, whole or shortened, or None if the budget holds nothing of it."""
        if whole := self._whole(value, budget):
            return whole
        if budget < _NOTE_TOKENS or isinstance(value, Number) or not value:
            return None
        if isinstance(value, str):
            return self._string(value, budget)
        if not isinstance(value, dict | list) or depth > _MAX_DEPTH:
            return None
        if isinstance(value, dict):
            return self._object(value, budget, depth + 1)
        if fields := result_fields(value):
            return self._results(value, fields, budget, depth + 1)
        if len(value) >= _MIN_ROWS and are_rows(value):
            return self._rows(value, budget, depth + 1)
        return self._array(value, budget, depth + 1)

    def _piece(self, text: str) -> _Piece:
        return _Piece(text, self._count(text))

    def _whole(self, value: Any, budget: int) -> _Piece | None:
        text = written(value, budget * _CHARS_PER_TOKEN_AT_MOST) if budget > 0 else None
        tokens = None if text is None else tokens_within(text, budget, self._count)
        return None if text is None or tokens is None else _Piece(text, tokens)

    def _string(self, text: str, budget: int) -> _Piece | None:
        if _UNBROKEN.fullmatch(text) and not text.startswith(("{", "[")):
            # A part of an id or a link would pass for another one.
            return self._piece(f'"[… {len(text)} characters]"')

        def render(allowance: int) -> str:
            return quoted(compact_text(text, max(allowance - 2, 0), self._relevance, self._count))

        shortened = fill(render, budget, self._count)
        return self._piece(shortened) if shortened.strip('"') else None

    def _object(self, value: dict[str, Any], budget: int, depth: int) -> _Piece | None:
        keys = list(value)
        by_name = self._relevance.scores(keys)
        by_content = self._relevance.scores(map(str, value.values()))
        weights = [
            1
            + 12 * by_name.get(index, 0)
            + 8 * by_content.get(index, 0) ** 2
            + (is_identifier(key) or bool(_TELLING_KEY.search(key))) / 2
            for index, key in enumerate(keys)
        ]
        ranked = sorted(range(len(keys)), key=lambda index: -weights[index])[: budget // 3]
        members = [(f"{quoted(keys[i])}:", value[keys[i]], weights[i]) for i in ranked]
        pieces = self._share(members, budget - 1, depth, divisible=not isinstance(value, _Figures))
        if len(pieces) < len(keys):
            names = min(_NAMES_IN_NOTE, budget // 40)
            room = budget - _NOTE_TOKENS - 3 * names
            pieces = self._share(members, room, depth, divisible=not isinstance(value, _Figures))
        kept = dict(sorted((ranked[position], piece) for position, piece in pieces.items()))
        texts = list(kept.values())
        if left_out := [key for index, key in enumerate(keys) if index not in kept]:
            mark = "…"
            while mark in value:
                mark += "…"
            named = f": {_listed(left_out, names)}" if names else ""
            texts.append(f'"{mark}":' + quoted(f"{len(left_out)} more keys{named}"))
        return self._piece(f"{{{','.join(texts)}}}")

    def _array(self, items: list[Any], budget: int, depth: int) -> _Piece:
        matches = self._matching(items)
        ranked = self._ranked(items, budget // 2)
        members = [("", items[index], 1 + 8 * matches.get(index, 0)) for index in ranked]
        pieces = self._share(members, budget - _NOTE_TOKENS, depth)
        texts = [pieces[position] for position in sorted(pieces, key=ranked.__getitem__)]
        if len(texts) < len(items):
            texts.append(f'"… {len(items) - len(texts)} more items"')
        return self._piece(f"[{','.join(texts)}]")

    def _share(
        self, members: list[tuple[str, Any, float]], room: int, depth: int, divisible: bool = True
    ) -> dict[int, str]:
        """Texts by position for members (label, value, weight), which come best first.

        Small members are kept whole while they leave something for the large ones, which then
        divide the rest by weight.
        """
        texts: dict[int, str] = {}
        large: list[int] = []
        small_tokens = max(_LEAST_TOKENS, room // 8) if divisible else room
        reserved, misses = 0, 0
        for position, (label, value, weight) in enumerate(members):
            if misses > _MAX_SAMPLES:
                break
            label_tokens = self._count(label)
            if whole := self._whole(value, small_tokens):
                tokens = self._count(label + whole.text) + (not whole.text.endswith(('"', "}")))
                if tokens <= room - reserved:
                    texts[position] = label + whole.text
                    room -= tokens
                    continue
            elif divisible and label_tokens + _NOTE_TOKENS <= room - reserved:
                least = label_tokens + int(small_tokens * min(weight, 4))
                if not large or least <= room - reserved:
                    large.append(position)
                    reserved += least
                    continue
            misses += 1
        # The shortest go first, so that what they leave over goes to the longest.
        limit = room * _CHARS_PER_TOKEN_AT_MOST
        large.sort(key=lambda position: len(written(members[position][1], limit) or "") or limit)
        weights = sum(members[position][2] for position in large)
        for position in large:
            label, value, weight = members[position]
            share = int(room * weight / weights) - self._count(label)
            weights -= weight
            if piece := self.fit(value, share, depth):
                texts[position] = label + piece.text
                room -= piece.tokens + self._count(label)
        return texts

    def _results(self, items: list[Any], fields: list[str], budget: int, depth: int) -> _Piece:
        others = list(dict.fromkeys(key for item in items for key in item if key not in fields))
        asked = [others[index] for index in sorted(self._relevance.scores(others))]
        others = [key for key in others if key not in asked]
        note = f"keys left out: {_listed(others, budget // 100)}" if others else ""
        room = budget - _NOTE_TOKENS - self._count(note)
        # A search engine's order is already by relevance, so only clear matches jump the queue.
        ranked = self._ranked(items, max(1, room // _RESULT_TOKENS) * 3, weakest=0.6)
        planned = min(len(ranked), max(1, room // _RESULT_TOKENS))
        kept: dict[int, str] = {}
        for index in ranked:
            result = {key: items[index][key] for key in (*fields, *asked) if key in items[index]}
            heading = {key: result[key] for key in fields[:2] if key in result}
            needed = self._whole(heading, room)
            if needed is None:
                continue
            share = max(room // max(1, planned - len(kept)), needed.tokens + _LEAST_TOKENS)
            if share > room and kept:
                break
            rest = {key: item for key, item in result.items() if key not in heading}
            piece = self.fit(rest, min(share, room) - needed.tokens, depth) if rest else None
            if rest and not piece:
                piece = self._piece(f'{{"…":"{len(rest)} more keys"}}')
            parts = [part.text[1:-1] for part in (needed, piece) if part and part.text != "{}"]
            kept[index] = f"{{{','.join(parts)}}}"
            room -= self._count(kept[index])
        texts = [kept[index] for index in sorted(kept)]
        notes = [f"{len(items) - len(kept)} more results"] * (len(kept) < len(items)) + [note]
        if any(notes):
            texts.append(quoted("… " + "; ".join(filter(None, notes))))
        return self._piece(f"[{','.join(texts)}]")

    def _rows(self, rows: list[Any], budget: int, depth: int) -> _Piece:
        if id(rows) not in self._figures:
            figures = aggregates(rows)
            # Sums and counts say more than how many ids there are.
            order = sorted(figures, key=lambda name: "distinct" in figures[name])
            self._figures[id(rows)] = _Figures({name: figures[name] for name in order})
        members = [f'"count":{len(rows)}']
        room = budget - self._count(members[0]) - 2 * _NOTE_TOKENS
        if self._figures[id(rows)] and (
            described := self.fit(self._figures[id(rows)], room * 11 // 20, depth)
        ):
            members.append(f'"aggregates":{described.text}')
            room -= described.tokens
        ranked = self._ranked(rows, _MAX_SAMPLES)
        samples: dict[int, str] = {}
        for index in ranked:
            # Whole rows are better than more rows, as long as there are a few.
            wanted = max(1, min(3, len(ranked), room // 60) - len(samples))
            sample = self._whole(rows[index], room // wanted)
            if not sample and len(samples) < 3 and room >= _LEAST_TOKENS:
                sample = self.fit(rows[index], room // wanted, depth)
            if not sample:
                break
            samples[index] = sample.text
            room -= sample.tokens
        if samples:
            members.append(f'"samples":[{",".join(samples.values())}]')
        if len(samples) < len(rows):
            members.append(f'"…":"{len(rows) - len(samples)} more rows"')
        return self._piece(f"{{{','.join(members)}}}")

    def _matching(self, items: list[Any]) -> dict[int, float]:
        if id(items) not in self._matches:
            self._matches[id(items)] = self._relevance.scores(map(str, items))
        return self._matches[id(items)]

    def _ranked(self, items: list[Any], most: int, weakest: float = 0) -> list[int]:
        """The best matches, and then the first items."""
        scores = self._matching(items)
        best = sorted((i for i in scores if scores[i] > weakest), key=lambda i: (-scores[i], i))
        return list(dict.fromkeys([*best[:most], *range(min(most, len(items)))]))[:most]
