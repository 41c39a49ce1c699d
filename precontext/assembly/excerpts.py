"""A passage on its way into a prompt, and the sizes that it can step down to."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from precontext.retrieval.trimming import best_window, unit_scores
from precontext.schemas.passages import Unit
from precontext.schemas.requests import OwnPassage
from precontext.storage.passages import DocumentPassage
from precontext.text import markup
from precontext.text.boundaries import Span, code_spans, cut_before, trimmed, units_of
from precontext.text.terms import passage_terms
from precontext.text.tokens import Tokenizer

_TAG_TOKENS = 12


@dataclass
class Excerpt:
    kind: Literal["document", "context"]
    label: str
    text: str
    tokens: int
    """Of its whole body in a prompt."""
    idf: Mapping[str, float]
    score: float | None
    document_id: str | None
    title: str | None
    metadata: dict[str, Any]
    stored: DocumentPassage | None = None
    compressed: tuple[str, int] | None = None
    """The body that stands in for the whole, and its tokens."""

    @classmethod
    def of_document(
        cls, passage: DocumentPassage, score: float, idf: Mapping[str, float], tokenizer: Tokenizer
    ) -> "Excerpt":
        label = markup.source_label(passage.title, passage.heading)
        tokens = passage.tokens
        if passage.counted_with != markup.counting_label(tokenizer):
            tokens = tokenizer.count(markup.source_body(label, passage.text, passage.page))
        origin = (passage.document_id, passage.title, passage.metadata)
        return cls("document", label, passage.text, tokens, idf, score, *origin, passage)

    @classmethod
    def of_caller(
        cls, passage: OwnPassage, idf: Mapping[str, float], tokenizer: Tokenizer
    ) -> "Excerpt":
        label = passage.title or ""
        tokens = tokenizer.count(markup.source_body(label, passage.text))
        origin = (passage.id, passage.title, passage.metadata or {})
        return cls("context", label, passage.text, tokens, idf, None, *origin)

    @property
    def start_char(self) -> int:
        return self.stored.start_char if self.stored else 0

    @property
    def page(self) -> int | None:
        return self.stored.page if self.stored else None

    @property
    def whole(self) -> Span:
        return 0, len(self.text)

    @property
    def whole_tokens(self) -> int:
        return self.compressed[1] if self.compressed else self.tokens

    @cached_property
    def units(self) -> list[Unit]:
        if self.stored:
            return self.stored.units
        return units_of(self.text, self.whole, code_spans(self.text))

    @cached_property
    def chars_per_token(self) -> float:
        return (len(self.text) + len(self.label) + 1) / max(1, self.tokens - _TAG_TOKENS // 2)

    def estimate(self, text_tokens: float) -> float:
        """The tokens of a piece that shows so much of the text."""
        return _TAG_TOKENS + len(self.label) / self.chars_per_token + text_tokens

    def window(self, text_tokens: float) -> Span:
        """Its best sentences. They pass the size only if the best one alone does."""
        if not self.units:
            return 0, 0
        return best_window(self.units, self._scores, text_tokens * self.chars_per_token)

    def line(self, text_tokens: float) -> Span:
        """The start of its best sentence. Code is shown whole or not at all."""
        if not self.units:
            return 0, 0
        start, end, is_code = self.units[self._scores.index(max(self._scores))]
        limit = start + int(text_tokens * self.chars_per_token)
        if end <= limit:
            return start, end
        return trimmed(
            self.text, start, start if is_code else max(start, cut_before(self.text, limit))
        )

    @cached_property
    def _scores(self) -> list[float]:
        if self.stored:
            return unit_scores(self.stored.term_lines, self.idf)
        lines = (" ".join(passage_terms(self.text[start:end])) for start, end, _ in self.units)
        return unit_scores("\n".join(["", *lines]), self.idf)
