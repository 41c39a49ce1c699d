"""Overlapping chunks that end where the text itself pauses."""

import re
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from precontext.text.boundaries import Span, cut_before, sentence_spans, trimmed

# A chunk that is tokenized alone can come out a little longer than it was within its text.
_MARGIN_TOKENS = 4

_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n\s*")
_CLAUSE_END = re.compile(r"[，、：]|[,;:]\s+|\n\s*")
_WORD_END = re.compile(r"\s+")


def chunk_spans(
    text: str,
    token_starts: Sequence[int],
    max_tokens: int,
    overlap_tokens: int,
    code: Sequence[Span],
) -> Iterator[Span]:
    """Spans that cover all but the blanks of the text. Each repeats up to `overlap_tokens`."""

    def position(token: int) -> int:
        return token_starts[token] if token < len(token_starts) else len(text)

    def fits(span: Span) -> bool:
        return bisect_left(token_starts, span[1]) - bisect_left(token_starts, span[0]) <= size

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
                text, code, earliest, position(first + size * 17 // 20), position(first + size)
            )
            end = _outside(code, end, covered, fits)
        if text[covered:end].strip():
            yield trimmed(text, start, end)
        if end == len(text):
            return
        last = bisect_left(token_starts, end)
        earliest = max(start + 1, position(max(0, last - overlap_tokens)))
        start = _best_start(text, code, earliest, position(max(0, last - overlap_tokens // 3)), end)
        if any(
            block_start < start < block_end <= end or block_start == end
            for block_start, block_end in code
        ):
            start = end  # No overlap that starts within code, or that would crowd a block out.
        covered = end


def _outside(code: Sequence[Span], end: int, covered: int, fits: Callable[[Span], bool]) -> int:
    """Move an end to before the block that it would divide, if a chunk can hold that whole."""
    return next((span[0] for span in code if covered < span[0] < end < span[1] and fits(span)), end)


def _best_end(text: str, code: Sequence[Span], earliest: int, full: int, latest: int) -> int:
    for pauses in _pauses(text, code, earliest, latest):
        # Choosing by content, not position, lets the chunks after an edit fall back into step.
        if nearly_full := [pause for pause in pauses if pause >= full]:
            return min(nearly_full, key=lambda at: zlib.crc32(text[at : at + 32].encode()))
        if pauses:
            return pauses[-1]
    return max(earliest, cut_before(text, latest))


def _best_start(text: str, code: Sequence[Span], earliest: int, latest: int, end: int) -> int:
    if earliest >= end:
        return end
    finer = islice(_pauses(text, code, earliest, latest), 1, None)
    return next((pauses[0] for pauses in finer if pauses), max(earliest, cut_before(text, latest)))


def _pauses(text: str, code: Sequence[Span], earliest: int, latest: int) -> Iterator[list[int]]:
    """Places in the range where a paragraph starts; then a sentence, a clause and a word."""
    before = max(0, earliest - 16)
    around = text[before : latest + 16]
    nearby = [span for span in code if span[0] < latest and span[1] > earliest]

    def within(offsets: Iterator[int]) -> list[int]:
        places = (before + at for at in offsets if earliest <= before + at <= latest)
        return [at for at in places if is_allowed(at)]

    def is_allowed(at: int) -> bool:
        """Code that has to be divided is divided between its lines."""
        return not any(start < at < end for start, end in nearby) or text[
            max(0, at - 80) : at
        ].rstrip(" \t").endswith("\n")

    yield within(match.end() for match in _PARAGRAPH_END.finditer(around))
    yield within(start for start, _ in sentence_spans(around)[1:])
    yield within(match.end() for match in _CLAUSE_END.finditer(around))
    yield within(match.end() for match in _WORD_END.finditer(around))
