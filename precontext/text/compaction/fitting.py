"""Holding a result to its budget, whatever its kind."""

from collections.abc import Callable

Count = Callable[[str], int]

_USUAL_CHARS_PER_TOKEN = 4
# A cut can split a token into several, so a start may count a little more than its share.
_CUT_TOKENS = 16
_FULL_ENOUGH = 0.88


def fits(text: str, max_tokens: int, count: Count) -> bool:
    return tokens_within(text, max_tokens, count) is not None


def tokens_within(text: str, max_tokens: int, count: Count) -> int | None:
    """The text's tokens, or None if it has too many. Reads little more than the budget's worth."""
    chars = (max_tokens + 2 * _CUT_TOKENS) * _USUAL_CHARS_PER_TOKEN
    while chars < len(text):
        tokens = count(text[:chars])
        if tokens > max_tokens + _CUT_TOKENS:
            return None
        chars = chars * (max_tokens + 2 * _CUT_TOKENS) // tokens * 5 // 4
    tokens = count(text)
    return tokens if tokens <= max_tokens else None


def fill(render: Callable[[int], str], max_tokens: int, count: Count) -> str:
    """What `render` makes of the allowance that fills the budget; empty if nothing fits.

    Renderers add up the counts of pieces, which is only close to the count of the whole. This is
    where the whole is counted.
    """
    text = render(max_tokens)
    tokens = count(text)
    if max_tokens // 2 < tokens < max_tokens * _FULL_ENOUGH:
        fuller = render(max_tokens * max_tokens // tokens * 49 // 50)
        return fuller if fuller != text and tokens < count(fuller) <= max_tokens else text
    allowance, step = max_tokens, 1
    while tokens > max_tokens:
        allowance -= max(step, min(tokens - max_tokens, allowance // 4))
        step *= 2
        text = render(allowance) if allowance > 0 else ""
        tokens = count(text)
    return text
