"""The history and tool slots: pins and summary, then the recent turns."""

from dataclasses import dataclass

from precontext.assembly.blocks import Block, counted
from precontext.assembly.dialogue import Dialogue
from precontext.assembly.digest import Past, pinned_block, summary_block
from precontext.assembly.exchanges import Exchange, Turn
from precontext.assembly.window import WindowFitter
from precontext.schemas.budget import SlotName
from precontext.schemas.results import Source

_SHARE_FOR_DIGEST = 0.65
_LONGEST_SUMMARY_TOKENS = 800
# A window that overflows drops this many exchanges at once, so that its start moves less often.
_DROP_STEP = 4


@dataclass(frozen=True, slots=True)
class History:
    digest: Block
    window: list[Exchange]
    left_out: int

    @property
    def turns(self) -> list[Turn]:
        return [turn for exchange in self.window for turn in exchange.turns]

    def turns_in(self, slot: SlotName) -> list[Turn]:
        if slot == "tool":
            return [turn for exchange in self.window for turn in exchange.tool_turns]
        return [exchange.lead for exchange in self.window if not exchange.is_in_loop]

    def tokens_in(self, slot: SlotName) -> int:
        return sum(turn.tokens for turn in self.turns_in(slot)) + self.digest.tokens * (
            slot == "history"
        )

    def sources(self, conversation: str | None) -> list[Source]:
        slots: tuple[SlotName, ...] = ("history", "tool")
        return self.digest.sources + [
            Source(
                slot,
                "message",
                turn.tokens,
                shortened=turn.shortened,
                conversation=conversation,
                message_id=turn.stored.id,
                created_at=turn.stored.created_at,
            )
            for slot in slots
            for turn in self.turns_in(slot)
            if turn.stored
        ]

    def compression(self, slot: SlotName) -> tuple[str, ...]:
        shortened = counted(
            sum(turn.shortened for turn in self.turns_in(slot)), "messages shortened"
        )
        if slot == "tool":
            return shortened
        return self.digest.compression + shortened + counted(self.left_out, "turns left out")


def shown_keys(window: list[Exchange], dialogue: Dialogue) -> set[int]:
    turns = [dialogue.task, *(turn for exchange in window for turn in exchange.turns)]
    return {turn.stored.key for turn in turns if turn.stored}


def fit_history(
    dialogue: Dialogue,
    past: Past | None,
    said_in_memory: str,
    room: int,
    digest_framing: int,
    fitter: WindowFitter,
) -> History:
    """`digest_framing` is what a digest costs beyond its text, if it needs a message to itself."""
    exchanges, tokenizer = dialogue.exchanges, fitter.tokenizer
    newest = sum(exchange.history_tokens for exchange in exchanges[-2:])
    # Pins that the caller set may take all but the room of the last exchange.
    most = room - min(newest, room // 2) - digest_framing

    def digest_beside(window: list[Exchange], limit: int) -> Block:
        if past is None:
            return Block()
        shown = shown_keys(window, dialogue)
        pinned = pinned_block(past, shown, limit, tokenizer)
        unshown = [message for message in dialogue.messages if message.key not in shown]
        share = min(int(room * _SHARE_FOR_DIGEST), limit) - pinned.tokens
        summary = summary_block(
            past,
            unshown,
            shown,
            said_in_memory + pinned.text,
            min(share, _LONGEST_SUMMARY_TOKENS),
            tokenizer,
        )
        digest = summary + pinned
        return digest + Block(tokens=digest_framing) if digest else digest

    digest = digest_beside(exchanges, most)
    if sum(exchange.history_tokens for exchange in exchanges) > room - digest.tokens:
        # The window gets what the largest digest would leave, and the digest then covers the rest.
        largest = digest_beside([], most).tokens
        window = _in_steps(fitter.fit(exchanges, room - largest), exchanges)
        left = room - sum(exchange.history_tokens for exchange in window) - digest_framing
        digest = digest_beside(window, left)
    else:
        window = fitter.fit(exchanges, room - digest.tokens)
    return History(digest, window, len(exchanges) - len(window))


def _in_steps(window: list[Exchange], exchanges: list[Exchange]) -> list[Exchange]:
    more = (len(window) - len(exchanges)) % _DROP_STEP
    return (
        window[more:]
        if len(window) - more >= 2 * _DROP_STEP and not window[more].is_in_loop
        else window
    )
