"""Search terms for BM25, the same for passages and queries."""

import threading
import unicodedata
from functools import cache, lru_cache
from typing import Any

import regex
import Stemmer

_MAX_TERM_CHARS = 64

# Scripts that are written without spaces, or whose words take endings that no stemmer here knows.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}ー"
_RUN = regex.compile(
    rf"([{_UNSPACED}]+)|((?:[\w--[{_UNSPACED}]]+|(?<=\d)\.(?=\d))+)", flags=regex.V1
)
_IDENTIFIER_PART = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\d+")
_ACCENT = regex.compile(r"(?<=\p{Latin})\p{Mn}+")

_STOP_WORDS = """
    a about after all also am an and any are as at be been being but by can could d did do does
    for from had has have he her here him his how i if in into is it its ll m me my of on or our
    re s she should so t than that the their them then there these they this those to us ve was
    we were what when where which who whom why will with would you your
    的 了 是 在 吗 呢 吧 啊 呀 我 你 他 她 它 们 和 与 有 这 那 什 么 什么 怎 怎么 哪 哪些 如何
"""

_thread = threading.local()


def passage_terms(text: str) -> list[str]:
    """Stems, identifiers with their parts, and Chinese words, bigrams and characters."""
    terms: list[str] = []
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text)):
        terms += _word_terms(word[: 4 * _MAX_TERM_CHARS]) if word else _unspaced_terms(unspaced)
    return terms


def query_terms(text: str) -> list[str]:
    """Distinct terms, without stop words unless there is nothing else."""
    terms = list(dict.fromkeys(passage_terms(text)))
    stop_terms = _stop_terms()
    return [term for term in terms if term not in stop_terms] or terms


@cache
def _stop_terms() -> frozenset[str]:
    return frozenset(_stem(word) for word in _STOP_WORDS.split())


@lru_cache(maxsize=65_536)
def _word_terms(word: str) -> tuple[str, ...]:
    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
    word = word.strip("_")
    parts = [] if "." in word else _IDENTIFIER_PART.findall(word)
    words = [word, *(part for part in parts if 1 < len(part) < len(word))]
    return tuple(_stem(each.casefold())[:_MAX_TERM_CHARS] for each in words if each)


def _stem(word: str) -> str:
    if not hasattr(_thread, "stemmer"):
        _thread.stemmer = Stemmer.Stemmer("english", 0)  # A stemmer is not thread-safe.
    return str(_thread.stemmer.stemWord(word))


def _unspaced_terms(run: str) -> list[str]:
    import rjieba  # Its dictionary takes a moment to load, and English text never needs it.

    run = _simplifier().convert(run)
    words = [word[:_MAX_TERM_CHARS] for word in rjieba.cut_for_search(run) if len(word) > 1]
    return [*words, *map(str.__add__, run, run[1:]), *run]


@cache
def _simplifier() -> Any:
    import opencc

    return opencc.OpenCC("t2s")
