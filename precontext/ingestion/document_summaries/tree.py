"""A document as a tree of summary steps, each named by a hash of everything below it.

Every cut is the best place within reach: the highest heading, with ties broken by a hash of the
words there. An edit therefore moves no cut but those beside it, and changes only its own path.
"""

import hashlib
import json
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass

from precontext.ingestion.document_summaries.protocol import MOST_PARTIALS, DocumentSummariser
from precontext.ingestion.readers import Reading
from precontext.ingestion.sections import Section
from precontext.schemas.document_summaries import Part
from precontext.text.boundaries import Span, code_spans, cut_before

_Rank = tuple[int, int]

_FEWEST_IN_A_GROUP = 3
_SHORTEST_PART_SHARE = 0.15
_HASHED_CHARS = 48
_BELOW_ALL_HEADINGS = 100
_BREAKS = [re.compile(each) for each in (r"\n[ \t\r]*\n", r"\n", r"[.!?] |[。！？]", r"[ ，]")]


@dataclass(frozen=True, slots=True)
class Node:
    """A part, or a group of consecutive nodes."""

    digest: str
    span: Span
    children: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        """Children before their parent."""
        for child in self.children:
            yield from child.walk()
        yield self

    def missing(self, known: Mapping[str, object]) -> list["Node"]:
        """What has to be summarised before this node can be, children first."""
        needed = [child for child in self.children if child.digest not in known]
        found = (node for child in needed for node in (*child.missing(known), child))
        return list({node.digest: node for node in found}.values())


def plan(reading: Reading, title: str | None, summariser: DocumentSummariser) -> Node:
    """The root, which stands for the finished summary."""
    level: list[tuple[_Rank, Node]] = []
    for rank, span in _parts(reading, summariser.part_bytes):
        part = part_at(reading.text[slice(*span)], span, reading.sections, reading.is_code)
        level.append((rank, Node(_digest(summariser.name, *astuple(part)), span)))
    while len(level) > MOST_PARTIALS:
        level = list(_groups(level))
    return _parent([node for _, node in level], "whole", title)


def part_at(text: str, span: Span, sections: Sequence[Section], is_code: bool) -> Part:
    """`text` is that of the span."""
    first = max(0, bisect_right(sections, span[0], key=_start) - 1)
    inside = sections[first : bisect_left(sections, span[1], key=_start)]
    names = (each.headings[-1] for each in inside if is_code and each.headings)
    return Part(text, inside[0].headings if inside else (), is_code, tuple(dict.fromkeys(names)))


def _parts(reading: Reading, part_bytes: int) -> Iterator[tuple[_Rank, Span]]:
    """Each with the rank of the cut before it."""
    text, start, rank = reading.text, 0, (0, 0)
    fences = code_spans(text)

    def is_in_code(position: int) -> bool:
        before = bisect_left(fences, (position, 0))
        return before > 0 and position < fences[before - 1][1]

    while True:
        reach = len(text[start : start + part_bytes].encode()[:part_bytes].decode(errors="ignore"))
        if start + reach == len(text):
            yield rank, (start, len(text))
            return
        first = start + 1 + int(reach * _SHORTEST_PART_SHARE)
        next_rank, end = _best_cut(reading, first, start + reach, is_in_code)
        yield rank, (start, end)
        start, rank = end, next_rank


def _best_cut(
    reading: Reading, first: int, last: int, is_in_code: Callable[[int], bool]
) -> tuple[_Rank, int]:
    text, sections = reading.text, reading.sections
    within = slice(
        bisect_left(sections, first, key=_start), bisect_right(sections, last, key=_start)
    )
    places = [(len(section.headings), section.start_char) for section in sections[within]]
    for depth, pattern in enumerate(_BREAKS, _BELOW_ALL_HEADINGS):
        if places:
            break
        ends = [match.end() for match in pattern.finditer(text, first, last)]
        places = [(depth + is_in_code(end), end) for end in ends]
    return min(
        ((depth, zlib.crc32(text[at : at + _HASHED_CHARS].encode())), at)
        for depth, at in places or [(2 * _BELOW_ALL_HEADINGS, max(first, cut_before(text, last)))]
    )


def _groups(level: list[tuple[_Rank, Node]]) -> Iterator[tuple[_Rank, Node]]:
    start = 0
    while start < len(level):
        end = len(level)
        if end - start > MOST_PARTIALS:
            reach = range(start + _FEWEST_IN_A_GROUP, start + MOST_PARTIALS + 1)
            end = min(reach, key=lambda at: level[at][0])
        nodes = [node for _, node in level[start:end]]
        yield level[start][0], _parent(nodes, "group") if len(nodes) > 1 else nodes[0]
        start = end


def _parent(children: list[Node], *details: object) -> Node:
    digest = _digest(*details, [child.digest for child in children])
    return Node(digest, (children[0].span[0], children[-1].span[1]), tuple(children))


def _digest(*inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32]


def _start(section: Section) -> int:
    return section.start_char
