"""Keeps a prompt within its budget when the counts of its pieces don't add up to the whole."""

from collections.abc import Callable
from dataclasses import replace

from precontext.schemas.budget import SlotName
from precontext.schemas.results import Context, Slot
from precontext.text.request_tokens import count_tokens

_MADE_OF_PIECES: tuple[SlotName, ...] = ("recall", "history", "memory")


def recounted_within(limit: int, build: Callable[[int], Context]) -> Context:
    """`build` fills a number of tokens, or gives only the parts that are never cut."""
    room, shortfall = limit, 0
    while True:
        context = build(room)
        tokens = count_tokens(context.messages, context.tools, context.model)
        if tokens <= limit or room <= 0:
            return _corrected(context, tokens)
        shortfall = max(tokens - limit, 2 * shortfall)
        room = min(room, context.tokens) - shortfall


def _corrected(context: Context, tokens: int) -> Context:
    """The difference comes from the seams, so it goes to the slot that has most of them."""
    slots, difference = context.slots, tokens - context.tokens
    name = max(_MADE_OF_PIECES, key=lambda name: slots[name].used)
    used = slots[name].used + difference
    slots = slots | {name: Slot(max(slots[name].allowed, used), used, slots[name].compression)}
    uncompressed = context.uncompressed_tokens + difference
    return replace(context, tokens=tokens, slots=slots, uncompressed_tokens=uncompressed)
