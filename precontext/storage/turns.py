"""Whose turn it is: chat before background work, and namespace after namespace."""

from dataclasses import dataclass

from precontext.storage.jobs import Priority

_CHAT_TURNS_IN_A_ROW = 4
_EVERY_QUEUE_ONCE_IN = 8

Start = tuple[bool, str, int]
"""Where to look for a job: in the background or not, after this namespace and priority."""


@dataclass(slots=True)
class Turns:
    """What one runner has served. A queue is one namespace's jobs of one priority."""

    _chat_namespace: str = ""
    _background_namespace: str = ""
    _queue: tuple[str, int] = ("", 0)
    _chat_in_a_row: int = 0
    _background_turns: int = 0

    def starts(self, *, only_chat: bool) -> list[Start]:
        """The first that leads to a job decides."""
        past_all = max(Priority).value
        chat = [(False, self._chat_namespace, past_all), (False, "", 0)]
        if only_chat:
            return chat
        after = self._queue if self._is_any_queues_turn else (self._background_namespace, past_all)
        background = [(True, *after), (True, "", 0)]
        is_overdue = self._chat_in_a_row >= _CHAT_TURNS_IN_A_ROW
        return background + chat if is_overdue else chat + background

    def note(self, namespace: str, priority: Priority) -> None:
        if priority == Priority.CHAT:
            self._chat_namespace = namespace
            self._chat_in_a_row += 1
            return
        if self._is_any_queues_turn:
            self._queue = (namespace, priority.value)
        else:
            self._background_namespace = namespace
        self._chat_in_a_row = 0
        self._background_turns += 1

    def rest(self) -> None:
        """Nothing is ready, so nothing is overdue."""
        self._chat_in_a_row = self._background_turns = 0

    @property
    def _is_any_queues_turn(self) -> bool:
        # Otherwise a namespace's steady urgent work would keep its other jobs waiting for ever.
        return self._background_turns % _EVERY_QUEUE_ONCE_IN == _EVERY_QUEUE_ONCE_IN - 1
