"""What a prompt can't know yet."""

from precontext.assembly.data_slot import DataSlot
from precontext.assembly.dialogue import LONGEST_WINDOW, Dialogue
from precontext.assembly.digest import Past
from precontext.schemas.results import Lag
from precontext.schemas.window import WindowPolicy
from precontext.storage import messages, progress
from precontext.storage.database import Connection

_DOCUMENTS_COUNTED_UP_TO = 1_000


def measure_lag(
    connection: Connection,
    namespace: str,
    dialogue: Dialogue,
    past: Past | None,
    data: DataSlot,
    policy: WindowPolicy,
) -> Lag:
    documents = progress.count_unindexed_documents(connection, namespace, _DOCUMENTS_COUNTED_UP_TO)
    datasets = sum(each.is_behind for each in data.datasets)
    conversation, window = dialogue.conversation, dialogue.window
    if conversation is None:
        return Lag(documents, datasets=datasets)
    is_hidden = bool(past and past.is_hidden)
    unindexed = sum(message.counted_with is None for message in window)
    waiting = len(window)
    if is_hidden or waiting == LONGEST_WINDOW:
        unindexed = messages.count_unindexed(connection, conversation.key)
        waiting = messages.count_after(connection, conversation.key, conversation.checkpoint)
    is_due = policy.messages_to_fold([(message.role, message.tokens or 0) for message in window])
    behind = waiting - policy.kept_messages if is_due else 0
    return Lag(documents, unindexed, behind + conversation.folded_count * is_hidden, datasets)
