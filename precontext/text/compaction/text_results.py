"""Search results as plain text: paragraphs that each have a title, a link and a snippet."""

import re
from typing import NamedTuple

from precontext.text.compaction.fitting import Count, fill
from precontext.text.compaction.prose import compact_prose
from precontext.text.compaction.relevance import Relevance

_FEWEST_RESULTS, _MOST_RESULTS = 3, 100
_LONGEST_TITLE_CHARS = 300
_SNIPPET_TOKENS = 24
_NOTE_TOKENS = 8
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_LINK_LINE = re.compile(r"[^\n]{0,120}?https?://\S+\s*$")


class Result(NamedTuple):
    heading: str
    snippet: str


def text_results(text: str) -> list[Result]:
    """The paragraphs, if most of them have a line that ends in a link, or else nothing."""
    paragraphs = _BLANK_LINE.split(text.strip(), maxsplit=_MOST_RESULTS)
    if not _FEWEST_RESULTS <= len(paragraphs) <= _MOST_RESULTS:
        return []
    results, linked = [], 0
    for paragraph in paragraphs:
        lines = paragraph.strip().split("\n")
        link = next((i for i in (0, 1, 2, -1) if _is_link(lines, i)), None)
        linked += link is not None
        heading = {0} if len(lines[0]) <= _LONGEST_TITLE_CHARS else set()
        heading |= set() if link is None else {link % len(lines)}
        snippet = "\n".join(line for i, line in enumerate(lines) if i not in heading)
        results.append(Result("\n".join(lines[i].strip() for i in sorted(heading)), snippet))
    return results if linked >= max(_FEWEST_RESULTS, 0.75 * len(results)) else []


def _is_link(lines: list[str], index: int) -> bool:
    return index < len(lines) and bool(_LINK_LINE.match(lines[index]))


def compact_results(
    results: list[Result], max_tokens: int, relevance: Relevance, count: Count
) -> str:
    """Empty if not even one result fits."""
    scores = relevance.scores(map("\n".join, results))
    # The given order is already by relevance, so only clear matches jump the queue.
    ranked = sorted(range(len(results)), key=lambda index: scores.get(index, 0) <= 0.6)

    def render(allowance: int) -> str:
        room = allowance - _NOTE_TOKENS
        kept: list[int] = []
        for index in ranked:
            cost = count(results[index].heading) + 2
            if cost + _SNIPPET_TOKENS * (len(kept) + 1) > room:
                break
            kept.append(index)
            room -= cost
        paragraphs = []
        for done, index in enumerate(sorted(kept)):
            heading, snippet = results[index]
            snippet = compact_prose(snippet, room // (len(kept) - done), relevance, count)
            room -= count(snippet)
            paragraphs.append(f"{heading}\n{snippet}".strip())
        if 0 < len(kept) < len(results):
            paragraphs.append(f"[… {len(results) - len(kept)} more]")
        return "\n\n".join(paragraphs)

    return fill(render, max_tokens, count)
