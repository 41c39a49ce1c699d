"""Whether a question asks about a whole document, and which. Rules only."""

import re
from dataclasses import dataclass

_LONGEST_CHARS = 200
_CUE = re.compile(
    r"summar|sum |overview|gist|tl;?dr|recap|outline|about|cover|point|takeaway|idea|finding"
    r"|总结|總結|概|摘要|归纳|[讲講说写]|内容|內容|要点|重点|大意|关于",
    re.IGNORECASE,
)
_ASKINGS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(?:summary|overview|gist|tl;?dr|recap|outline|(?:main|key) (?:point|idea|takeaway"
        r"|finding)s?)(?: (?:of|for|from|in|on) (.+)|$)",
        r"\b(?:summari[sz]e|sum up|recap|tl;?dr)\b(.*)",
        r"\bwhat(?:['’]?s| is| are| was) (.+?) (?:all |mainly )?about$",
        r"\bwhat (.+?) (?:is|are) (?:all |mainly )?about$",
        r"\bwhat does (.+?) cover$",
        r"(.*?)(?:主要|大概|大致|都)*是?(?:[讲講说写]|关于)(?:了|的是|的)?些?(?:什么|什麼|啥)",
        r"(.*?)的?(?:(?:主要|核心)(?:内容|內容|观点)|要点|重点|大意|摘要|概要)(?:是什么|是什麼|有哪些)?$",
        r"[把对给将](.+?)(?:做|写|进行)?一?个?(?:总结|總結|概括|归纳)",
        r"(?:总结|總結|概括|概述|归纳)一?下?(.*)",
    )
]
# How the answer should look, and courtesies.
_MANNER = re.compile(
    r"\b(?:please|briefly|for (?:me|us)|in (?:\w+ ){0,3}(?:sentences?|words|lines?|bullets?|points"
    r"|paragraphs?|english|chinese|brief|short|detail))\b"
    r"|请问?|請|帮我|帮忙|麻烦|一下|简单|简要|用?[一两三几]句话",
    re.IGNORECASE,
)
_POINTER = re.compile(
    r"\b(?:the|this|that|these|those|it|them|our|my|whole|entire|attached|uploaded|above|all)\b"
    r"|[这這那该整本][一几]?[份篇个個本部些]|^[这這那该本它]|我们的|我的|上传的|[吧呢吗]$",
    re.IGNORECASE,
)
_ANY_DOCUMENT = re.compile(
    r"\b(?:documents?|docs?|files?|pdfs?|texts?|attachments?)\b|文档|文檔|文件|全文|^文$|资料|附件",
    re.IGNORECASE,
)
_KINDS = (
    r"documents?|doc|file|pdf|handbook|manual|guide|report|paper|article|book|contract|deck|slides"
    r"|presentation|transcript|filing|notice|memo|minutes"
)
_KIND = re.compile(
    rf"\b(?:{_KINDS})\b|文档|文件|手册|手冊|指南|报告|報告|论文|文章|合同|说明书|纪要",
    re.IGNORECASE,
)
_A_PART = re.compile(
    rf"\w (?:in|of|from) (?:\w+ )*(?:{_KINDS})\b|\b(?:section|chapter|page|clause)\b"
    r"|第.{1,4}[章节条页]|[中里]的|[中里]关于",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Subject:
    name: str
    """Empty for "this" or "the document"."""
    topic: str
    """The name without words such as "report"."""
    is_a_document: bool
    """Whether its words say so."""


def subject_of_summary(question: str) -> Subject | None:
    if len(question) > _LONGEST_CHARS or not _CUE.search(question):
        return None
    question = _bare(_MANNER.sub(" ", question))
    asked = next(filter(None, (asking.search(question) for asking in _ASKINGS)), None)
    if asked is None:
        return None
    words = _bare(_POINTER.sub(" ", _bare(asked[1] or "")))
    name = _bare(_ANY_DOCUMENT.sub(" ", words))
    is_a_document = bool(_KIND.search(words)) and not _A_PART.search(words)
    return Subject(name, _bare(_KIND.sub(" ", name)), is_a_document)


def _bare(text: str) -> str:
    return " ".join(text.split()).strip(" .,:?!。，：？！\"'“”《》的")
