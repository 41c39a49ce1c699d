"""Every write by its name: its arguments, and how it is stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from precontext.schemas.datasets import NewDataset, RowBatch
from precontext.schemas.documents import NewDocument
from precontext.schemas.messages import MessageBatch
from precontext.schemas.usage import NewUsage
from precontext.schemas.validation import checking
from precontext.schemas.writes import (
    ById,
    DocumentBatch,
    MemoryReference,
    MessageReference,
    NewMemory,
)
from precontext.storage import (
    dataset_writes,
    documents,
    message_deletes,
    message_writes,
    standing_notes,
    usage,
)
from precontext.storage.database import Connection
from precontext.storage.erasures import Deletion, Thing, name_of
from precontext.storage.jobs import Author

Arguments = TypeVar("Arguments", bound=BaseModel)


@dataclass(frozen=True)
class Write(Generic[Arguments]):
    model: type[Arguments]
    store: Callable[[Connection, Author, Arguments], list[int]]
    """Returns the ids of the jobs that finish the write."""


def _erasing(
    thing: Thing, delete: Callable[[Connection, Author, str], list[int]]
) -> Callable[[Connection, Author, ById], list[int]]:
    def store(connection: Connection, author: Author, target: ById) -> list[int]:
        deletion = Deletion(connection, author)
        job_ids = delete(connection, replace(author, limits=None), target.id)
        return job_ids + deletion.finish(name_of(thing, target.id))

    return store


WRITES: dict[str, Write[Any]] = {
    "add_document": Write(NewDocument, lambda db, by, new: documents.put(db, by, [new])),
    "add_documents": Write(DocumentBatch, lambda db, by, new: documents.put(db, by, new.documents)),
    "delete_document": Write(ById, _erasing("document", documents.delete)),
    "add_messages": Write(MessageBatch, lambda db, by, new: message_writes.put(db, by, [new])),
    "delete_message": Write(MessageReference, message_deletes.delete_message),
    "pin": Write(MessageReference, lambda db, by, it: message_writes.set_pinned(db, by, it, True)),
    "unpin": Write(
        MessageReference, lambda db, by, it: message_writes.set_pinned(db, by, it, False)
    ),
    "delete_conversation": Write(
        ById, lambda db, by, it: message_deletes.delete_conversation(db, by, it.id)
    ),
    "add_dataset": Write(NewDataset, dataset_writes.put),
    "append_rows": Write(RowBatch, dataset_writes.append),
    "delete_dataset": Write(ById, _erasing("dataset", dataset_writes.delete)),
    "remember": Write(NewMemory, standing_notes.remember),
    "forget": Write(MemoryReference, message_deletes.forget),
    "delete_user": Write(ById, lambda db, by, it: message_deletes.delete_user(db, by, it.id)),
    "record_usage": Write(NewUsage, usage.record),
}


def check_arguments(name: str, arguments: Mapping[str, Any]) -> Any:
    with checking(f"arguments of {name}"):
        return WRITES[name].model.model_validate(arguments)
