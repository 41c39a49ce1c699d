"""JSON keeps chosen keys; row sets become aggregates and samples; search results keep links."""

from collections.abc import Sequence
from typing import Any

from precontext.text.compaction.aggregates import aggregates
from precontext.text.compaction.choosing import are_rows, failed_rows, only_keys, result_fields
from precontext.text.compaction.fitting import Count, fill
from precontext.text.compaction.json_text import quoted
from precontext.text.compaction.relevance import Relevance
from precontext.text.compaction.shrinking import (
    LEAST_TOKENS,
    NOTE_TOKENS,
    Piece,
    Shrinker,
    listed,
    more,
)

_MAX_SAMPLES = 10
_MIN_ROWS = 4
_RESULT_TOKENS = 55


def compact_json(
    value: Any, max_tokens: int, relevance: Relevance, keys: Sequence[str], count: Count
) -> str:
    note = ""
    if keys:
        chosen, left_out = only_keys(value, keys)
        if chosen is None:
            note = "none of the chosen keys is here"
        else:
            value, note = chosen, f"not chosen: {listed(left_out)}" if left_out else ""
    shrinker = _ListShrinker(relevance, count)

    def render(allowance: int) -> str:
        if not (note and value and isinstance(value, dict | list)):
            piece = shrinker.fit(value, allowance, 0)
            return piece.text if piece else ""
        piece = shrinker.fit(value, allowance - count(note) - 5, 0)
        if piece is None:
            return ""
        label = '"…keys":' if piece.text.endswith("}") else ""
        return f"{piece.text[:-1]},{label}{quoted(note)}{piece.text[-1]}"

    smallest = ('"…"', "{}", "")
    return fill(render, max_tokens, count) or next(s for s in smallest if count(s) <= max_tokens)


class _ListShrinker(Shrinker):
    """Knows row sets and search results, wherever they are nested."""

    def __init__(self, relevance: Relevance, count: Count) -> None:
        super().__init__(relevance, count)
        self._figures: dict[int, dict[str, dict[str, Any]]] = {}

    def items(self, items: list[Any], budget: int, depth: int) -> Piece:
        if fields := result_fields(items):
            return self._results(items, fields, budget, depth)
        if len(items) >= _MIN_ROWS and are_rows(items):
            return self._rows(items, budget, depth)
        return super().items(items, budget, depth)

    def _results(self, items: list[Any], fields: list[str], budget: int, depth: int) -> Piece:
        others = list(dict.fromkeys(key for item in items for key in item if key not in fields))
        asked = [others[index] for index in sorted(self.relevance.scores(others))]
        others = [key for key in others if key not in asked]
        note = f"keys left out: {listed(others, budget // 100)}" if others else ""
        room = budget - NOTE_TOKENS - self.count(note)
        # A search engine's order is already by relevance, so only clear matches jump the queue.
        ranked = self.ranked(items, max(1, room // _RESULT_TOKENS) * 3, weakest=0.6)
        planned = min(len(ranked), max(1, room // _RESULT_TOKENS))
        kept: dict[int, str] = {}
        for index in ranked:
            result = {key: items[index][key] for key in (*fields, *asked) if key in items[index]}
            heading = {key: result[key] for key in fields[:2] if key in result}
            needed = self.whole(heading, room)
            if needed is None:
                continue
            share = max(room // max(1, planned - len(kept)), needed.tokens + LEAST_TOKENS)
            if share > room and kept:
                break
            rest = {key: item for key, item in result.items() if key not in heading}
            piece = self.fit(rest, min(share, room) - needed.tokens, depth) if rest else None
            if rest and not piece:
                piece = self.piece('{"…":' + quoted(more(len(rest), "key")) + "}")
            parts = [part.text[1:-1] for part in (needed, piece) if part and part.text != "{}"]
            kept[index] = f"{{{','.join(parts)}}}"
            room -= self.count(kept[index])
        texts = [kept[index] for index in sorted(kept)]
        notes = [more(len(items) - len(kept), "result")] * (len(kept) < len(items)) + [note]
        if any(notes):
            texts.append(quoted("… " + "; ".join(filter(None, notes))))
        return self.piece(f"[{','.join(texts)}]")

    def _rows(self, rows: list[Any], budget: int, depth: int) -> Piece:
        figures = self._aggregates(rows)
        members = [f'"count":{len(rows)}']
        room = budget - self.count(members[0]) - 2 * NOTE_TOKENS
        if figures and room >= LEAST_TOKENS:
            # Few rows say more themselves.
            share = 0.55 if len(rows) > _MAX_SAMPLES else 0.3
            described = self.members(figures, int(room * share), depth, divisible=False)
            members.append(f'"aggregates":{described.text}')
            room -= described.tokens
        ranked = self.ranked(
            rows, _MAX_SAMPLES, notable=failed_rows(rows, figures)[: _MAX_SAMPLES // 2]
        )
        samples: dict[int, str] = {}
        for index in ranked:
            # Whole rows are better than more rows, as long as there are a few.
            wanted = max(1, min(3, len(ranked), room // 60) - len(samples))
            sample = self.whole(rows[index], room // wanted)
            if not sample and len(samples) < 3 and room >= LEAST_TOKENS:
                sample = self.fit(rows[index], room // wanted, depth)
            if not sample:
                break
            samples[index] = sample.text
            room -= sample.tokens
        if samples:
            members.append(f'"samples":[{",".join(samples.values())}]')
        if len(samples) < len(rows):
            members.append('"…":' + quoted(more(len(rows) - len(samples), "row")))
        return self.piece(f"{{{','.join(members)}}}")

    def _aggregates(self, rows: list[Any]) -> dict[str, dict[str, Any]]:
        if id(rows) not in self._figures:
            # Sums and counts say more than how many ids there are.
            columns = sorted(aggregates(rows).items(), key=lambda column: "distinct" in column[1])
            self._figures[id(rows)] = dict(columns)
        return self._figures[id(rows)]
