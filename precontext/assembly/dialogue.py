"""Reads a conversation's window, and finds the question in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from precontext.assembly.exchanges import Exchange, Turn, exchanges_of, turn_of
from precontext.schemas.errors import NotFound
from precontext.schemas.messages import NewMessage, text_of
from precontext.schemas.requests import AssembleRequest
from precontext.storage import conversations, messages
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection
from precontext.storage.messages import StoredMessage
from precontext.text.markup import end_of_own_blocks, speaker_of
from precontext.text.request_tokens import count_message
from precontext.text.tokens import Tokenizer

LONGEST_WINDOW = 420
"""Only reached while the summary is far behind. What is older can still be recalled."""


@dataclass(frozen=True, slots=True)
class Dialogue:
    conversation: Conversation | None
    window: list[StoredMessage]
    """As stored, after the checkpoint."""
    question: str
    task: Turn
    messages: list[StoredMessage]
    """The window with the caller's recent messages, and without the task."""
    exchanges: list[Exchange]
    keys_after_task: frozenset[int]
    """The messages of a tool loop that the task has started."""

    def earlier_questions(self) -> Iterator[str]:
        """Newest first."""
        return (_own_words(each) for each in reversed(self.messages) if each.role == "user")


def read_dialogue(
    connection: Connection, namespace: str, request: AssembleRequest, tokenizer: Tokenizer
) -> Dialogue:
    conversation = None
    window: list[StoredMessage] = []
    if request.conversation:
        conversation = conversations.find(connection, namespace, request.conversation)
    if conversation:
        conversation.check_user(request.user)
        window = messages.latest(
            connection, conversation.key, conversation.checkpoint, LONGEST_WINDOW
        )
    recent = list(window)
    if request.recent:
        ids = [message.id for message in request.recent]
        known = messages.known_ids(connection, namespace, request.conversation or "", ids)
        recent = _merged(recent, request.recent, known)
    if conversation and not any(each.role == "user" for each in recent):
        # A long tool loop has pushed its own question out of the window.
        recent = messages.last_from_user(connection, conversation.key) + recent
    # A backend that posts whole transcripts posts its system prompt too.
    recent = [each for each in recent if not _repeats_system(each, request.system)]

    position = _position_of_task(recent, request.query)
    if position is not None:
        stored = recent.pop(position)
        question, task = _own_words(stored), turn_of(stored, tokenizer)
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
    return Dialogue(
        conversation, window, question, task, recent, exchanges_of(recent, tokenizer), after
    )


def _merged(
    stored: list[StoredMessage], given: Sequence[NewMessage], known_ids: set[str]
) -> list[StoredMessage]:
    """The caller's version of a message wins, but nothing deleted or summarised comes back."""
    by_id = {message.id: message for message in stored}
    # Without ids, the longest start of the given messages that ends the stored ones has arrived.
    bodies = [message.body() for message in given]
    ends = [each.body for each in stored[-len(given) :]]
    arrived = max(
        count for count in range(len(ends) + 1) if ends[len(ends) - count :] == bodies[:count]
    )
    time = max([datetime.now(UTC), *(each.created_at for each in stored[-1:])])
    for position, (message, body) in enumerate(zip(given, bodies, strict=True)):
        if earlier := by_id.get(message.id):
            if earlier.body != body and not earlier.is_compacted:
                by_id[message.id] = replace(earlier, body=body, tokens=None, notes=None)
        elif message.id not in known_ids and (
            "id" in message.model_fields_set or position >= arrived
        ):
            time = max(time, message.created_at or time)
            by_id[message.id] = StoredMessage(
                -1 - position,
                0,
                message.id,
                1,
                speaker_of(message.role, message.name),
                False,
                None,
                None,
                None,
                body,
                False,
                message.created_at or time,
            )
    return sorted(by_id.values(), key=lambda message: message.created_at)


def _own_words(message: StoredMessage) -> str:
    text = text_of(message.body)
    return text[end_of_own_blocks(text) :]


def _repeats_system(message: StoredMessage, system: str | None) -> bool:
    return message.role in ("system", "developer") and text_of(message.body) == system


def _position_of_task(recent: list[StoredMessage], query: str | None) -> int | None:
    """The last user message, if it is the query and still unanswered, or there is no query."""
    asked = [position for position, each in enumerate(recent) if each.role == "user"]
    if not asked:
        return None
    if query is None:
        return asked[-1]
    is_answered = recent[-1].role == "assistant" and not recent[-1].body.get("tool_calls")
    is_same = _own_words(recent[asked[-1]]).strip() == query.strip()
    return asked[-1] if is_same and not is_answered else None
