"""Which words a compressor may drop. The model only chooses among these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import regex

from precontext.schemas.passages import Unit
from precontext.text.boundaries import Span


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_NEGATIONS = _words("""
    no not never none nobody nothing nowhere neither nor cannot without non hardly barely scarcely
    rarely seldom few little except excluding unless unable instead rather lack lacks lacked
    lacking fail fails failed refuse refused deny denied avoid prohibited forbidden dont doesnt
    didnt isnt arent wasnt werent cant couldnt wont wouldnt shouldnt hasnt havent
""")
# Without one of these a limit, a condition or a duty says something else.
_QUALIFIERS = _words("""
    only if or but until before after more less fewer than least most over under above below up
    down off against per must may might should shall could can almost nearly
""")
_NUMBER = regex.compile(
    r"""\p{N} | [〇零一二两兩三四五六七八九十百千万萬亿億半壹贰叁肆伍陆柒捌玖拾佰仟] | \b(?:
        zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|once|twice|half
        |(?:thir|four|fif|six|seven|eigh|nine)teen(?:th)?|(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y|ies|ieth)
        |(?:dozen|hundred|thousand|[mb]illion|trillion)(?:s|th)?|double|triple|single|percent
        |(?:first|second|third|quarter|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf)th)s?
    )\b""",
    regex.VERBOSE | regex.IGNORECASE,
)
_NEGATING = regex.compile(r"n['’]t\b|[不没沒无無非未别別勿莫否毋禁免除拒缺唔冇]")
_CHINESE_QUALIFIER = regex.compile(
    r"[只仅僅才或但若如须須必应應可能至最前后後超约約每]|以[上下内內外]|[高低大小多少]于"
)
# Chinese has no capitals, so any noun may be a name. These are the dictionary's tags for verbs,
# adjectives, adverbs, pronouns, prepositions, conjunctions, particles and words of place.
_DROPPABLE_TAGS = tuple("vadrpcuyf")

_COMMON_ENGLISH = _words("a an as at be for had in is it not of on or to was we will")
# These are no words of Dutch, German or the Romance languages.
_ONLY_ENGLISH = _words("""
    the and that this these those with which from are were have been by you your they their its
    when there would should must
""")
_LEAST_ENGLISH_SHARE = 0.25

_HAN = regex.compile(r"\p{Han}+")
_JAPANESE_OR_KOREAN = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]")
_PLAIN_WORD = regex.compile(r"([a-z]+)[,.;:!?]?")
_ENDS_AS_PROSE = regex.compile(r"""(?:[.!?]["'”’)]*|[。！？；][”’」』）]*)$""")
# Each is searched for by itself, so that one match can't swallow the opening mark of another.
_VERBATIM = [
    regex.compile(pattern, regex.MULTILINE)
    for pattern in (
        r"`.*`",
        r"^[^`\n]*+`[^`\n]*+$",  # Inline code that goes on in another line.
        r"<(code|pre|table)\b(?s:.*?)(?:</\1>|\Z)",
        r"^(?: {4}| *+(?:#|//|\$ |>>>)).*+",  # Headings, and code without a fence.
        r"^[^|\t{}=\n]*+[|\t{}=].*+",  # Rows of tables, code and formulas.
        r"\$[^$\s][^$\n]{0,200}(?<=\S)\$(?!\d)",
        r"\[[^\]\n]{1,200}\]\(",
        r'"[^"]{1,600}"',
        r"(?<!\w)'[^'\n]{1,200}'(?!\w)",
        r"“[^”]{1,600}”|‘[^’]{1,200}’|「[^」]{1,600}」|《[^》]{1,200}》",
        # What joins the words of a name: Ministry of the Interior, Mies van der Rohe.
        r"\b\p{Lu}[\w'’-]*+\s++(?:(?:of|the|for|v[ao]n|de[lnr]?|d[aiu]|l[ae])\s++)++(?=\W?\p{Lu})",
    )
]


@dataclass(frozen=True, slots=True)
class _Word:
    start: int
    text: str
    is_plain: bool
    is_name: bool

    @property
    def is_number(self) -> bool:
        return bool(_NUMBER.search(self.text))

    @property
    def negates(self) -> bool:
        return self.text.lower() in _NEGATIONS or bool(_NEGATING.search(self.text))


def droppable_words(text: str, units: Sequence[Unit]) -> list[Span]:
    """Ordinary words of English and Chinese sentences, in order.

    Other languages have none, since their negations and numbers aren't known here.
    """
    verbatim = bytearray(len(text))
    for match in chain.from_iterable(pattern.finditer(text) for pattern in _VERBATIM):
        verbatim[match.start() : match.end()] = b"\1" * len(match[0])
    spans = []
    for start, end, is_code in units:
        sentence = text[start:end]
        if is_code or not _ENDS_AS_PROSE.search(sentence) or _JAPANESE_OR_KOREAN.search(sentence):
            continue
        words = _chinese(sentence) if _HAN.search(sentence) else _english(sentence)
        for word in _unguarded(words):
            if not verbatim[start + word.start]:
                spans.append((start + word.start, start + word.start + len(word.text)))
    return spans


def _unguarded(words: list[_Word]) -> Iterator[_Word]:
    """A number keeps its neighbours ("under 5 days"), and a negation what it negates."""
    edge = _Word(0, "", is_plain=False, is_name=False)
    padded = [edge, *words, edge]
    for before, word, after in zip(padded, words, padded[2:], strict=False):
        if word.is_plain and not (
            any(each.is_number for each in (before, word, after))
            or before.negates
            or word.negates
            or (before.is_name and after.is_name)  # Johnson and Johnson
        ):
            yield word


def _english(sentence: str) -> list[_Word]:
    words = []
    for match in regex.finditer(r"\S+", sentence):
        plain = _PLAIN_WORD.fullmatch(match[0])
        text = plain[1] if plain else match[0]
        is_plain = bool(plain) and text not in _QUALIFIERS
        words.append(_Word(match.start(), text, is_plain, is_name=text != text.lower()))
    # Names and titles say nothing of the language around them.
    lower = [word.text for word in words if word.text.islower()]
    telling = sum(text in _ONLY_ENGLISH for text in lower)
    common = telling + sum(text in _COMMON_ENGLISH for text in lower)
    return words if telling and common >= _LEAST_ENGLISH_SHARE * len(lower) else []


def _chinese(sentence: str) -> list[_Word]:
    import rjieba

    words, start = [], 0
    for text, tag in rjieba.tag(sentence):
        is_plain = bool(
            tag.startswith(_DROPPABLE_TAGS)
            and _HAN.fullmatch(text)
            and not _CHINESE_QUALIFIER.search(text)
        )
        if text.strip():
            words.append(_Word(start, text, is_plain, tag.startswith(("nr", "ns", "nt", "nz"))))
        start += len(text)
    return words
