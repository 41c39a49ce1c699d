"""The sentences that a message's author wrote themselves."""

import regex

from precontext.text.boundaries import Span, cut_before, sentence_spans
from precontext.text.markup import escape

# People put their own words before or after what they paste, so a long message's ends are read.
_END_CHARS = 2_000
_MOST_SENTENCES = 24

_TAG = regex.compile(r"<(/?)(\w++)[^<>]{0,500}+>")
_FENCE = regex.compile(r'```|~~~|"""')
_NOT_PROSE = regex.compile(
    r"""
      ^[ \t]*[>|{}].*                                           # a quotation, table or JSON
    | ^.*[{};][ \t]*$ | ^[ \t]*\[?\d{4}-\d\d-\d\d[T ]\d\d:.*    # code, a log
    | \[[^\[\]\n]{20,}+\](?!\()                                  # a placeholder or caption
    | "[^"\n]{40,}+" | “[^“”]{20,}+” | 「[^「」]{20,}+」
    | (?s:<think>.*?(?:</think>|\Z))
    """,
    flags=regex.VERBOSE | regex.MULTILINE,
)
# What comes after this is someone else's text, unless it is announced as the user's own terms.
_HANDS_OVER = regex.compile(
    r"""
    (?: \b(?: translate | proofread | rewrite | rephrase | summari[sz]e | forwarded | pasted?
            | wrote | writes | said | says | reads | following | below
            | (?:this|the|an?|his|her|their)[ ](?:\w+[ ])?
              (?:e-?mail|letter|message|text|article|review|post|essay|story|transcript) )\b
      | 翻译 | 润色 | 改写 | 校对 | 总结 | 转发 | 如下 | 以下 | 下面 | 这[段封篇] | 写道 | [他她]说
    ) [^:：\n.。]{0,60}+
    (?<! (?:rule|instruction|requirement|preference|constraint|detail|change|要求|规则
        |信息).{0,40} )
    (?: ： | :(?=\s) | (?=\n\n) )
    | \n (?= Dear[ ] | From: | Subject: | 尊敬的 | 发件人 )
    """,
    flags=regex.VERBOSE | regex.IGNORECASE,
)
_WORDS = regex.compile(r"\p{L}|(?<![<:])\d")  # Not only an emoji or an emoticon.
_LIST_MARK = regex.compile(r"(?:[-*•]|\#{1,6}|\d{1,2}[.)])[ \t]+")


_CLAUSE_BREAK = regex.compile(r"[，；]\s*|(?:[,;.]| [-–—])\s+")
_ASKING = regex.compile(
    r"""^(?:(?:so|and|but|please)[ ])*
        (?:what|why|how|who|where|which|when|can|could|would|should|do|does|is|are|any|show|tell)\b
      | [吗呢么哪几] | 多少 | 如何 | 为何 | 有没有 | 能不能 | 能否 | 请问 | 帮我 | 给我 | ^请""",
    flags=regex.VERBOSE | regex.IGNORECASE,
)


def question_start(sentence: str) -> Span | None:
    """The break in a sentence such as "I'm vegan, what can I cook?"."""
    breaks = [match.span() for match in _CLAUSE_BREAK.finditer(sentence)]
    ends = [*(start for start, _ in breaks), len(sentence)]
    for (start, end), clause_end in zip(breaks, ends[1:], strict=True):
        clause = sentence[end:clause_end]
        if _ASKING.search(clause) and not clause.lower().startswith(("which is", "which i")):
            return start, end
    return None


def own_sentences(text: str, *, may_paste: bool) -> list[Span]:
    """Spans of prose, without code, quotations, pasted material and our own prompt's parts."""
    spans = []
    for start, end in _ends(_outside_fences(text, _outside_tags(text)), text):
        handover = _HANDS_OVER.search(text, start, end) if may_paste else None
        spans += _prose(text, start, handover.end() if handover else end)
        if handover:
            break
    half = _MOST_SENTENCES // 2
    return spans[:half] + spans[half:][-half:]


def _outside_tags(text: str) -> list[Span]:
    spans: list[Span] = []
    start, open_tag = 0, None
    for tag in _TAG.finditer(text):
        if escape(tag[0]) == tag[0]:
            continue  # Not one of ours.
        is_closing, name = bool(tag[1]), tag[2].lower()
        if open_tag is None and not is_closing:
            spans.append((start, tag.start()))
            open_tag = name
        elif is_closing and open_tag in (name, None):
            # An end without a start is a prompt that was cut: all before it was inside.
            spans = spans if open_tag else []
            start, open_tag = tag.end(), None
    return spans if open_tag else [*spans, (start, len(text))]


def _outside_fences(text: str, regions: list[Span]) -> list[Span]:
    spans = []
    for start, end in regions:
        while fence := _FENCE.search(text, start, end):
            spans.append((start, fence.start()))
            closing = text.find(fence[0], fence.end(), end)
            start = end if closing < 0 else closing + len(fence[0])
        spans.append((start, end))
    return [(start, end) for start, end in spans if start < end]


def _ends(regions: list[Span], text: str) -> list[Span]:
    if sum(end - start for start, end in regions) <= 2 * _END_CHARS:
        return regions
    (first, first_end), (last_start, last) = regions[0], regions[-1]
    head_end = min(first_end, cut_before(text, first + _END_CHARS))
    tail_start = text.find("\n", max(last_start, last - _END_CHARS), last)
    return [(first, head_end), *([(tail_start, last)] if tail_start >= head_end else [])]


def _prose(text: str, start: int, end: int) -> list[Span]:
    body = text[start:end]
    edges = [0, *(edge for match in _NOT_PROSE.finditer(body) for edge in match.span()), len(body)]
    spans = []
    for left, right in zip(edges[::2], edges[1::2], strict=True):
        for begin, finish in sentence_spans(body[left:right]):
            mark = _LIST_MARK.match(body, left + begin, left + finish)
            spans.append((start + (mark.end() if mark else left + begin), start + left + finish))
    return [span for span in spans if _WORDS.search(text, *span)]
