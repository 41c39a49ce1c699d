"""Overlapping chunks that end where the text itself pauses."""

import re
import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from precontext.text.boundaries import Span, cut_before, sentence_spans, trimmed

# A chunk that is tokenized alone can come out a little longer than it was within its text.
_MARGIN_TOKENS = 4

_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n\s*")
_CLAUSE_END = re.compile(r"[，、：]|[,;:]\s+|\n\s*")
_WORD_END = re.compile(r"\s+")


def chunk_spans(
    text: str, token_starts: Sequence[int], max_tokens: int, overlap_tokens: int
) -> Iterator[Span]:
    """Spans that cover all but the blanks of the text. Each repeats up to `overlap_tokens`."""

    def position(token: int) -> int:
        return token_starts[token] if token < len(token_starts) else len(text)

    size = max(1, max_tokens - _MARGIN_TOKENS)
    overlap_tokens = min(overlap_tokens, size // 2)
    start, covered = 0, 0
    while covered < len(text):
        first = bisect_left(token_starts, start)
        if len(token_starts) - first <= size:
            end = len(text)
        else:
            earliest = max(position(first + size * 3 // 5), covered + 1)
            end = _best_end(
                text, earliest, position(first + size * 17 // 20), position(first + size)
            )
        if text[covered:end].strip():
            yield trimmed(text, start, end)
        last = bisect_left(token_starts, end)
        earliest = max(start + 1, position(max(0, last - overlap_tokens)))
        start = _best_start(text, earliest, position(max(0, last - overlap_tokens // 3)), end)
        covered = end


def _best_end(text: str, earliest: int, full: int, latest: int) -> int:
    for pauses in _pauses(text, earliest, latest):
        # Choosing by content, not position, lets the chunks after an edit fall back into step.
        if nearly_full := [pause for pause in pauses if pause >= full]:
            return min(nearly_full, key=lambda at: zlib.crc32(text[at : at + 32].encode()))
        if pauses:
            return pauses[-1]
    return max(earliest, cut_before(text, latest))


def _best_start(text: str, earliest: int, latest: int, end: int) -> int:
    if earliest >= end:
        return end
    _, *finer = _pauses(text, earliest, latest)
    return next((pauses[0] for pauses in finer if pauses), max(earliest, cut_before(text, latest)))


def _pauses(text: str, earliest: int, latest: int) -> Iterator[list[int]]:
    """Places in the range where a paragraph starts; then a sentence, a clause and a word."""
    before = max(0, earliest - 16)
    around = text[before : latest + 16]

    def within(offsets: Iterator[int]) -> list[int]:
        return [before + at for at in offsets if earliest <= before + at <= latest]

    yield within(match.end() for match in _PARAGRAPH_END.finditer(around))
    yield within(start for start, _ in sentence_spans(around)[1:])
    yield within(match.end() for match in _CLAUSE_END.finditer(around))
    yield within(match.end() for match in _WORD_END.finditer(around))
