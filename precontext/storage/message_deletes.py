"""Deleting messages, conversations, users and memories, with all that was derived from them."""

from collections.abc import Sequence

from precontext.schemas.writes import MemoryReference, MessageReference
from precontext.storage import (
    conversations,
    index,
    jobs,
    messages,
    scopes,
    standing_notes,
    summaries,
    tombstones,
)
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection, column, int_array, rows
from precontext.storage.erasures import Deletion, name_of
from precontext.storage.jobs import Author


def delete_message(connection: Connection, author: Author, target: MessageReference) -> list[int]:
    conversation_id, message_id = target.conversation, target.id
    deletion = Deletion(connection, author)
    # Opening it also locks a conversation whose first message is only now being added.
    opened = conversations.open_locked(connection, author.namespace, {conversation_id: None})
    conversation = opened[conversation_id]
    tombstones.leave(connection, author.namespace, [(conversation_id, message_id)])
    keys = column(
        connection,
        "SELECT key FROM precontext.messages WHERE conversation_key = %s::bigint AND id = %s",
        (conversation.key, message_id),
    )
    job_ids = index.remove(connection, author, "message_key", keys)
    if summaries.hide_around(connection, keys):
        job_ids.append(summaries.roll_up_later(connection, author, conversation))
    standing_notes.delete_of_messages(connection, keys)
    connection.execute("DELETE FROM precontext.messages WHERE key = ANY(%s::bigint[])", (keys,))
    if conversation.user is None and conversations.drop(
        connection, [conversation.key], only_empty=True
    ):
        # Its scope and its failed jobs have its id, and no later delete would find them.
        index.drop_owner(connection, author.namespace, conversation.owner)
        jobs.erase_failures(
            connection, author.namespace, jobs.CONVERSATION_KINDS, [conversation.id]
        )
    # A refused message without an id may be an earlier attempt at this one.
    names = [name_of("message", conversation_id, id) for id in (message_id, None)]
    return job_ids + deletion.finish(names[0], names[1:], [conversation.key])


def delete_conversation(connection: Connection, author: Author, conversation_id: str) -> list[int]:
    deletion, name = Deletion(connection, author), name_of("conversation", conversation_id)
    conversation = conversations.find(connection, author.namespace, conversation_id, lock=True)
    if conversation is None:
        return deletion.finish(name)
    job_ids = []
    if conversation.user is None:
        index.drop_owner(connection, author.namespace, conversation.owner)
    else:
        query = "SELECT key FROM precontext.messages WHERE conversation_key = %s::bigint"
        keys = column(connection, query, (conversation.key,))
        job_ids = index.remove(connection, author, "message_key", keys)
        standing_notes.delete_of_messages(connection, keys)
    _bury(connection, author.namespace, [conversation])
    return job_ids + deletion.finish(name)


def delete_user(connection: Connection, author: Author, user: str) -> list[int]:
    deletion = Deletion(connection, author)
    owned = conversations.lock_of_user(connection, author.namespace, user)
    index.drop_owner(connection, author.namespace, scopes.owner_of_messages(None, user))
    standing_notes.delete_of_user(connection, author.namespace, user)
    _bury(connection, author.namespace, owned)
    # A reply that is still on its way has no user on it, and must not start these afresh.
    tombstones.leave(connection, author.namespace, [(each.id, None) for each in owned])
    return deletion.finish(
        name_of("user", user), [name_of("conversation", each.id) for each in owned]
    )


def forget(connection: Connection, author: Author, target: MemoryReference) -> list[int]:
    """Take the fact out of the user's memory, and out of its conversation's summary."""
    deletion = Deletion(connection, author)
    job_ids, keys = [], []
    for conversation_key, message_key, text in standing_notes.forget(
        connection, author.namespace, target
    ):
        for conversation in conversations.lock(connection, [conversation_key]).values():
            keys.append(conversation_key)
            messages.drop_note(connection, message_key, text)
            if summaries.hide_around(connection, [message_key]):
                job_ids.append(summaries.roll_up_later(connection, author, conversation))
    names = [name_of("memory", target.user, id) for id in (target.id, None)]
    return job_ids + deletion.finish(names[0], names[1:], keys)


def _bury(connection: Connection, namespace: str, gone: Sequence[Conversation]) -> None:
    """Delete conversations, and leave a tombstone for each of their messages."""
    names = {conversation.key: conversation.id for conversation in gone}
    query = """
        SELECT conversation_key, id FROM precontext.messages
        WHERE conversation_key = ANY(%s::bigint[])
    """
    found = rows(connection, query, (int_array(names),))
    tombstones.leave(connection, namespace, [(names[key], id) for key, id in found])
    conversations.drop(connection, list(names))
    jobs.erase_failures(connection, namespace, jobs.CONVERSATION_KINDS, [each.id for each in gone])
