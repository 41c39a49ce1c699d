"""Dropping the least informative words of prose, as in LLMLingua-2 (Pan et al., 2024)."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from statistics import fmean

from precontext.inference.protocols import Compressor
from precontext.ingestion.droppable import droppable_words
from precontext.schemas.passages import Unit
from precontext.text.boundaries import Span

# Raise this when a change to the rules should replace what is stored.
RULES = 1


def compress(text: str, units: Sequence[Unit], compressor: Compressor, threshold: float) -> str:
    """Without the words whose chance of being needed is below the threshold. Nothing is added."""
    worths = word_worths(text, units, compressor)
    return without(text, [span for span, worth in worths.items() if worth < threshold])


def word_worths(text: str, units: Sequence[Unit], compressor: Compressor) -> dict[Span, float]:
    """Of the words that may be dropped. Text that has none never reaches the model."""
    readable = [unit for unit in units if compressor.knows(text[unit[0] : unit[1]])]
    words = droppable_words(text, readable)
    tokens = compressor.weigh(text) if words else []
    starts, ends = [each.start_char for each in tokens], [each.end_char for each in tokens]
    worths = {}
    for start, end in words:
        own = tokens[bisect_right(ends, start) : bisect_left(starts, end)]
        # A word that the vocabulary lacks is a term, or a name in lower case such as "kubectl".
        if len(own) == 1 or (own and not text[start].isascii()):
            worths[start, end] = fmean(token.worth for token in own)
    return worths


def without(text: str, words: Iterable[Span]) -> str:
    """Each word leaves with one space. Line breaks and punctuation stay."""
    kept, position = "", 0
    for start, end in sorted(words):
        kept += text[position:start]
        position = end
        if text[start].isascii() and text[end : end + 1] == " ":
            position += 1
        elif text[start].isascii():
            kept = kept.removesuffix(" ")
    return kept + text[position:]
