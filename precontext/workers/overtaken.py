"""Events that a delete has overtaken: published before it, but still in their stream."""

from collections.abc import Container, Sequence
from typing import Any

from precontext.schemas.messages import MessageBatch
from precontext.storage import conversations, erasures, tombstones
from precontext.storage.database import Connection
from precontext.storage.erasures import name_of
from precontext.workers import streams
from precontext.workers.erasure_jobs import places_of
from precontext.workers.event_names import Names


def deleted_since(
    connection: Connection, client: Any, namespace: str, events: Sequence[tuple[bytes, Names]]
) -> list[set[str]]:
    """For each entry's id and names: those that were deleted after it was published."""
    asked = {name for _, names in events for name in names.whole + names.items}
    # A delete that came by the bus is in order with its stream already.
    found = [
        each for each in erasures.lock_deletions(connection, namespace, asked) if not each.entry
    ]
    places = places_of(found, client, connection) if found else []
    until = dict(sorted(zip((each.name for each in found), places, strict=True)))
    return [
        {
            name
            for name in names.whole + names.items
            if name in until and streams.place_of(entry_id, if_unknown=streams.LAST) <= until[name]
        }
        for entry_id, names in events
    ]


def bury(connection: Connection, namespace: str, batch: MessageBatch, gone: Container[str]) -> None:
    """Leave the tombstones that the delete would have left, had these messages been stored."""
    conversation = batch.conversation
    names: list[tombstones.Name] = [(conversation, each.id) for each in batch.messages]
    if name_of("conversation", conversation) in gone:
        tombstones.leave(connection, namespace, names)
    if name_of("user", batch.user) in gone and not conversations.find(
        connection, namespace, conversation
    ):
        tombstones.leave(connection, namespace, [*names, (conversation, None)])
