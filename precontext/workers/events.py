"""Applies bus events to the database: in order, once each, and many in a transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import redis

from precontext.schemas.errors import InvalidInput, Overloaded, PrecontextError, Unavailable
from precontext.schemas.events import MAX_EVENT_BYTES, TYPE_PREFIX, Event
from precontext.schemas.messages import MessageBatch
from precontext.schemas.validation import checking
from precontext.schemas.values import parse_json
from precontext.storage import events, message_writes
from precontext.storage.back_pressure import Limits
from precontext.storage.database import Connection, Database
from precontext.storage.jobs import Author
from precontext.storage.writes import WRITES, check_arguments
from precontext.telemetry import tracing
from precontext.workers import overtaken
from precontext.workers.event_names import Names, names_in, without
from precontext.workers.observing import in_event_span
from precontext.workers.streams import Entry


@dataclass(frozen=True, slots=True)
class Outcome:
    refused: dict[int, str]
    """Why, by position."""
    handled: int
    """So many of the first are stored or refused. The others must come again."""
    overload: Overloaded | None = None


@dataclass(frozen=True, slots=True)
class _Parsed:
    position: int
    entry_id: bytes
    event: Event
    write: str
    arguments: Any
    traceparent: str | None


def apply_events(
    database: Database,
    namespace: str,
    given: Sequence[bytes],
    limits: Limits | None = None,
) -> dict[int, str]:
    """For events that came by no stream. Returns why each refused one was refused, by position.

    After Unavailable or Overloaded, send them all again: those that were stored are skipped.
    """
    entries = [(b"", {b"event": event}) for event in given]
    outcome = apply_entries(database, Author(namespace, limits=limits), None, entries)
    if outcome.overload:
        raise outcome.overload
    return outcome.refused


def apply_entries(database: Database, author: Author, bus: Any, entries: list[Entry]) -> Outcome:
    """`bus` is the client of the Redis that they came from. Unavailable means: try again."""
    parsed, refused = [], {}
    for position, (entry_id, fields) in enumerate(entries):
        try:
            parsed.append(_parse(position, entry_id, fields.get(b"event")))
        except InvalidInput as error:
            refused[position] = str(error)
    for position, cause in _store(database, author, bus, parsed):
        if isinstance(cause, Overloaded):
            earlier = {before: why for before, why in refused.items() if before < position}
            return Outcome(earlier, position, cause)
        is_ours = isinstance(cause, PrecontextError)
        refused[position] = str(cause) if is_ours else f"{type(cause).__name__}: {cause}"
    return Outcome(refused, len(entries))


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


def _parse(position: int, entry_id: bytes, entry: bytes | None) -> _Parsed:
    if entry is None:
        raise InvalidInput("The entry has no field `event`.")
    if len(entry) > MAX_EVENT_BYTES:
        raise InvalidInput(f"The event has more than {MAX_EVENT_BYTES:,} bytes.")
    decoded = parse_json(entry, "The event")
    with checking("CloudEvent"):
        event = Event.model_validate(decoded)
    write = event.type.removeprefix(TYPE_PREFIX)
    if write == event.type or write not in WRITES:
        known = ", ".join(TYPE_PREFIX + name for name in WRITES)
        raise InvalidInput(f"The type {event.type[:100]!r} is unknown. These are known: {known}.")
    arguments = _arguments(write, event, event.data)
    return _Parsed(position, entry_id, event, write, arguments, tracing.parent_of_event(decoded))


def _arguments(write: str, event: Event, data: dict[str, Any]) -> Any:
    arguments = check_arguments(write, data)
    is_dated = isinstance(arguments, MessageBatch)
    return arguments.dated(event.time) if event.time and is_dated else arguments


def _store(
    database: Database, author: Author, bus: Any, batch: list[_Parsed]
) -> Iterator[tuple[int, Exception]]:
    """Halve a batch that fails, until the events at fault stand alone. Yields those, in order."""
    if not batch:
        return
    try:
        database.write(lambda connection: _write(connection, author, bus, batch))
        return
    except (Unavailable, redis.RedisError):
        raise
    except Exception as error:  # Whatever is wrong with one event must not block the stream.
        cause = error
    if len(batch) == 1:
        yield batch[0].position, cause
    else:
        for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
            yield from _store(database, author, bus, half)


def _write(connection: Connection, author: Author, bus: Any, batch: list[_Parsed]) -> None:
    namespace = author.namespace
    unseen = events.mark_seen(connection, namespace, [each.event.digest for each in batch])
    new = []
    for each in batch:
        if (digest := each.event.digest) in unseen:
            unseen.remove(digest)
            new.append(each)
    if bus:
        new = list(_without_deleted(connection, namespace, bus, new))
    for (write, parent), alike in groupby(new, key=lambda each: (each.write, each.traceparent)):
        run = list(alike)
        with in_event_span(author, write, parent) as by:
            if write == "add_messages":
                message_writes.put(connection, _at(by, run[-1]), [each.arguments for each in run])
            else:
                for each in run:
                    WRITES[write].store(connection, _at(by, each), each.arguments)


def _at(author: Author, event: _Parsed) -> Author:
    return replace(author, entry=event.entry_id.decode() or None)


def _without_deleted(
    connection: Connection, namespace: str, bus: Any, batch: list[_Parsed]
) -> Iterator[_Parsed]:
    """What is left of the events after the deletes that have overtaken them."""
    named = [(each.entry_id, names_in(each.write, each.event.data) or Names([])) for each in batch]
    deleted = overtaken.deleted_since(connection, bus, namespace, named)
    for each, (_, names), gone in zip(batch, named, deleted, strict=True):
        if not gone or each.write.startswith("delete_") or each.write == "forget":
            yield each
            continue
        if isinstance(each.arguments, MessageBatch):
            overtaken.bury(connection, namespace, each.arguments, gone)
        if rest := without(each.write, each.event.data, names, gone):
            yield replace(each, arguments=_arguments(each.write, each.event, rest))
