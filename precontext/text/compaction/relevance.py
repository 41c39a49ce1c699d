"""Which of many pieces of text match a query, without splitting them into terms."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

from precontext.schemas.values import clean_text
from precontext.text.terms import query_terms

_MAX_QUERY_CHARS = 2_000
_MAX_TERMS = 48
# A shorter term would be found inside unrelated words.
_INFIX_CHARS = 4
_HAN_PAIR = re.compile(r"(?=([\u3400-\u9fff]{2}))")
_JOINED_ID = re.compile(r"[a-z0-9]+(?:[-:.@/][a-z0-9]+)+")


class Relevance:
    """False if there is no query."""

    def __init__(self, query: str) -> None:
        query = clean_text(query[:_MAX_QUERY_CHARS])
        # The stem of "policy" is "polici". Terms are simplified Chinese, which the text may not be.
        stems = [re.sub(r"(?<=[a-z]{3})i$", "", term) for term in query_terms(query)]
        terms = dict.fromkeys(
            [*_JOINED_ID.findall(query.casefold()), *stems, *_HAN_PAIR.findall(query)]
        )
        longest = sorted(terms, key=len, reverse=True)[:_MAX_TERMS]
        self._patterns = {term: _pattern(term) for term in longest}

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def scores(self, pieces: Iterable[str]) -> dict[int, float]:
        """A score up to 1 for the index of each piece that matches. Rare terms count most."""
        if not self:
            return {}
        folded = [piece.casefold() for piece in pieces]
        scores: dict[int, float] = defaultdict(float)
        for term, pattern in self._patterns.items():
            found = [i for i, text in enumerate(folded) if term in text and pattern.search(text)]
            weight = math.log((len(folded) + 1) / (len(found) + 0.5))
            if len(term) == 1 and not term.isdigit():
                weight /= 4
            for index in found:
                scores[index] += weight
        best = max(scores.values(), default=1)
        return {index: score / best for index, score in scores.items()}


def _pattern(term: str) -> re.Pattern[str]:
    """The term comes first, so that the search can skip ahead to it."""
    literal = re.escape(term)
    before = after = ""
    if term[0].isdigit():
        before = rf"(?<!\d{literal})"
    elif term.isascii() and len(term) < _INFIX_CHARS:
        before, after = rf"(?<![a-z]{literal})", r"(?!(?!(?:e?s|ed|ing)\b)[a-z])"
    return re.compile(literal + before + (r"(?!\d)" if term[-1].isdigit() else after))
