"""Fits the recent turns into the history slot, and their tool results into the tool slot."""

from collections.abc import Sequence
from dataclasses import replace

from precontext.assembly.exchanges import Exchange, Turn
from precontext.assembly.read_source import handle_of
from precontext.schemas.messages import text_of
from precontext.text.compaction import shorten
from precontext.text.request_tokens import count_message
from precontext.text.tokens import Tokenizer
from precontext.text.turns import prefixed

_SHORTEST_USEFUL_TOKENS = 24


def fit_window(
    exchanges: Sequence[Exchange],
    history_tokens: int,
    tool_tokens: int,
    tokenizer: Tokenizer,
    with_handles: bool,
) -> list[Exchange]:
    """The newest exchanges that fit, in order. No one message takes more than half a full slot."""
    is_full = sum(exchange.lead.tokens for exchange in exchanges) > history_tokens
    lead_cap = max(history_tokens // 2, _SHORTEST_USEFUL_TOKENS) if is_full else history_tokens
    kept: list[Exchange] = []
    for exchange in reversed(exchanges):
        lead = _within(exchange.lead, lead_cap, tokenizer)
        if lead.tokens > history_tokens and kept:
            break
        # The newest message gets what there is. If its tool calls alone are too long, it's skipped.
        lead = _within(lead, history_tokens, tokenizer)
        if lead.tokens <= history_tokens:
            history_tokens -= lead.tokens
            kept.append(replace(exchange, lead=lead))
    return _fit_results(kept, tool_tokens, tokenizer, with_handles)[::-1]


def _fit_results(
    newest_first: list[Exchange], room: int, tokenizer: Tokenizer, with_handles: bool
) -> list[Exchange]:
    calling = [exchange for exchange in newest_first if exchange.results]
    older = [result.tokens for exchange in calling[1:] for result in exchange.results]
    kept = []
    cap = None
    for exchange in newest_first:
        if exchange.results:
            if cap is None:
                # The model is about to act on the newest results, so they come first.
                own = [result.tokens for result in exchange.results]
                limit = _largest_cap(own, room - min(sum(older), room // 3))
            else:
                limit = cap
            results = [
                _result_within(result, limit, tokenizer, with_handles)
                for result in exchange.results
            ]
            cost = sum(result.tokens for result in results)
            if cost > room:
                continue
            room -= cost
            exchange = replace(exchange, results=results)
            if cap is None:
                # A power of two, so that older results stay the same from prompt to prompt.
                cap = _largest_cap(older, room)
                if cap < max(older, default=0):
                    cap = 1 << cap.bit_length() - 1
        kept.append(exchange)
    return kept


def _largest_cap(sizes: list[int], room: int) -> int:
    """The most that each may keep, for all of them to fit."""
    for position, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - position)
        if size > share:
            return max(share, 2 * _SHORTEST_USEFUL_TOKENS)
        room -= size
    return max(sizes, default=0)


def _result_within(result: Turn, max_tokens: int, tokenizer: Tokenizer, with_handle: bool) -> Turn:
    if not (with_handle and result.stored and (result.shortened or result.tokens > max_tokens)):
        return _within(result, max_tokens, tokenizer)
    handle = handle_of(result.stored.id)
    if result.tokens > max_tokens:
        result = _within(result, max_tokens - tokenizer.count(handle) - 1, tokenizer)
    return result.rewritten(tokenizer, content=prefixed(result.message["content"], handle))


def _within(turn: Turn, max_tokens: int, tokenizer: Tokenizer) -> Turn:
    """The turn with its content shortened, as far as that can make it fit."""
    if turn.tokens <= max_tokens or not turn.message["content"]:
        return turn
    room = max_tokens - count_message(turn.message | {"content": ""}, tokenizer)
    content = shorten(text_of(turn.message) or "[attachment]", room, tokenizer) if room > 0 else ""
    return replace(turn.rewritten(tokenizer, content=content), shortened=True) if content else turn
