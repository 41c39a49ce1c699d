"""Holds any summariser's results to their sizes."""

from collections.abc import Iterable
from dataclasses import replace

import regex

from precontext.ingestion.document_summaries.protocol import PARTIAL_TOKENS
from precontext.schemas.document_summaries import SIZES, Partial, Size
from precontext.schemas.values import clean_text
from precontext.text.boundaries import opening, sentence_spans
from precontext.text.markup import one_line
from precontext.text.tokens import tokenizer_named

_ASIDE = regex.compile(r" \([^()]{1,100}\)|(?<=\p{Han})[（(][^（）()]{1,60}[）)]")
_CLAUSE_END = regex.compile(r"[,;:](?= )|[，；：]| (?=(?:and|that|which|to|by|with|in|for) )")


def bounded(partial: Partial) -> Partial:
    """If it is too long, every point gives up the same share."""
    if len(partial.text.encode()) <= PARTIAL_TOKENS:
        return partial
    count = tokenizer_named().count
    tokens = [count(point.text) + 1 for point in partial.points]
    total = sum(tokens)
    if total <= PARTIAL_TOKENS:
        return partial
    points = (
        point._replace(text=shortened(point.text, size * PARTIAL_TOKENS // total - 1))
        for point, size in zip(partial.points, tokens, strict=True)
    )
    kept = tuple(point for point in points if point.text)
    if not kept:
        return Partial.of_text(shortened(partial.text, PARTIAL_TOKENS))
    return replace(partial, points=kept)


def stored_sizes(texts: Iterable[str]) -> list[Size]:
    """Smallest first. The first is one line, and the last is within the largest size."""
    count = tokenizer_named().count
    sizes = set()
    for text in {clean_text(text).strip() for text in texts} - {""}:
        if (tokens := count(text)) > SIZES[-1]:
            text = shortened(text, SIZES[-1])
            tokens = count(text)
        sizes.add(Size(text, tokens))
    ordered = sorted(sizes, key=lambda size: (size.tokens, size.text))
    if ordered and ordered[0].tokens > SIZES[0]:
        line = shortened(one_line(ordered[0].text), SIZES[0])
        ordered.insert(0, Size(line, count(line)))
    return ordered


def shortened(text: str, max_tokens: int) -> str:
    """Ends with a sentence if it can, or else with a clause and an ellipsis."""
    count = tokenizer_named().count
    if count(text) <= max_tokens or count(text := _ASIDE.sub("", text)) <= max_tokens:
        return text
    start = opening(text, max_tokens - 1, count)
    half = len(start) // 2
    sentences = [text[:end] for _, end in sentence_spans(start)[:-1] if end > half]
    clauses = [text[: end.start()].rstrip(",") + "…" for end in _CLAUSE_END.finditer(start, half)]
    choices = [*sentences[-1:], *clauses[-1:], start and start + "…"]
    return next((each for each in choices if count(each) <= max_tokens), start)
