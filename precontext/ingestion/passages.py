"""From documents and messages to the passages that are indexed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from precontext.inference.protocols import Embedder
from precontext.ingestion.chunking import chunk_spans
from precontext.ingestion.sections import Section, markdown_sections
from precontext.schemas.documents import Format
from precontext.schemas.messages import ChatMessage, text_of
from precontext.schemas.passages import NewPassage
from precontext.text import markup
from precontext.text.boundaries import Span, cut_before
from precontext.text.terms import passage_terms
from precontext.text.tokens import tokenizer_named

_LONGEST_LABEL_TOKENS = 64
# A tool's result can be megabytes of rows. It is stored whole, but only its start is searched.
_SEARCHED_TOOL_RESULT_CHARS = 6_000


@dataclass(frozen=True, slots=True)
class Chunker:
    """Sizes are in the embedder's tokens, and a chunk with its label always fits its window."""

    embedder: Embedder
    chunk_tokens: int
    overlap_tokens: int

    def of_document(self, text: str, title: str | None, format: Format) -> list[NewPassage]:
        sections = markdown_sections(text) if format == "markdown" else [Section(0, len(text))]
        passages = []
        for section in sections:
            heading = " > ".join(section.headings) or None
            label = markup.source_label(title, heading)
            for span, embedded in self._chunks(text, section, label, "\n"):
                shown = markup.source_body(label, text[slice(*span)])
                passages.append(_passage(text, span, heading, embedded, shown))
        if title and not passages:
            passages.append(_passage("", (0, 0), None, title, markup.source_body(title, "")))
        return passages

    def of_message(self, message: ChatMessage) -> list[NewPassage]:
        if message["role"] in ("system", "developer"):
            return []
        text = text_of(message)
        end = (
            cut_before(text, _SEARCHED_TOOL_RESULT_CHARS)
            if message["role"] == "tool"
            else len(text)
        )
        return [
            _passage(text, span, None, embedded, text[slice(*span)])
            for span, embedded in self._chunks(
                text, Section(0, end), message.get("name") or "", ": "
            )
        ]

    def _chunks(
        self, text: str, section: Section, label: str, separator: str
    ) -> Iterator[tuple[Span, str]]:
        """Each chunk's place in the text, and what is embedded for it."""
        prefix, prefix_tokens = self._prefix(label, separator)
        max_tokens = min(self.chunk_tokens, self.embedder.max_tokens - prefix_tokens)
        body = text[section.start_char : section.end_char]
        token_starts = self.embedder.token_starts(body)
        for start, end in chunk_spans(body, token_starts, max_tokens, self.overlap_tokens):
            yield (section.start_char + start, section.start_char + end), prefix + body[start:end]

    def _prefix(self, label: str, separator: str) -> tuple[str, int]:
        if not label:
            return "", 0
        longest = min(_LONGEST_LABEL_TOKENS, self.embedder.max_tokens // 4)
        starts = self.embedder.token_starts(label)
        if len(starts) > longest:
            label = label[: starts[longest]]
        return label + separator, min(len(starts), longest) + 1


def _passage(text: str, span: Span, heading: str | None, embedded: str, shown: str) -> NewPassage:
    tokenizer = tokenizer_named()
    return NewPassage(
        text=text[slice(*span)],
        start_char=span[0],
        end_char=span[1],
        heading=heading,
        embedded_text=embedded,
        terms=Counter(passage_terms(embedded)),
        tokens=tokenizer.count(shown),
        counted_with=markup.counting_label(tokenizer),
    )
