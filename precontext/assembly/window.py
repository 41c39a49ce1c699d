"""Fits the recent turns into the history slot, and tools' work into the tool slot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from precontext.assembly.exchanges import Exchange, Turn
from precontext.assembly.read_source import handle_of
from precontext.schemas.errors import BudgetTooSmall
from precontext.schemas.messages import text_of
from precontext.text.compaction import shorten
from precontext.text.tokens import Tokenizer
from precontext.text.turns import prefixed

_SHORTEST_USEFUL_TOKENS = 24
_LEAST_CAP = 2 * _SHORTEST_USEFUL_TOKENS
_REASONING_FIELDS = ("reasoning_content", "reasoning")


@dataclass(frozen=True, slots=True)
class WindowFitter:
    tool_tokens: int
    tokenizer: Tokenizer
    with_handles: bool
    """Whether the model has the tool that reads a shortened result whole."""

    def fit(self, exchanges: Sequence[Exchange], room: int) -> list[Exchange]:
        """The newest exchanges that fit, in order. In a full slot, no message takes over half."""
        is_full = sum(exchange.history_tokens for exchange in exchanges) > room
        cap = max(room // 2, _SHORTEST_USEFUL_TOKENS) if is_full else room
        kept: list[Exchange] = []
        is_newest = True
        for exchange in reversed(exchanges):
            if exchange.history_tokens:
                lead = self._within(exchange.lead, min(cap, room) if is_newest else cap)
                if lead.tokens > room:
                    break
                exchange = exchange if lead is exchange.lead else replace(exchange, lead=lead)
                is_newest = False
                room -= lead.tokens
            kept.append(exchange)
        return self._fit_tools(kept)[::-1]

    def least_tokens(self, exchange: Exchange) -> int:
        """Of an exchange's turns in the tool slot, compacted as far as is of any use."""
        return sum(turn.tokens for turn in self._capped(exchange, _LEAST_CAP).tool_turns)

    def _fit_tools(self, newest_first: list[Exchange]) -> list[Exchange]:
        sizes = [[turn.tokens for turn in each.tool_turns] for each in newest_first if each.results]
        older = [size for each in sizes[1:] for size in each]
        room, kept = self.tool_tokens, []
        older_cap = None
        for exchange in newest_first:
            if exchange.results:
                # The model is about to act on the newest results, so they come first.
                cap = older_cap or _largest_cap(sizes[0], room - min(sum(older), room // 3))
                whole, exchange = exchange, self._capped(exchange, cap)
                if sum(turn.tokens for turn in exchange.tool_turns) > room and not older_cap:
                    exchange = self._capped(whole, _LEAST_CAP)
                cost = sum(turn.tokens for turn in exchange.tool_turns)
                if cost > room and exchange.is_in_loop and not older_cap:
                    raise BudgetTooSmall(
                        f"The latest tool calls and their results need at least {cost:,} tokens, "
                        f"and the budget leaves {room:,}. Without them the model would call again. "
                        "Raise the budget."
                    )
                if cost <= room:
                    room -= cost
                    kept.append(exchange)
                older_cap = older_cap or _steady_cap(older, room)
            else:
                kept.append(exchange)
        return kept

    def _capped(self, exchange: Exchange, cap: int) -> Exchange:
        lead = self._within(exchange.lead, cap) if exchange.is_in_loop else exchange.lead
        return replace(
            exchange, lead=lead, results=[self._result(each, cap) for each in exchange.results]
        )

    def _result(self, result: Turn, cap: int) -> Turn:
        if not (self.with_handles and result.stored and (result.shortened or result.tokens > cap)):
            return self._within(result, cap)
        handle = handle_of(result.stored.id)
        if result.tokens > cap:
            result = self._within(result, cap - self.tokenizer.count(handle) - 1)
        return result.rewritten(self.tokenizer, content=prefixed(result.message["content"], handle))

    def _within(self, turn: Turn, max_tokens: int) -> Turn:
        """The turn with its longest texts compacted, as far as that can make it fit."""
        if turn.tokens <= max_tokens:
            return turn
        message, calls = turn.message, turn.message.get("tool_calls", [])
        fields = {
            name: message[name] for name in _REASONING_FIELDS if isinstance(message.get(name), str)
        }
        if message["content"]:
            fields["content"] = text_of(message) or "[attachment]"
        texts = [*fields.values(), *(call["function"]["arguments"] for call in calls)]

        def with_texts(new: list[str]) -> Turn:
            changes: dict[str, Any] = dict(zip(fields, new, strict=False))
            if calls:
                changes["tool_calls"] = [
                    call | {"function": call["function"] | {"arguments": arguments or "{}"}}
                    for call, arguments in zip(calls, new[len(fields) :], strict=True)
                ]
            return turn.rewritten(self.tokenizer, **changes)

        room = max_tokens - with_texts([""] * len(texts)).tokens
        cap = (
            room
            if len(texts) == 1
            else _largest_cap(list(map(self.tokenizer.count, texts)), room, 1)
        )
        shortened = [shorten(text, cap, self.tokenizer) or "…" * bool(text) for text in texts]
        return replace(with_texts(shortened), shortened=True)


def _largest_cap(sizes: list[int], room: int, least: int = _LEAST_CAP) -> int:
    """The most that each may keep, for all of them to fit."""
    for position, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - position)
        if size > share:
            return max(share, least)
        room -= size
    return max(sizes, default=least)


def _steady_cap(sizes: list[int], room: int) -> int:
    """A power of two, so that older results stay the same from prompt to prompt."""
    cap = _largest_cap(sizes, room)
    return cap if cap >= max(sizes, default=0) else 1 << cap.bit_length() - 1
