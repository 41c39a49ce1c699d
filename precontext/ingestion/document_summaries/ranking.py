"""Orders sentences so that the first few have the words of the whole text, each about as often."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from precontext.schemas.document_summaries import Point
from precontext.text.terms import passage_terms

TOTAL = ""
"""The key, among word counts, of the text's length in tokens."""

_TYPICAL_TOKENS = 150
_OVERHEAD_TOKENS = 6
_PLAIN_WORD_WEIGHT = 0.4
_PLAIN_WORDS = """
    a about after all also an and any are as at be because been but by can could do does each for
    from had has have he her his how if in into is it its may more most must no not of on one only
    or other shall she should so some such than that the their them then there these they this
    those to up was were what when where which while who will with would
    的 了 是 在 和 与 有 也 都 不 一 个 为 以 及 或 者 等 上 中 对 要 会 可 到 来
    或者 可以 一个 没有
"""
# Talk is full of these, and they say nothing.
_EMPTY_WORDS = """
    i me my we us our you your s t m d ll re ve don yeah yes okay ok oh well just like really very
    think know mean guess maybe actually kind sort thing something get got go going gonna want say
    see right here now lot bit
    我 你 他 她 它 们 这 那 就 么 什 些 啊 吧 呢 吗 呀 说 很 觉 得 其 还 样
    我们 你们 他们 这个 那个 就是 什么
    其实 觉得 然后 可能 这样 这种 一些 那么 所以 因为 但是 东西 时候 大家 非常
"""


@dataclass(frozen=True, slots=True)
class Candidate:
    point: Point
    words: list[str]
    tokens: int


def words_of(text: str) -> list[str]:
    empty = _weights()
    return [word for word in passage_terms(text) if empty.get(word) != 0]


def best_first(
    candidates: Sequence[Candidate], worths: Sequence[float], word_counts: Mapping[str, int]
) -> Iterator[int]:
    """A word gains the chance that a summary has it once more, so repeats gain less and less."""
    weights, length = _weights(), max(word_counts.get(TOTAL, 0), 2 * _TYPICAL_TOKENS)
    expected = {word: _TYPICAL_TOKENS * count / length for word, count in word_counts.items()}
    chances = {word: times / (1 + times) for word, times in expected.items()}
    gains = {word: chance * weights.get(word, 1.0) for word, chance in chances.items()}
    distinct = [
        [word for word in dict.fromkeys(each.words) if word in gains] for each in candidates
    ]

    def entry(index: int) -> tuple[float, int]:
        gain = sum(map(gains.__getitem__, distinct[index]))
        return -worths[index] * gain / (candidates[index].tokens + _OVERHEAD_TOKENS), index

    # Gains only fall, so an entry that is still the best once it is renewed is the best of all.
    heap = sorted(map(entry, range(len(candidates))))
    while heap:
        renewed = entry(heapq.heappop(heap)[1])
        if heap and renewed > heap[0]:
            heapq.heappush(heap, renewed)
            continue
        yield renewed[1]
        for word in distinct[renewed[1]]:
            gains[word] *= chances[word]


@cache
def _weights() -> dict[str, float]:
    def forms(words: str) -> list[str]:
        return [passage_terms(word)[0] if word.isascii() else word for word in words.split()]

    plain = dict.fromkeys(forms(_PLAIN_WORDS), _PLAIN_WORD_WEIGHT)
    return plain | dict.fromkeys(forms(_EMPTY_WORDS), 0.0)
