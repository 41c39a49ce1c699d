"""A seeded source of writes, and a plain record of what they should leave behind.

Every text has a word of its own, its marker, which says whose it is and whether it should exist.
"""

import random
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count

_SENTENCES = [
    "The parcel {} left the depot on time.",
    "Invoice {} was paid twice in March.",
    "Why is the sensor {} so noisy?",
    "I am allergic to {} nuts.",
    "Always answer in the style {}.",
    "订单 {} 昨天已经发货。",
    "仓库 {} 的库存还够吗？",
    "只看 {} 区的数据。",
]
_FILLER = "The crew checked the pumps, counted the crates and wrote down what the gauges showed. "
_CONSONANTS = str.maketrans("0123456789", "bcfghjkmnp")  # No stemmer changes these.
_MARKER = re.compile(r"zq[a-z]+?xz")

# Past these, something is deleted, so the data's size levels off.
_DOCUMENTS, _CONVERSATIONS, _MESSAGES, _DATASETS, _ROWS = 60, 5, 70, 2, 150
_LONG_SHARE, _LONG_PARAGRAPHS = 0.012, 30


def markers_in(texts: str | Iterable[str]) -> set[str]:
    return set(_MARKER.findall(texts if isinstance(texts, str) else " ".join(texts)))


@dataclass(frozen=True)
class Write:
    method: str
    arguments: dict
    abandon: Callable[[], "Write"] | None = None
    """Of a write without ids: deletes what it wrote to, should its outcome stay unknown."""


@dataclass
class Conversation:
    user: str | None
    messages: dict[str, dict] = field(default_factory=dict)
    """In order, and by id if they have one."""


class Model:
    """One writer's part of a namespace. Each method changes it, and returns the matching write."""

    def __init__(self, name: str, seed: int) -> None:
        self.name = name
        self.documents: dict[str, str] = {}
        self.conversations: dict[str, Conversation] = {}
        self.memories: dict[str, str] = {}
        self.datasets: dict[str, list[int]] = {}
        self.hidden: set[str] = set()
        """The markers that no read may show once the write is stored."""
        self._replaced: dict[str, set[str]] = {}
        self._random = random.Random(f"{name} {seed}")
        self._serials = count()
        self._users = [self._new_id() for _ in range(3)]

    def next_write(self) -> Write:
        weights = {
            self._add_messages: 48,
            self._edit_message: 7,
            self._delete_message: 5,
            self._put_document: 22,
            self._delete_document: 6,
            self._remember: 5,
            self._forget: 2,
            self._append_rows: 4,
            self._put_dataset: 0.7,
            self._delete_user: 0.3,
        }
        while True:
            (make,) = self._random.choices(list(weights), list(weights.values()))
            if write := make():
                return write

    def owns(self, marker: str) -> bool:
        return marker.startswith(f"zq{self.name}q")

    def _add_messages(self) -> Write:
        if len(self.conversations) < _CONVERSATIONS:
            user = self._random.choice([*self._users, None])
            self.conversations[id := self._new_id()] = Conversation(user)
        else:
            id = self._pick(self.conversations)
        conversation = self.conversations[id]
        if len(conversation.messages) >= _MESSAGES:
            return self._delete_conversation(id)
        has_ids = self._random.random() < 0.6
        new = []
        for role in ("user", "assistant")[: self._random.randint(1, 2)]:
            message = {"role": role, "content": self._text()}
            new.append(message | {"id": self._new_id()} if has_ids else message)
            conversation.messages[new[-1].get("id") or self._new_id()] = new[-1]
        arguments = {"conversation": id, "messages": new, "user": conversation.user}
        abandon = None if has_ids else lambda: self._delete_conversation(id)
        return Write("add_messages", arguments, abandon)

    def _edit_message(self) -> Write | None:
        if not (found := self._take_message()):
            return None
        id, old = found
        new = self.conversations[id].messages[old["id"]] = old | {"content": self._text()}
        return Write("add_messages", {"conversation": id, "messages": [new]})

    def _delete_message(self) -> Write | None:
        if not (found := self._take_message()):
            return None
        id, old = found
        del self.conversations[id].messages[old["id"]]
        return Write("delete_message", {"conversation": id, "id": old["id"]})

    def _take_message(self) -> tuple[str, dict] | None:
        named = [
            (id, message)
            for id, conversation in self.conversations.items()
            for message in conversation.messages.values()
            if "id" in message
        ]
        if found := self._pick(named):
            self.hidden |= markers_in(found[1]["content"])
        return found

    def _delete_conversation(self, id: str) -> Write:
        gone = self.conversations.pop(id).messages.values()
        self.hidden |= markers_in(message["content"] for message in gone)
        return Write("delete_conversation", {"id": id})

    def _delete_user(self) -> Write:
        user = self._users.pop(0)
        self._users.append(self._new_id())
        for id in [id for id, each in self.conversations.items() if each.user == user]:
            self._delete_conversation(id)
        self.hidden |= markers_in(self.memories.pop(user, ""))
        return Write("delete_user", {"id": user})

    def _put_document(self) -> Write:
        id = f"{self.name}-d{self._random.randrange(_DOCUMENTS)}"
        if self._random.random() < _LONG_SHARE:
            text = "\n\n".join(
                f"{self._text()} {_FILLER * 10}End." for _ in range(_LONG_PARAGRAPHS)
            )
        else:
            text = f"{self._text()} {self._text()}"
        # Readers see the old version until a worker has indexed the new one.
        self._replaced.setdefault(id, set()).update(markers_in(text))
        self.documents[id] = text
        return Write("add_document", {"id": id, "text": text})

    def _delete_document(self) -> Write | None:
        if not (id := self._pick(self.documents)):
            return None
        del self.documents[id]
        self.hidden |= self._replaced.pop(id)
        return Write("delete_document", {"id": id})

    def _remember(self) -> Write:
        # One for each user, since the model can't tell which of two would supersede the other.
        user = self._pick(self._users)
        self.hidden |= markers_in(self.memories.get(user, ""))
        self.memories[user] = self._text()
        return Write("remember", {"user": user, "text": self.memories[user], "id": "fact"})

    def _forget(self) -> Write | None:
        if not (user := self._pick(self.memories)):
            return None
        self.hidden |= markers_in(self.memories.pop(user))
        return Write("forget", {"user": user, "id": "fact"})

    def _put_dataset(self) -> Write:
        id = f"{self.name}-t{self._random.randrange(_DATASETS)}"
        self.datasets[id] = []
        return Write("add_dataset", {"id": id, "rows": self._rows_for(id)})

    def _append_rows(self) -> Write:
        id = f"{self.name}-t{self._random.randrange(_DATASETS)}"
        if len(self.datasets.setdefault(id, [])) >= _ROWS:
            return self._delete_dataset(id)
        arguments = {"id": id, "rows": self._rows_for(id)}
        if self._random.random() < 0.5:
            return Write("append_rows", arguments | {"batch_id": self._new_id()})
        return Write("append_rows", arguments, lambda: self._delete_dataset(id))

    def _delete_dataset(self, id: str) -> Write:
        del self.datasets[id]
        return Write("delete_dataset", {"id": id})

    def _rows_for(self, id: str) -> list[dict]:
        amounts = [self._random.randint(1, 999) for _ in range(self._random.randint(2, 9))]
        self.datasets[id] += amounts
        serial = self._new_id()  # So that no table repeats an earlier one.
        return [{"batch": serial, "amount": amount} for amount in amounts]

    def _text(self) -> str:
        serial = str(next(self._serials)).translate(_CONSONANTS)
        return self._random.choice(_SENTENCES).format(f"zq{self.name}q{serial}xz")

    def _new_id(self) -> str:
        return f"{self.name}-{next(self._serials)}"

    def _pick(self, among: Iterable):
        choices = list(among)
        return self._random.choice(choices) if choices else None
