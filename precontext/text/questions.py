"""What a question asks recall to look for. Rules only: this runs on every request."""

import re
from collections.abc import Iterable

from precontext.text.boundaries import cut_before

_COURTESY = r"""
    (?:thank\s+you|thanks?|thx|ty|cheers|ok(?:ay)?|k|yes|yeah|yep|no|nope|sure|fine|great|good|nice
    |cool|perfect|awesome|excellent|alright|all\s+right|got\s+it|i\s+see|understood|noted|sounds|hi
    |hello|hey|bye|goodbye|see\s+you|morning|evening|night|please|so\s+much|very\s+much|a\s+lot|lol
    |again|there|oh|ah|wow|haha|that(?:['’]?s|\s+is)\s+(?:all|it|helpful|great)|that\s+helps
    |for\s+(?:the|your)\s+help|appreciate\s+it|have\s+a\s+(?:nice|good|great)\s+day)\b
    |谢谢|謝謝|多谢|感谢|非常|辛苦|麻烦|好的|太好|很好|不错|明白|知道|收到|再见|拜拜
    |早上好|晚上好|晚安|没问题|没事|不用|可以|是的|对的|[好嗯哦噢行对哈啦了呀啊吧你您]
"""
_SMALL_TALK = re.compile(rf"\W*+(?:(?:{_COURTESY})\W*+)*+", re.IGNORECASE | re.VERBOSE)
_GOES_ON = re.compile(
    r"^\W*(?:(?:ok|okay|thanks|so|then)\W+)?"
    r"(?:and|but|also|or|(?:what|how) about|what if|same|only|now)\b"
    r"|^\W*(?:好的?\W*)?(?:那|还有|另外|然后|再|换成|如果是)|呢\W*$",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\b(?:it|its|that|this|those|these|they|them|their|he|she|him|his|her|ones?|else|instead)\b"
    r"|[这那][个些样种次里儿]|[它他她]|上面|刚才|前者|后者",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"\b(?:a|about|an|and|are|be|but|can|could|did|do|does|explain|for|go|how|i|in|is|long|many|me"
    r"|more|much|of|on|please|s|so|tell|the|to|was|we|were|what|when|where|which|who|why|will|with"
    r"|would|you|there|continue|really|elaborate|example|give)\b"
    r"|为什么|怎么样?|什么|多少|多久|详细|具体|继续|说说|讲讲|一下|一点|举个?例子?|[的了是吗呢吧啊我你请]",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\W\u3400-\u9fff]+")

_LONGEST_FOLLOW_UP_CHARS = 120
_LONGEST_BORROWED_CHARS = 200
_MOST_BORROWED = 3


def is_small_talk(text: str) -> bool:
    return len(text) <= _LONGEST_FOLLOW_UP_CHARS and bool(_SMALL_TALK.fullmatch(text))


def is_follow_up(text: str) -> bool:
    """Whether the question leans on an earlier one for its subject."""
    if len(text) > _LONGEST_FOLLOW_UP_CHARS:
        return False
    own_words = _own_words(text)
    if _GOES_ON.search(text):
        return own_words <= 4
    return own_words <= 2 if _POINTS_BACK.search(text) else own_words == 0


def has_words_of_its_own(text: str) -> bool:
    return _own_words(text) > 0


def _own_words(text: str) -> int:
    return len(_WORD.findall(_FILLER.sub(" ", _POINTS_BACK.sub(" ", _GOES_ON.sub(" ", text)))))


def search_text(question: str, earlier: Iterable[str]) -> str | None:
    """None if there is nothing to look for. `earlier` has the user's turns, newest first."""
    if is_small_talk(question):
        return None
    parts = [question]
    for turn in earlier:
        if not is_follow_up(parts[0]) or len(parts) > _MOST_BORROWED:
            break
        if not is_small_talk(turn):
            parts.insert(0, turn[: cut_before(turn, _LONGEST_BORROWED_CHARS)])
    return " ".join(parts)
