"""What the page shows of a namespace, a conversation and a dataset."""

from datetime import UTC, datetime
from typing import Any

from precontext.assembly.digest import Past, conversation_summary
from precontext.client import Precontext
from precontext.schemas.messages import text_with_calls
from precontext.schemas.values import Id
from precontext.storage import conversations, messages, overview
from precontext.storage.database import Connection
from precontext.storage.messages import StoredMessage

_CONVERSATIONS_LISTED = 100
_MESSAGES_SHOWN = 200
_SUMMARY_TOKENS = 800
_LONGEST_MESSAGE_CHARS = 4_000
_BEGINNING = (datetime(1, 1, 2, tzinfo=UTC), 0)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def contents(client: Precontext) -> dict[str, Any]:
    name = client.namespace
    return client._database.read(
        lambda db: {
            "documents": overview.count_documents(db, name),
            "conversations": overview.newest_conversations(db, name, _CONVERSATIONS_LISTED),
        }
    )


def backlog(client: Precontext) -> overview.Backlog:
    return client._database.read(lambda db: overview.backlog(db, client.namespace))


def conversation(client: Precontext, id: Id) -> dict[str, Any]:
    def read(connection: Connection) -> dict[str, Any]:
        summary = conversation_summary(connection, client.namespace, id, _SUMMARY_TOKENS)
        found = conversations.find(connection, client.namespace, id)
        assert found  # Or there would be no summary.
        past = Past.read(connection, found)
        latest = messages.latest(connection, found.key, _BEGINNING, _MESSAGES_SHOWN)
        return {
            "user": found.user,
            "summary": summary,
            "is_being_repaired": past.is_hidden,
            "pinned": [_shown(each) for each in past.pinned],
            "detected_pins": [
                {"text": each.text, "kind": each.kind, "created_at": each.created_at}
                for each in past.detected_pins
            ],
            "message_count": messages.count_after(connection, found.key, _BEGINNING),
            "folded": [_shown(each) for each in latest if each.position <= found.checkpoint],
            "window": [_shown(each) for each in latest if each.position > found.checkpoint],
        }

    view = client._database.read(read)
    return view | {"memories": client.memories(view["user"]) if view["user"] else []}


def curves(client: Precontext, id: Id, max_tokens: int = 2_000) -> dict[str, Any]:
    """Each series as [milliseconds, value]: what a prompt prints, and what it is picked from."""
    state = client._reader(id)._state()
    if not (state.plan and state.series):
        return {"text": None, "zone": None, "series": []}
    chart = client.chart(id, max_tokens)
    series = [
        {
            "name": name,
            "count": each.count,
            "is_outline": bool(each.bucket_microseconds),
            "full": list(zip((each.times / 1_000).tolist(), each.values.tolist(), strict=True)),
            "sampled": [(_milliseconds(time), value) for time, value in chart.points.get(name, [])],
        }
        for name, each in state.series.items()
    ]
    is_zoned = state.plan.axis(state.table).is_zoned
    return {"text": chart.text, "zone": state.table.zone if is_zoned else None, "series": series}


def _milliseconds(time: datetime) -> float:
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH).total_seconds() * 1_000


def _shown(message: StoredMessage) -> dict[str, Any]:
    text = text_with_calls(message.body)
    return {
        "id": message.id,
        "role": message.role,
        "speaker": message.speaker,
        "text": text[:_LONGEST_MESSAGE_CHARS],
        "is_cut": message.is_compacted or len(text) > _LONGEST_MESSAGE_CHARS,
        "pinned": message.pinned,
        "created_at": message.created_at,
    }
