"""What an event is about, read from its JSON alone, since a dead letter's may not be valid."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from precontext.schemas.errors import InvalidInput
from precontext.schemas.values import check_id, clean_text
from precontext.schemas.writes import NewMemory
from precontext.storage.erasures import name_of
from precontext.storage.writes import WRITES

_LIST_OF = {"add_documents": "documents", "add_messages": "messages"}


@dataclass(frozen=True, slots=True)
class Names:
    """As `erasures.name_of` gives them."""

    whole: list[str]
    """Erasing one of these takes all of the event."""
    items: list[str] = field(default_factory=list)
    """One for each of its documents or messages."""


def names_in(write: str, data: Any) -> Names | None:
    """None if there is no telling. A misspelt argument may be the one that names the owner."""
    try:
        return (
            _names(write, data) if data.keys() <= WRITES[write].model.model_fields.keys() else None
        )
    except (InvalidInput, LookupError, TypeError, AttributeError):
        return None


def without(write: str, data: Any, names: Names, erased: Container[str]) -> Any:
    """The event's data without what is erased: the same object if nothing is, None if all is."""
    if any(name in erased for name in names.whole):
        return None
    if not any(name in erased for name in names.items):
        return data
    items = zip(data[_LIST_OF[write]], names.items, strict=True)
    kept = [item for item, name in items if name not in erased]
    return data | {_LIST_OF[write]: kept} if kept else None


def _names(write: str, data: dict[str, Any]) -> Names:
    match write:
        case "add_document" | "delete_document":
            return Names([name_of("document", _id(data["id"]))])
        case "add_documents":
            return Names([], [name_of("document", _id(each["id"])) for each in data["documents"]])
        case "add_dataset" | "append_rows" | "delete_dataset":
            return Names([name_of("dataset", _id(data["id"]))])
        case "delete_conversation":
            return Names([name_of("conversation", _id(data["id"]))])
        case "delete_user":
            return Names([name_of("user", _id(data["id"]))])
        case "add_messages":
            conversation = _id(data["conversation"])
            owners = [name_of("conversation", conversation)]
            owners += [name_of("user", user)] if (user := _id_if_any(data.get("user"))) else []
            ids = [_id_if_any(each.get("id")) for each in data["messages"]]
            return Names(owners, [name_of("message", conversation, id) for id in ids])
        case "delete_message" | "pin" | "unpin":
            conversation, id = _id(data["conversation"]), _id(data["id"])
            return Names(
                [name_of("conversation", conversation), name_of("message", conversation, id)]
            )
        case "remember" | "forget":
            user, given = _id(data["user"]), _id_if_any(data.get("id"))
            id = given or NewMemory.model_construct(text=clean_text(data["text"])).memory_id
            return Names(
                [name_of("user", user), *(name_of("memory", user, x) for x in {id, given})]
            )
        case "record_usage":
            return Names([])
    raise LookupError(write)


def _id(value: object) -> str:
    return check_id(value, "id")


def _id_if_any(value: object) -> str | None:
    return None if value is None else _id(value)
