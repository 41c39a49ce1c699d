"""Reads a conversation's window, and finds the question in it."""

from collections.abc import Iterator
from dataclasses import dataclass

from precontext.assembly.exchanges import Exchange, Turn, exchanges_of, turn_of
from precontext.assembly.recent import merge_recent
from precontext.schemas.budget import Budget
from precontext.schemas.errors import NotFound
from precontext.schemas.messages import text_of
from precontext.schemas.requests import AssembleRequest
from precontext.schemas.window import WindowPolicy
from precontext.storage import conversations, messages, summaries
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection
from precontext.storage.messages import StoredMessage
from precontext.text.markup import end_of_own_blocks
from precontext.text.request_tokens import count_message
from precontext.text.tokens import Tokenizer

LONGEST_WINDOW = 420
"""Only reached while the summary is far behind. What is older can still be recalled."""

_ROOM_FOR_THE_SUMMARY = 400
_MOST_LEAVES = 16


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
    connection: Connection,
    namespace: str,
    request: AssembleRequest,
    budget: Budget,
    policy: WindowPolicy,
    tokenizer: Tokenizer,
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
    if conversation and conversation.leaf_count:
        recent[:0] = _before_the_checkpoint(connection, conversation, window, budget, policy)
    if request.recent:
        ids = [message.id for message in request.recent]
        known = messages.known_ids(connection, namespace, request.conversation or "", ids)
        recent = merge_recent(recent, request.recent, known)
    if conversation and not any(each.role == "user" for each in recent):
        recent[:0] = _rest_of_the_loop(connection, conversation, recent)
    # A backend that posts whole transcripts posts its system prompt too.
    recent = [each for each in recent if not _repeats_system(each, request.system)]

    position = _position_of_task(recent, request.query)
    if position is not None:
        stored = recent.pop(position)
        question, task = _own_words(stored), turn_of(stored, tokenizer)
        if isinstance(stored.body["content"], str):  # The question stands verbatim.
            task = task.rewritten(
                tokenizer, content=request.query or question or task.message["content"]
            )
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
        conversation, window, question, task, recent, exchanges_of(recent, after, tokenizer), after
    )


def _before_the_checkpoint(
    connection: Connection,
    conversation: Conversation,
    window: list[StoredMessage],
    budget: Budget,
    policy: WindowPolicy,
) -> list[StoredMessage]:
    """Summarised messages that are better shown, taken a whole leaf at a time.

    A few long messages also bring on a checkpoint, and stay for as long as they fit. A history
    slot above the default asks for more turns, and gets them.
    """
    turns = [message for message in window if message.role != "tool"]
    tokens = sum(message.tokens or 0 for message in turns)
    tool_room = min(budget.tool, budget.total) - sum(each.tokens or 0 for each in window) + tokens
    room = min(budget.history, budget.total) - _ROOM_FOR_THE_SUMMARY
    places = policy.kept_messages + policy.checkpoint_messages - 1 - len(turns)
    if budget.history > Budget().history:
        # Against the largest that the window gets, so that its start moves only at checkpoints.
        tokens, places = max(tokens, 2 * policy.checkpoint_tokens), LONGEST_WINDOW
    start = None
    for after, (count, size, tool_size) in summaries.latest_leaves(
        connection, conversation.key, _MOST_LEAVES
    ):
        tokens, tool_room, places = tokens + size, tool_room - tool_size, places - count
        if tokens > room or tool_room < 0 or places < 0:
            break
        start = after
    return (
        messages.between(connection, conversation.key, start, conversation.checkpoint)
        if start
        else []
    )


def _rest_of_the_loop(
    connection: Connection, conversation: Conversation, recent: list[StoredMessage]
) -> list[StoredMessage]:
    """A long tool loop has pushed its own question, and its first steps, out of the window."""
    task = messages.last_from_user(connection, conversation.key)
    if not task:
        return []
    present = {message.key for message in recent}
    steps = messages.latest(connection, conversation.key, task[0].position, LONGEST_WINDOW)
    return [message for message in task + steps if message.key not in present]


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
