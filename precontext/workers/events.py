"""Applies bus events to the database: in order, once each, and many in a transaction."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from precontext.schemas.errors import InvalidInput, PrecontextError, Unavailable
from precontext.schemas.events import MAX_EVENT_BYTES, TYPE_PREFIX, Event
from precontext.schemas.messages import MessageBatch
from precontext.schemas.validation import checking
from precontext.storage import events, message_writes
from precontext.storage.database import Connection, Database
from precontext.storage.jobs import Author
from precontext.storage.writes import WRITES, check_arguments
from precontext.telemetry import tracing
from precontext.workers.observing import in_event_span


@dataclass(frozen=True, slots=True)
class _Parsed:
    digest: bytes
    write: str
    arguments: Any
    traceparent: str | None


def apply_events(
    database: Database, namespace: str, entries: Sequence[bytes | None]
) -> dict[int, str]:
    """Returns why each refused entry was refused, by its position. Unavailable means: try again."""
    parsed, refused = {}, {}
    for position, entry in enumerate(entries):
        try:
            parsed[position] = _parse(entry)
        except InvalidInput as error:
            refused[position] = str(error)
    return refused | _store(database, Author(namespace), list(parsed.items()))


def event_schema() -> dict[str, Any]:
    """The JSON Schema that every event satisfies."""
    from pydantic.json_schema import models_json_schema

    models = [(write.model, "validation") for write in WRITES.values()]
    references, definitions = models_json_schema(models)  # type: ignore[arg-type]
    kinds = [
        {
            "properties": {
                "type": {"const": TYPE_PREFIX + name},
                "data": references[write.model, "validation"],
            }
        }
        for name, write in WRITES.items()
    ]
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | Event.model_json_schema() | {"oneOf": kinds} | definitions


def _parse(entry: bytes | None) -> _Parsed:
    if entry is None:
        raise InvalidInput("The entry has no field `event`.")
    if len(entry) > MAX_EVENT_BYTES:
        raise InvalidInput(f"The event has more than {MAX_EVENT_BYTES:,} bytes.")
    try:
        decoded = json.loads(entry)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The event is not JSON: {error}.") from None
    with checking("CloudEvent"):
        event = Event.model_validate(decoded)
    write = event.type.removeprefix(TYPE_PREFIX)
    if write == event.type or write not in WRITES:
        known = ", ".join(TYPE_PREFIX + name for name in WRITES)
        raise InvalidInput(f"The type {event.type[:100]!r} is unknown. These are known: {known}.")
    arguments = check_arguments(write, event.data)
    if event.time and isinstance(arguments, MessageBatch):
        arguments = arguments.dated(event.time)
    return _Parsed(event.digest, write, arguments, tracing.parent_of_event(decoded))


def _store(database: Database, author: Author, batch: list[tuple[int, _Parsed]]) -> dict[int, str]:
    """Halve a batch that fails, until the events at fault stand alone."""
    if not batch:
        return {}
    try:
        database.write(lambda connection: _write(connection, author, [event for _, event in batch]))
    except Unavailable:
        raise
    except Exception as error:  # Whatever is wrong with one event must not block the stream.
        if len(batch) == 1:
            is_ours = isinstance(error, PrecontextError)
            return {batch[0][0]: str(error) if is_ours else f"{type(error).__name__}: {error}"}
        half = len(batch) // 2
        return _store(database, author, batch[:half]) | _store(database, author, batch[half:])
    return {}


def _write(connection: Connection, author: Author, batch: list[_Parsed]) -> None:
    unseen = events.mark_seen(connection, author.namespace, [event.digest for event in batch])
    new = []
    for event in batch:
        if event.digest in unseen:
            unseen.remove(event.digest)
            new.append(event)
    for (write, parent), run in groupby(new, key=lambda event: (event.write, event.traceparent)):
        with in_event_span(author, write, parent) as by:
            if write == "add_messages":
                message_writes.put(connection, by, [event.arguments for event in run])
            else:
                for event in run:
                    WRITES[write].store(connection, by, event.arguments)
