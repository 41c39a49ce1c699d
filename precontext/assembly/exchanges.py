"""Groups messages into units that are kept or dropped whole, and that providers accept."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from precontext.schemas.messages import ChatMessage
from precontext.storage.messages import StoredMessage
from precontext.text.markup import counting_label
from precontext.text.request_tokens import count_message, is_framed_as_stored
from precontext.text.tokens import Tokenizer
from precontext.text.turns import as_turn, call_id

_NO_RESULT = "<error>This call has no result.</error>"


@dataclass(frozen=True, slots=True)
class Turn:
    message: ChatMessage
    tokens: int
    stored: StoredMessage | None = None
    shortened: bool = False

    def rewritten(self, tokenizer: Tokenizer, **fields: object) -> "Turn":
        message = self.message | fields
        if message == self.message:
            return self
        return replace(self, message=message, tokens=count_message(message, tokenizer))


@dataclass(frozen=True, slots=True)
class Exchange:
    """A message, with a result for each tool call that it makes."""

    lead: Turn
    results: list[Turn] = field(default_factory=list)
    is_in_loop: bool = False
    """Its calls serve the open question. All of it then counts as the tools' work."""

    @property
    def history_tokens(self) -> int:
        return 0 if self.is_in_loop else self.lead.tokens

    @property
    def tool_turns(self) -> list[Turn]:
        return self.turns if self.is_in_loop else self.results

    @property
    def turns(self) -> list[Turn]:
        return [self.lead, *self.results]


def turn_of(stored: StoredMessage, tokenizer: Tokenizer) -> Turn:
    message = as_turn(stored.body)
    is_counted = stored.counted_with == counting_label(tokenizer)
    if stored.tokens is not None and is_counted and is_framed_as_stored(message, tokenizer):
        return Turn(message, stored.tokens, stored, stored.is_compacted)
    return Turn(message, count_message(message, tokenizer), stored, stored.is_compacted)


def exchanges_of(
    messages: Sequence[StoredMessage], loop_keys: Collection[int], tokenizer: Tokenizer
) -> list[Exchange]:
    """A result goes to the latest open call with its id, or is dropped if there is none."""
    exchanges = []
    open_calls: dict[str, list[tuple[Exchange, int]]] = {}
    repeats: Counter[str] = Counter()
    for stored in _results_after_their_calls(messages):
        turn = turn_of(stored, tokenizer)
        message = turn.message
        if message["role"] == "tool":
            if waiting := open_calls.get(message["tool_call_id"]):
                exchange, position = waiting.pop()
                unique_id = exchange.results[position].message["tool_call_id"]
                exchange.results[position] = turn.rewritten(tokenizer, tool_call_id=unique_id)
        elif calls := message.get("tool_calls"):
            renamed = []
            for call in calls:
                renamed.append(call | {"id": call_id(call["id"], repeats[call["id"]])})
                repeats[call["id"]] += 1
            missing = [_missing_result(call["id"], tokenizer) for call in renamed]
            exchanges.append(
                Exchange(
                    turn.rewritten(tokenizer, tool_calls=renamed), missing, stored.key in loop_keys
                )
            )
            for position, call in reversed(list(enumerate(calls))):
                open_calls.setdefault(call["id"], []).append((exchanges[-1], position))
        elif message["content"]:
            exchanges.append(Exchange(turn))
    return exchanges


def _results_after_their_calls(messages: Sequence[StoredMessage]) -> list[StoredMessage]:
    """Two clocks can date a result just before its call."""
    ordered: list[StoredMessage] = []
    called: set[str] = set()
    for message in messages:
        ids = {call["id"] for call in message.body.get("tool_calls") or []}
        place = len(ordered)
        while place and ordered[place - 1].body.get("tool_call_id") in ids - called:
            place -= 1
        ordered.insert(place, message)
        called |= ids
    return ordered


def _missing_result(unique_id: str, tokenizer: Tokenizer) -> Turn:
    message = {"role": "tool", "tool_call_id": unique_id, "content": _NO_RESULT}
    return Turn(message, count_message(message, tokenizer))
