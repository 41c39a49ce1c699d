"""The tool `read_source`, with which a model reads on from an excerpt."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from precontext.retrieval.documents import Where
from precontext.schemas.errors import NotFound
from precontext.schemas.messages import text_of
from precontext.schemas.results import Source
from precontext.schemas.tools import ToolResult
from precontext.schemas.validation import checking
from precontext.schemas.values import Id
from precontext.storage import documents, messages
from precontext.storage.database import Connection
from precontext.text import markup
from precontext.text.boundaries import opening, sentence_spans
from precontext.text.tokens import tokenizer_named

NAME = "read_source"
DEFINITION: dict[str, Any] = {
    "type": "function",
    "function": {
        "name": NAME,
        "description": "Read the full text of a <source> or of a shortened tool result.",
        "parameters": {
            "type": "object",
            "properties": {
                "id": {"type": "integer", "description": "The id of the <source> tag."},
                "message": {"type": "string", "description": "Or a shortened result's message."},
                "offset": {
                    "type": "integer",
                    "description": "Where to go on reading; 0 for the start.",
                },
            },
        },
    },
}

_PAGE_TOKENS = 1_200
_PAGE_CHARS = 10_000
_CHARS_BEFORE_AN_EXCERPT = 600


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: int | None = None
    document: Id | None = None
    conversation: Id | None = None
    message: Id | None = None
    offset: int | None = Field(default=None, ge=0, lt=2**30)


@dataclass(frozen=True, slots=True)
class Readable:
    """What one request lets its model read."""

    sources: Sequence[Source] = ()
    where: Where = None
    conversation: str | None = None
    """None for any; a request without a conversation has "", which names none."""
    datasets: Sequence[str] | None = None
    """None for all."""


def read_source(
    connection: Connection, namespace: str, arguments: Mapping[str, Any], readable: Readable
) -> ToolResult:
    """One page of a document that the request's filter admits now, or of a tool's result."""
    with checking(f"arguments of {NAME}"):
        asked = _Arguments.model_validate(
            {name: each for name, each in arguments.items() if each != ""}
        )
    start = asked.offset or 0
    if asked.message is not None:
        conversation = (
            asked.conversation or "" if readable.conversation is None else readable.conversation
        )
        body = messages.original(connection, namespace, conversation, asked.message)
        if body is None:
            raise NotFound("This conversation has no such message.")
        whole = text_of(body)
        return _page("", whole[start : start + _PAGE_CHARS], start, len(whole))

    document_id = asked.document
    if document_id is None:
        cited = {
            each.citation: each
            for each in readable.sources
            if each.citation and each.kind != "context"
        }
        if asked.id is None or asked.id not in cited:
            raise NotFound(f"No source with that id can be read. These can: {sorted(cited)}.")
        document_id = cited[asked.id].document_id or ""
        if asked.offset is None:
            start = max(0, (cited[asked.id].start_char or 0) - _CHARS_BEFORE_AN_EXCERPT)
    found = documents.read_span(
        connection, namespace, document_id, readable.where, start, _PAGE_CHARS
    )
    if found is None:
        raise NotFound("That document doesn't exist, or this request may not read it.")
    title, text, length = found
    skipped = (
        _start_of_a_sentence(text[:_CHARS_BEFORE_AN_EXCERPT])
        if start and asked.offset is None
        else 0
    )
    return _page(markup.one_line(title or ""), text[skipped:], start + skipped, length)


def handle_of(message_id: str) -> str:
    """Goes before a shortened result."""
    quoted = markup.escape(json.dumps(message_id, ensure_ascii=False))
    return f"[Shortened. {NAME} has it whole, as message {quoted}.]\n"


def _page(title: str, text: str, start: int, length: int) -> ToolResult:
    if start >= length > 0:
        raise NotFound(f"The text has only {length} characters. Use a smaller offset.")
    page = opening(text, _PAGE_TOKENS, tokenizer_named().count)
    if not text[len(page) :].strip():
        page = text
    end = start + len(page)
    place = f"{markup.READ_SOURCE_OPENING}{start} to {end} of {length}] {title}".rstrip()
    more = f"\n[More follows: call again with offset {end}.]" if end < length else ""
    return ToolResult(markup.escape_lightly(f"{place}\n{page}{more}"))


def _start_of_a_sentence(text: str) -> int:
    spans = sentence_spans(text)
    return spans[1][0] if len(spans) > 1 else len(text)
