"""How well a sentence would do in a summary, judged by its form alone."""

from math import sqrt

import regex

STATES_A_PURPOSE = 1.35

_WORD = regex.compile(r"\p{Han}{1,2}|[\p{Hiragana}\p{Katakana}\p{Thai}]{1,3}|\p{L}[\p{L}\p{M}'’]*")
_NOT_PROSE = regex.compile(r"[^\p{L}\p{M}\s,，、。'’-]")
_WHOLE = regex.compile(r"[.!。！][\"'”’」）)]*$")

_OPENINGS = [
    # It leans on the sentence before.
    (
        0.7,
        r"(?:but|however|also|and|or|so|thus|therefore|because|then|instead|otherwise|such|yes|no"
        r"|yeah|well|it|they|he|she|that|those|these|for (?:example|instance)|in addition"
        r"|additionally|furthermore|moreover|this(?! (?:paper|document|handbook|report|file)))\b"
        r"|但|因此|所以|而|此外|另外|同时|其中|例如|比如|否则|它|这|该|上述|前款|然后|也|还",
    ),
    (
        0.2,
        r"(?:see|main articles?|retrieved|archived|figure|fig\.|table|keywords|from wikipedia)\b",
    ),
    # A form's instruction, or its answer that there is nothing to report.
    (0.3, r"(?:state|indicate) the\b|.{0,6}报告期内?(?:不存在|未|无)"),
    (0.2, r"[图表]\s*\d|详见|参见|关键词|注[：:]|[↑^]"),
]
_PHRASES = [
    (
        STATES_A_PURPOSE,
        r"\b(?:this (?:paper|document|handbook|manual|guide|report|study|article|policy|agreement"
        r"|meeting|file)|purpose|proposes?|in (?:summary|conclusion)|we (?:present|show|found))\b"
        r"|\b(?:decided|agreed|concluded?)\b|本(?:文|法|报告|手册|办法|指南|规定|制度)|旨在|总之|综上|决定",
    ),
    (
        0.1,
        r"©|https?://|www\.|\w@\w|[☐☑☒□√�]|\.{5}|\b(?:copyright|all rights reserved|check ?mark"
        r"|cookie policy|uses cookies|click here|unsubscribe|isbn|spdx|licensed under)\b"
        r"|版权所有|免责声明|虚假记载|真实、准确、完整|点击这里",
    ),
]
_OPENING_RULES = [(factor, regex.compile(pattern)) for factor, pattern in _OPENINGS]
_PHRASE_RULES = [(factor, regex.compile(pattern)) for factor, pattern in _PHRASES]

_ABOUT_ITSELF = regex.compile(
    r"(?:In t|T)his (?:paper|document|handbook|manual|guide|report|study|article|policy)\b"
    r"|本(?:文|报告|手册|办法|指南|规定|制度)"
)
_VAGUE = regex.compile(
    r"(?<!['’])\b(?:i|you|it|that|this|they|them|there|things?|something|stuff|like|sort|yeah|okay"
    r"|[b-hj-z])\b|[这那][个样种些]|就是|什么|东西|[你他它啊吧呢]"
)

_FULL_SENTENCE_WORDS = 10
_FULL_SPOKEN_WORDS = 18
_LONG_SENTENCE_WORDS = 50


def worth_of(sentence: str) -> float:
    """1 for a plain, whole statement. Near 0 for a fragment, rubble or boilerplate."""
    words = _WORD.findall(sentence)
    if not words:
        return 0.0
    worth = min(1.0, len(words) / _FULL_SENTENCE_WORDS, _LONG_SENTENCE_WORDS / len(words))
    if not _WHOLE.search(sentence[-4:]):
        worth *= 0.35
    if sentence[0].islower() and words[0].islower():
        worth *= 0.4
    if sum(word[0].isupper() for word in words) > 0.6 * len(words):
        worth *= 0.4
    if any(sentence.count(left) != sentence.count(right) for left, right in ("()", "“”")):
        worth *= 0.5
    worth *= max(0.1, min(1.0, 1.25 - 2.5 * len(_NOT_PROSE.findall(sentence)) / len(sentence)))
    lowered = sentence.lower()
    for factor, rule in _OPENING_RULES:
        worth *= factor if rule.match(lowered) else 1
    for factor, rule in _PHRASE_RULES:
        worth *= factor if rule.search(lowered) else 1
    return worth


def substance_of(spoken: str) -> float:
    """Talk says most in its longer sentences that name things, and don't just point at them."""
    words = len(_WORD.findall(spoken))
    fullness = sqrt(min(1.0, words / _FULL_SPOKEN_WORDS))
    return fullness * max(0.2, 1 - 2 * len(_VAGUE.findall(spoken.lower())) / max(1, words))


def describes_its_document(sentence: str) -> bool:
    return bool(_ABOUT_ITSELF.match(sentence))
