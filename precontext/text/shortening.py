"""Making one long text fit."""

from precontext.text.boundaries import cut_before, opening
from precontext.text.tokens import Tokenizer

_CHARS_PER_TOKEN_AT_MOST = 16


def shorten(text: str, max_tokens: int, tokenizer: Tokenizer) -> str:
    """The text's start and end, with a mark where its middle was."""
    if len(text) <= max_tokens * _CHARS_PER_TOKEN_AT_MOST and tokenizer.count(text) <= max_tokens:
        return text
    head = opening(text, max_tokens * 2 // 3, tokenizer.count)
    tail_chars = len(head) // 2
    while True:
        tail = text[cut_before(text, len(text) - tail_chars) :].lstrip()
        shortened = f"{head}\n[…]\n{tail}".rstrip()
        if tokenizer.count(shortened) <= max_tokens:
            return shortened
        if not tail_chars:
            return head
        tail_chars = tail_chars * 4 // 5
