"""Where text can be divided: sentences, and safe places to cut."""

from collections.abc import Callable, Sequence

import regex

from precontext.schemas.passages import Unit

Span = tuple[int, int]

_ABBREVIATIONS = r"Mr|Mrs|Ms|Dr|Prof|St|Jr|Sr|vs|No|Fig|Inc|Ltd|Co|al|e\.g|i\.e|\p{Lu}"
_SENTENCE_END = regex.compile(
    rf"""
    (?: [。！？；]++ [”’」』）)]*+
      | (?: [!?…]++ | (?<! (?<![A-Za-z]) (?:{_ABBREVIATIONS}) | ^[ ]{{0,8}}\d{{1,3}} ) \.++ )
        ["'”’)\]]*+ (?= \p{{Han}} | \s++ (?!\p{{Ll}}) )
      | \n (?! \p{{Ll}} )  # A line that goes on in lower case was only wrapped.
    ) \s*+
    """,
    flags=regex.VERBOSE | regex.MULTILINE,
)

_FENCED = regex.compile(
    r"^[ \t]*+(```|~~~)[^`\n]*+\n(?s:.*?)(?:^[ \t]*+\1[`~]*|\Z)", regex.MULTILINE
)

# What a cut must not divide: inline code, a number with its separators, a word, or an emoji.
_ATOM = regex.compile(
    r"`[^`\n]{1,80}`|"
    r"(?:[-+$€£¥]?\d+(?:[.,:/\-]\d+)*%?|[[\p{L}\p{M}_]--[\p{Han}\p{Hiragana}\p{Katakana}]]+)+|\X",
    flags=regex.V1,
)
_LONGEST_ATOM_CHARS = 120
_CHARS_PER_TOKEN_AT_MOST = 16


def sentence_spans(text: str) -> list[Span]:
    """The sentences and list lines of English or Chinese text, without the blanks around them."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    spans = (trimmed(text, *span) for span in zip([0, *ends], [*ends, len(text)], strict=True))
    return [(start, end) for start, end in spans if start < end]


def code_spans(text: str) -> list[Span]:
    """Markdown's fenced blocks."""
    return (
        [match.span() for match in _FENCED.finditer(text)] if "```" in text or "~~~" in text else []
    )


def units_of(text: str, span: Span, code: Sequence[Span]) -> list[Unit]:
    """A span's sentences and blocks of code, with offsets from its start."""
    first, last = span
    units: list[Unit] = []
    position = first
    for start, end in [
        *(each for each in code if each[0] < last and each[1] > first),
        (last, last),
    ]:
        start, end, offset = max(start, first), min(end, last), position - first
        units += [(offset + a, offset + b, False) for a, b in sentence_spans(text[position:start])]
        if start < end:
            units.append((start - first, end - first, True))
        position = end
    return units


def trimmed(text: str, start: int, end: int) -> Span:
    """The span without blanks at its ends."""
    unindented = text[start:end].lstrip()
    start = end - len(unindented)
    return start, start + len(unindented.rstrip())


def cut_before(text: str, position: int) -> int:
    """The last place at or before `position` that is not inside a number, word or emoji."""
    if position >= len(text):
        return len(text)
    lookback = max(0, position - _LONGEST_ATOM_CHARS)
    start = lookback
    if text.find("`", lookback, position) < 0:  # Only inline code has a space inside.
        start = max(lookback, text.rfind(" ", lookback, position))
    for atom in _ATOM.finditer(text, start, position + _LONGEST_ATOM_CHARS):
        if atom.end() > position:
            # An endless atom, such as base64, has no better place.
            return int(atom.start()) if atom.start() > lookback or lookback == 0 else position
    return position


def opening(text: str, max_tokens: int, count: Callable[[str], int]) -> str:
    """The longest start of the text, cut at a safe place, that `count` puts within max_tokens."""
    best = ""
    low, high = 1, min(len(text), max_tokens * _CHARS_PER_TOKEN_AT_MOST)
    while low <= high:
        middle = (low + high) // 2
        candidate = text[: cut_before(text, middle)].rstrip()
        if count(candidate) <= max_tokens:
            best, low = candidate, middle + 1
        else:
            high = middle - 1
    return best
