"""Merges the messages that a caller passes as `recent` with those that are stored."""

from collections.abc import Sequence
from datetime import UTC, datetime

from precontext.schemas.messages import NewMessage
from precontext.storage.messages import StoredMessage
from precontext.text.markup import speaker_of


def merge_recent(
    stored: list[StoredMessage], given: Sequence[NewMessage], known_ids: set[str]
) -> list[StoredMessage]:
    """The caller's version of a message wins, but nothing deleted or summarised comes back."""
    by_id = {message.id: message for message in stored}
    arrived = _arrived([each.fingerprint for each in stored], [each.fingerprint for each in given])
    time = max([datetime.now(UTC), *(each.created_at for each in stored[-1:])])
    for position, message in enumerate(given):
        if earlier := by_id.get(message.id):
            if earlier.fingerprint != message.fingerprint:
                by_id[message.id] = earlier._replace(
                    body=message.body(), is_compacted=False, tokens=None, notes=None
                )
        elif message.id not in known_ids and (
            "id" in message.model_fields_set or position >= arrived
        ):
            time = max(time, message.created_at or time)
            by_id[message.id] = _unstored(message, -1 - position, message.created_at or time)
    return sorted(by_id.values(), key=lambda message: message.created_at)


def _arrived(stored: list[bytes], given: list[bytes]) -> int:
    """How many of the given messages are stored already, judging by their contents alone."""

    def end_alike(first: list[bytes], second: list[bytes], least: int) -> bool:
        overlap = min(len(first), len(second))
        return overlap >= least and first[-overlap:] == second[-overlap:]

    for count in range(len(given), 0, -1):
        if given[count - 1 : count] == stored[-1:] and end_alike(given[:count], stored, 1):
            return count
    # The store may be ahead. One message alike proves nothing: people say "yes" more than once.
    return len(given) * any(end_alike(given, stored[:count], 2) for count in range(len(stored)))


def _unstored(message: NewMessage, key: int, created_at: datetime) -> StoredMessage:
    return StoredMessage(
        key=key,
        conversation_key=0,
        id=message.id,
        revision=1,
        speaker=speaker_of(message.role, message.name),
        pinned=False,
        tokens=None,
        counted_with=None,
        notes=None,
        fingerprint=message.fingerprint,
        body=message.body(),
        is_compacted=False,
        created_at=created_at,
    )
