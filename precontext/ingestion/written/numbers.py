"""The numbers that a text states, whether in digits, English words or Chinese numerals."""

import re
import unicodedata
from decimal import Decimal

_ONES = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_MONTHS = "january february march april may june july august september october november december"

_VALUES = (
    {word: value for value, word in enumerate(_ONES.split())}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
    | {numeral: value for value, numeral in enumerate("零一二三四五六七八九")}
    | {"两": 2, "兩": 2}
)
_SCALES = (
    {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
    | {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
)  # fmt: skip
_SUFFIXES = _SCALES | {"k": 10**3, "m": 10**6, "bn": 10**9}
_RANKS = {
    word: rank for words in (_ORDINALS, _MONTHS) for rank, word in enumerate(words.split(), 1)
}

_WORD = "|".join(word for word in _VALUES | _SCALES if word.isascii())
_SUFFIX = "|".join(word for word in _SUFFIXES if word.isascii())
_NUMERAL = "".join(word for word in _VALUES | _SCALES if not word.isascii())
_IN_DIGITS = re.compile(
    r"(\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?)"
    rf"(?:\s?((?:{_SUFFIX})\b|[十百千]?[万萬亿億]|[百千]))?"
)
_IN_WORDS = re.compile(
    rf"\b(?:{_WORD})(?:(?:[ -]|(?<=hundred) and )(?:{_WORD}))*\b|[{_NUMERAL}]{{1,24}}"
)
_PIECE = re.compile(rf"\b(?:{_WORD})\b|[{_NUMERAL}]")
# "One of them" and 一些 count nothing, and 十分 and 千万 mostly mean "very".
_IDIOMS = {"one", "一", "十", "百", "千", "万", "千万", "万一"}


def invents_a_number(text: str, source: str) -> bool:
    """48,500 and 4.85万 are the same number. A sum or a rounded figure is a new one."""
    stated = _numbers(text, is_source=False)
    return bool(stated) and not stated <= _numbers(source, is_source=True)


def _numbers(text: str, *, is_source: bool) -> set[Decimal]:
    """A source is read in every way that a faithful summary might read it."""
    text = unicodedata.normalize("NFKC", text).lower()
    found = set()
    for digits, suffix in _IN_DIGITS.findall(text):
        value = Decimal(digits.replace(",", ""))
        scale = _SUFFIXES.get(suffix) or (_spelt(suffix) if suffix else 1)
        found.add(value if scale == 1 else value * scale)
        if is_source:
            found.add(value)
    for words in _IN_WORDS.findall(_IN_DIGITS.sub(" ", text)):
        if is_source or words not in _IDIOMS:
            found.add(Decimal(_spelt(words)))
    if is_source:
        found |= {Decimal(_RANKS[word]) for word in re.findall("[a-z]+", text) if word in _RANKS}
    return found


def _spelt(words: str) -> int:
    terms: list[int] = []
    for piece in _PIECE.findall(words):
        if piece in _VALUES:
            terms.append(_VALUES[piece])
            continue
        # A scale multiplies all before it that is smaller: "two hundred five" thousand.
        smaller = 0
        while terms and terms[-1] < _SCALES[piece]:
            smaller += terms.pop()
        terms.append((smaller or 1) * _SCALES[piece])
    return sum(terms)
