"""A prompt, with the text of its pieces and with what it left out."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from precontext.assembly.allocation import as_budget
from precontext.assembly.data_slot import DataSlot
from precontext.assembly.dialogue import read_dialogue
from precontext.assembly.prompt import assemble
from precontext.client import Precontext
from precontext.retrieval.hybrid import Query
from precontext.schemas.budget import Budget
from precontext.schemas.messages import text_of, text_with_calls
from precontext.schemas.requests import AssembleRequest
from precontext.schemas.results import Context, Source
from precontext.schemas.validation import checking
from precontext.server.inspector.candidates import candidates
from precontext.storage import conversations, messages, scopes, standing_notes
from precontext.storage.database import Connection
from precontext.text.tokens import tokenizer_for

_SOURCE = re.compile(r'<source id="(\d+)"[^\n]*\n(.*?)\n</source>\n', re.DOTALL)
_PREVIEW_CHARS = 600


def explain(
    client: Precontext, /, budget: Budget | int | None = None, **arguments: Any
) -> dict[str, Any]:
    """Takes the arguments of `assemble`. All of the answer is from one snapshot."""
    with checking("request"):
        request = AssembleRequest.model_validate(arguments)
    return client._database.read(lambda db: _explain(db, client, request, budget))


def _explain(
    connection: Connection,
    client: Precontext,
    request: AssembleRequest,
    given_budget: Budget | int | None,
) -> dict[str, Any]:
    namespace, settings = client.namespace, client.settings
    context = assemble(connection, namespace, request, given_budget, settings)
    tokenizer = tokenizer_for(request.model)
    budget = as_budget(given_budget, tokenizer.profile.window_tokens)
    dialogue = read_dialogue(connection, namespace, request, budget, settings.window, tokenizer)
    query = Query.analysed(dialogue.question, dialogue.earlier_questions(), settings, False)
    data = DataSlot.read(connection, namespace, request.datasets or [], dialogue.question)
    target = scopes.searchable(connection, namespace, [scopes.DOCUMENTS]).get(scopes.DOCUMENTS)
    cited, found, not_searched = _cited_texts(context), [], None
    if not (target and target.scope.passage_count):
        not_searched = "This namespace has no indexed documents."
    elif query is None:
        not_searched = "The question has nothing to look for, so no document was searched."
    elif not data.wants_recall:
        not_searched = "The question is about the datasets, so no document was searched."
    else:
        found = candidates(connection, target, query, request.where, context.sources, cited)
    user = dialogue.conversation.user if dialogue.conversation else request.user
    return {
        "context": context,
        "texts": _texts(connection, namespace, user, context.sources, cited),
        "question": dialogue.question,
        "searched_for": query and query.text,
        "not_searched": not_searched,
        "candidates": found,
        "is_new_conversation": bool(request.conversation and not dialogue.conversation),
    }


def _cited_texts(context: Context) -> dict[int, str]:
    """Sources stand before the question, which may imitate them."""
    count = sum(source.citation is not None for source in context.sources)
    task = text_of(context.messages[context.prefix.messages])
    return {int(citation): text for citation, text in _SOURCE.findall(task)[:count]}


def _texts(
    connection: Connection,
    namespace: str,
    user: str | None,
    sources: list[Source],
    cited: Mapping[int, str],
) -> list[str | None]:
    """For each source: a passage as the prompt has it, a memory, or the start of its message."""
    notes = standing_notes.memories(connection, namespace, user) if user else []
    remembered = {note.id: note.text for note in notes}

    @cache
    def said_in(conversation: str) -> dict[str, str]:
        found = conversations.find(connection, namespace, conversation)
        stored = messages.all_of(connection, found.key) if found else []
        return {message["id"]: text_with_calls(message) for message in stored}

    def text(source: Source) -> str | None:
        if source.citation:
            return cited.get(source.citation)
        if source.memory_id:
            return remembered.get(source.memory_id)
        if not (source.conversation and source.message_id):
            return None
        said = said_in(source.conversation).get(source.message_id, "")
        said = said[source.start_char : source.end_char]
        return said[:_PREVIEW_CHARS] + "…" * (len(said) > _PREVIEW_CHARS)

    return [text(source) for source in sources]
