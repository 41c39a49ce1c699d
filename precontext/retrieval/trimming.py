"""Picks the part of a passage that best answers a query."""

from collections.abc import Callable, Sequence

from precontext.text.boundaries import Span, opening, sentence_spans
from precontext.text.terms import passage_terms


def best_window(
    text: str, query_terms: Sequence[str], max_tokens: int, count: Callable[[str], int]
) -> Span:
    """The sentence with the most query terms, grown by its neighbours while `count` fits."""
    spans = sentence_spans(text)
    if not spans:
        return 0, 0
    wanted = set(query_terms)
    scores = [len(wanted.intersection(passage_terms(text[start:end]))) for start, end in spans]
    first = last = scores.index(max(scores))

    def fits(first: int, last: int) -> bool:
        inside = first >= 0 and last < len(spans)
        return inside and count(text[spans[first][0] : spans[last][1]]) <= max_tokens

    if not fits(first, last):
        start, end = spans[first]
        return start, start + len(opening(text[start:end], max_tokens, count))
    while True:
        if fits(first, last + 1):
            last += 1
        elif fits(first - 1, last):
            first -= 1
        else:
            return spans[first][0], spans[last][1]
