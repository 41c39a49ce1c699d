"""Tells a log from search results and from prose."""

import re

from precontext.schemas.values import clean_text
from precontext.text.compaction.fitting import Count
from precontext.text.compaction.logs import compact_log
from precontext.text.compaction.prose import compact_prose
from precontext.text.compaction.relevance import Relevance
from precontext.text.compaction.text_results import compact_results, text_results

_SAMPLE_CHARS = 1_200
_LINE_CHARS = 160
_MIN_LINES = 4
_LOG_SHARE = 0.2
_MACHINE_WRITTEN = re.compile(
    r"""
      \x1b\[ | \d:\d\d?:\d\d?\b | \b\d{6}[ ]\d{6}\b | \b1\d{9}[ ]
    | \b(?:INFO|DEBUG|TRACE|WARN|WARNING|ERROR|FATAL|PASS|PASSED|FAIL|FAILED)\b
    | \[(?:info|debug|warn|error)\] | level= | \.[a-z]{1,5}:\d | (?:Error|Exception|error|warning):
    | ^\s*(?: at[ ]\S+[ ]?\( | File[ ]" | [$+✓✔][ ] | (?:not[ ])?ok\b )
    | [ ]\.\.\.[ ] | [ ]\.?/[\w.-]+/
    """,
    flags=re.VERBOSE,
)
_CONCLUSIVE = re.compile(
    r"\x1b\[|Traceback \(most|\n\s+at \S.*:\d+\)|[eE]xit(?:ed with)?(?: code| status)?:? \d"
    r"|\n(?:error|fatal|ERROR|FATAL|FAILED|BUILD FAILED|npm ERR!|make: \*\*\*)[:\s\[]"
)


def compact_text(text: str, max_tokens: int, relevance: Relevance, count: Count) -> str:
    if _is_log(text):
        return compact_log(text, max_tokens, relevance, count)
    text = clean_text(text)
    if (results := text_results(text)) and (
        shown := compact_results(results, max_tokens, relevance, count)
    ):
        return shown
    return compact_prose(text, max_tokens, relevance, count)


def _is_log(text: str) -> bool:
    breaks = max(text.count(ending, 0, 1_000_000) for ending in "\n\r")
    if breaks < _MIN_LINES and text.count("\n") < _MIN_LINES:
        return False
    if _CONCLUSIVE.search(text[-2 * _SAMPLE_CHARS :]):
        return True
    starts = (0, len(text) // 2, max(0, len(text) - _SAMPLE_CHARS))
    sample = "\n".join(text[start : start + _SAMPLE_CHARS] for start in starts)
    lines = [line[:_LINE_CHARS] for line in sample.splitlines() if line.strip()]
    lines = lines[:: len(lines) // 24 + 1]
    return sum(bool(_MACHINE_WRITTEN.search(line)) for line in lines) > _LOG_SHARE * len(lines)
