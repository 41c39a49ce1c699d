"""Prose keeps its opening, its end and the sentences that match the query."""

from collections.abc import Iterator
from functools import cache
from itertools import chain, islice

from precontext.text.boundaries import Span, cut_before, opening, sentence_spans, trimmed
from precontext.text.compaction.fitting import Count, fill
from precontext.text.compaction.relevance import Relevance

GAP = "[…]"

_GAP_TOKENS = 3
_BLOCK_CHARS = 800
_LONGEST_SENTENCE_CHARS = 600
_MATCHES_SHARE = 0.65
_OPENING_SHARE = 0.62
_WEAKEST_MATCH = 0.25


def compact_prose(text: str, max_tokens: int, relevance: Relevance, count: Count) -> str:
    prose = _Prose(text.strip(), max_tokens, relevance, count)
    # Where not even one sentence fits, there may be room for some words.
    return fill(prose.render, max_tokens, count) or _first_words(prose.text, max_tokens, count)


def _first_words(text: str, max_tokens: int, count: Count) -> str:
    words = opening(text, max_tokens, lambda start: count(start + "…"))
    return words + "…" if text and count(words + "…") <= max_tokens else ""


class _Prose:
    """Splits only the blocks that it needs into sentences, so that size costs little."""

    def __init__(self, text: str, max_tokens: int, relevance: Relevance, count: Count) -> None:
        self.text = text
        self._max_tokens = max_tokens
        self._count = cache(count)
        self._blocks = range(-(-len(text) // _BLOCK_CHARS))
        self._sentences = cache(self._split)
        self._matches = self._best_matches(relevance) if relevance else []

    def render(self, allowance: int) -> str:
        kept: set[Span] = set()

        def take(spans: Iterator[Span], room: float, gap_tokens: int = 0) -> int:
            used = 0
            for span in spans:
                if span in kept:
                    continue
                # With the blank before it, as it will be counted in place.
                sentence = self.text[span[0] : span[1]]
                joined = span[0] and self.text[span[0] - 1] == " "
                cost = self._count(" " + sentence if joined else sentence) + gap_tokens
                if used + cost <= room:
                    kept.add(span)
                    used += cost
                elif not gap_tokens:
                    break
            return used

        room = allowance - _GAP_TOKENS
        room -= take(iter(self._matches), room * _MATCHES_SHARE, _GAP_TOKENS)
        room -= take(self._forwards(), room * _OPENING_SHARE)
        room -= take(self._backwards(), room)
        take(self._forwards(), room)
        return self._joined(sorted(kept)) if kept else ""

    def _forwards(self) -> Iterator[Span]:
        return chain.from_iterable(map(self._sentences, self._blocks))

    def _backwards(self) -> Iterator[Span]:
        return chain.from_iterable(self._sentences(block)[::-1] for block in self._blocks[::-1])

    def _best_matches(self, relevance: Relevance) -> list[Span]:
        """The matching sentences, best first, and then those that follow the very best."""
        by_block = relevance.scores(
            self.text[block * _BLOCK_CHARS : (block + 1) * _BLOCK_CHARS + _LONGEST_SENTENCE_CHARS]
            for block in self._blocks
        )
        best = sorted(by_block, key=lambda block: (-by_block[block], block))
        blocks = sorted(islice(best, 4 + self._max_tokens // 60))
        spans = [span for block in blocks for span in self._sentences(block)]
        scores = relevance.scores(self.text[start:end] for start, end in spans)
        for index, score in list(scores.items()):
            if index + 1 < len(spans) and spans[index + 1][0] - spans[index][1] < 4:
                scores[index + 1] = max(scores.get(index + 1, 0), 0.4 * score)
        ranked = sorted(scores, key=lambda index: (-scores[index], index))
        return [spans[index] for index in ranked if scores[index] >= _WEAKEST_MATCH]

    def _split(self, block: int) -> list[Span]:
        """The sentences that start in a block, the long ones in parts."""
        start, end = self._edge(block), self._edge(block + 1)
        sentences = sentence_spans(self.text[start:end])
        return [part for a, b in sentences for part in self._parts(start + a, start + b)]

    def _edge(self, block: int) -> int:
        position = block * _BLOCK_CHARS
        if not 0 < position < len(self.text):
            return min(position, len(self.text))
        ahead = sentence_spans(self.text[position - 20 : position + _LONGEST_SENTENCE_CHARS // 2])
        starts = (position - 20 + start for start, _ in ahead if start >= 20)
        return next(starts, 0) or cut_before(self.text, position)

    def _parts(self, start: int, end: int) -> Iterator[Span]:
        # A character of Chinese is about a token, and one of English a quarter.
        ascii_only = self.text[start:end].isascii()
        longest = max(12, self._max_tokens if ascii_only else self._max_tokens // 3)
        longest = min(longest, _LONGEST_SENTENCE_CHARS)
        while start < end:
            cut = end
            if end - start > longest:
                line_end = self.text.rfind("\n", start, start + longest)
                cut = line_end if line_end > start else cut_before(self.text, start + longest)
                reach = longest
                while cut <= start:  # One long word or number.
                    reach += longest
                    cut = cut_before(self.text, start + reach)
            part = trimmed(self.text, start, min(cut, end))
            if part[0] < part[1]:
                yield part
            start = cut

    def _joined(self, spans: list[Span]) -> str:
        pieces, position = [], 0
        for start, end in [*spans, (len(self.text), len(self.text))]:
            between = self.text[position:start]
            if between and not between.isspace():
                between = f" {GAP} "
            elif len(between) > _LONGEST_SENTENCE_CHARS // 20:
                between = "\n" if "\n" in between else " "
            pieces += [between, self.text[start:end]]
            position = end
        return "".join(pieces).strip()
