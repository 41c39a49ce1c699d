"""Reads a conversation's recent turns, and finds the question among them."""

from dataclasses import dataclass

from precontext.assembly.exchanges import Exchange, Turn, exchanges_of, turn_of
from precontext.schemas.errors import NotFound
from precontext.schemas.messages import text_of
from precontext.schemas.requests import AssembleRequest
from precontext.storage import conversations, messages
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection
from precontext.storage.messages import StoredMessage
from precontext.text.request_tokens import count_message
from precontext.text.tokens import Tokenizer

_MOST_RECENT_MESSAGES = 200


@dataclass(frozen=True, slots=True)
class Dialogue:
    conversation: Conversation | None
    question: str
    task: Turn
    exchanges: list[Exchange]
    """All but the task."""
    keys_after_task: frozenset[int]
    """The messages of a tool loop that the task has started."""


def read_dialogue(
    connection: Connection, namespace: str, request: AssembleRequest, tokenizer: Tokenizer
) -> Dialogue:
    conversation = None
    recent: list[StoredMessage] = []
    if request.conversation:
        conversation = conversations.find(connection, namespace, request.conversation)
    if conversation:
        conversation.check_user(request.user)
        recent = messages.latest(connection, conversation.key, _MOST_RECENT_MESSAGES)
        if recent and not any(each.body["role"] == "user" for each in recent):
            recent = messages.last_from_user(connection, conversation.key) + recent
    # A backend that posts whole transcripts posts its system prompt too.
    recent = [each for each in recent if not _repeats_system(each, request.system)]

    position = _position_of_task(recent, request.query)
    if position is not None:
        stored = recent.pop(position)
        question, task = text_of(stored.body), turn_of(stored, tokenizer)
        if request.query is not None and isinstance(stored.body["content"], str):
            task = task.rewritten(tokenizer, content=request.query)
        after = frozenset(each.key for each in recent[position:])
    elif request.query is not None:
        message = {"role": "user", "content": request.query}
        question, task = request.query, Turn(message, count_message(message, tokenizer))
        after = frozenset()
    else:
        raise NotFound(
            f"The conversation {request.conversation!r} has no user message to answer. "
            "Pass a query, or add the message first."
        )
    return Dialogue(conversation, question, task, exchanges_of(recent, tokenizer), after)


def _repeats_system(message: StoredMessage, system: str | None) -> bool:
    return message.body["role"] in ("system", "developer") and text_of(message.body) == system


def _position_of_task(recent: list[StoredMessage], query: str | None) -> int | None:
    """The last user message, if it is the query and still unanswered, or there is no query."""
    asked = [position for position, each in enumerate(recent) if each.body["role"] == "user"]
    if not asked:
        return None
    if query is None:
        return asked[-1]
    last = recent[-1].body
    is_answered = last["role"] == "assistant" and not last.get("tool_calls")
    is_same = text_of(recent[asked[-1]].body).strip() == query.strip()
    return asked[-1] if is_same and not is_answered else None
