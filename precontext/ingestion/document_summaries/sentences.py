"""The sentences of a part, without its tables, code and markup, and each under its heading."""

from collections import Counter
from collections.abc import Iterator

import regex

from precontext.schemas.document_summaries import Part
from precontext.text.boundaries import code_spans, sentence_spans
from precontext.text.markup import one_line

_HIDDEN = regex.compile(r"<!--.{0,2000}?-->|\A---\n.{0,2000}?\n---\n", regex.DOTALL)
_HEADING = regex.compile(r"#{1,6} +(.*)")
_TABLE_ROW = regex.compile(r"^\||\s\|\s|\S\t+\S.*\t")
_MARKER = regex.compile(
    r"(?:[-*+•·▪>]\s+|[（(]?(?:\d{1,3}|[a-z]|[ivx]{2,4}|[一二三四五六七八九十]{1,3})(?:[)）、]|\.\s)\s*"
    r"|[（(][A-Z][)）]\s*|第[\d一二三四五六七八九十百零]+条\s+)+"
)
_MARKUP = regex.compile(
    r"!\[[^\]]{0,200}\]\([^)]{0,500}\)|\[Image:[^\]]{0,200}\]|\[([^\]]{1,200})\]\([^)]{0,500}\)"
    r"| ?(?<![A-Za-z_])\[(?:\d{1,3}(?:[,–-] ?\d{1,3})*|citation needed|edit)\]"
    r"|\*\*(?=\w)([^*]+)\*\*"
    r"|(?<=[.,])\^\d+| \((?:[^()]{0,40}et al\.[^()]{0,80})\)"
)
_SPEAKER = regex.compile(r"(\p{L}[^:：.,，。!?]{0,45})(?:: |：)")
# What a transcriber notes between words, and hesitations.
_NOISE = regex.compile(
    r"[\[{<][a-zA-Z ]{2,20}[\]}>]|\b(?:[Uu][hm]+|[Ee]rm?|[HhMm]m+(?:-hmm)?)\b(?: ?,)?|[呃嗯]，?"
)
_STUTTER = regex.compile(r"\b([A-Za-z']+(?: [A-Za-z']+){0,2})(?: ,?\s*\1\b)+", regex.IGNORECASE)
_LOOSE_MARK = regex.compile(r"^[\s,.]+|\s+(?=[,.?!])")
_ENDED = regex.compile(r"[.!?:;。！？：；…][\"'”’」）)]*$")
_HAN_SEAM = regex.compile(r"(?<=[\p{Han}，、])\n(?=\p{Han})")
_COMMENT = regex.compile(
    r'"""(.{1,2000}?)"""|/\*(.{1,2000}?)\*/|((?:^(?:#|//+!?|--) [^\n]*\n)+)',
    regex.DOTALL | regex.MULTILINE,
)
_COMMENT_MARK = regex.compile(r"^[ \t]*(?:[#*]+|//+!?|--)?[ \t]*", regex.MULTILINE)

_WRAPPED_LINE_BYTES = 55
_LONGEST_JOINED_CHARS = 100
_NAMES_IN_A_SENTENCE = 10


def sentences_of(part: Part) -> Iterator[tuple[str, str, bool]]:
    """Each with its heading or its speaker, and whether it was spoken."""
    if part.is_code:
        yield from ((sentence, "", False) for sentence in _about_code(part))
        return
    lines = [line.strip() for line in _without_code(part.text).splitlines()]
    speakers = _speakers(lines)
    heading = part.headings[-1] if part.headings else ""
    for paragraph in _paragraphs(lines):
        if named := _HEADING.match(paragraph):
            heading = _plain(named[1])
            continue
        if (turn := _SPEAKER.match(paragraph)) and speakers:
            heading, paragraph = turn[1], paragraph[turn.end() :]
        if speakers:
            paragraph = _STUTTER.sub(r"\1", one_line(_NOISE.sub("", paragraph)))
        for sentence in _split(_plain(paragraph)):
            if speakers:
                sentence = _LOOSE_MARK.sub("", sentence)
                sentence = sentence[:1].upper() + sentence[1:]
            yield sentence, heading, speakers


def outline_of(part: Part) -> list[str]:
    """For a text without sentences: its headings, its tables' columns and its other lines."""
    found, in_table = [], False
    for line in part.text.splitlines():
        is_row = line.startswith("|")
        if is_row and not in_table:
            found.append(", ".join(filter(None, map(str.strip, line.split("|")))))
        elif not is_row and not line.startswith("```"):
            found.append(_plain(line.lstrip("#☐☑☒| ")))
        in_table = is_row
    return [line for line in found if any(map(str.isalnum, line))]


def _without_code(text: str) -> str:
    edges = [0, *(edge for span in code_spans(text) for edge in span), len(text)]
    prose = "\n\n".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return str(_HIDDEN.sub("", prose))


def _speakers(lines: list[str]) -> bool:
    """Whether this is a transcript: most lines start with one of a few names."""
    names = Counter(turn[1] for line in lines if (turn := _SPEAKER.match(line)))
    turns = sum(names.values())
    return turns > 0.7 * sum(map(bool, lines)) and turns >= 2 * len(names)


def _paragraphs(lines: list[str]) -> Iterator[str]:
    """Lines that were only wrapped are joined again."""
    open_lines: list[str] = []
    for line in [*lines, ""]:
        is_row, is_heading = _TABLE_ROW.search(line), line.startswith("#")
        starts_anew = not line or is_row or is_heading or _MARKER.match(line)
        if open_lines and (starts_anew or not _goes_on(open_lines[-1], line)):
            yield _HAN_SEAM.sub("", "\n".join(open_lines))
            open_lines = []
        if is_heading:
            yield line
        elif line and not is_row:
            open_lines.append(line)


def _goes_on(line: str, following: str) -> bool:
    if _ENDED.search(line[-4:]) or (_SPEAKER.match(following) and _SPEAKER.match(line)):
        return False
    return following[0].islower() or len(line.encode()) >= _WRAPPED_LINE_BYTES


def _plain(text: str) -> str:
    marker = _MARKER.match(text)
    return one_line(_MARKUP.sub(r"\1\2", text[marker.end() if marker else 0 :]))


def _split(paragraph: str) -> list[str]:
    """A Chinese semicolon ends a sentence only if that is long already."""
    found: list[str] = []
    for start, end in sentence_spans(paragraph):
        if found and found[-1].endswith("；") and len(found[-1]) < _LONGEST_JOINED_CHARS:
            found[-1] += paragraph[start:end]
        else:
            found.append(paragraph[start:end])
    return found


def _about_code(part: Part) -> Iterator[str]:
    """The first sentence of each comment, and after the first of them, what is defined."""
    comments = (_COMMENT_MARK.sub("", "".join(each)) for each in _COMMENT.findall(part.text))
    openings = (one_line(comment.strip().partition("\n\n")[0]) for comment in comments)
    sentences = [sentence for text in openings for sentence in _split(text)[:1]]
    yield from sentences[:1]
    for first in range(0, len(part.defines), _NAMES_IN_A_SENTENCE):
        yield f"This file defines {', '.join(part.defines[first : first + _NAMES_IN_A_SENTENCE])}."
    yield from sentences[1:]
