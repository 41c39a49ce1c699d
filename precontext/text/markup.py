"""How stored text is written into a prompt.

Every piece ends with a line break, and starts with `<`, a letter, a digit or a quote mark.
Tokenizers split there, so the counts of pieces, which workers store, add up to the whole.
"""

import re
from datetime import date
from typing import Any

import regex

from precontext.text.tokens import Tokenizer

# Stored counts are only used while this matches. Raise it with any change to how pieces look.
_LAYOUT_VERSION = 1

READ_SOURCE_OPENING = "[Source text, characters "
"""Marks a result that quotes stored text. Indexing it would let that outlive its deletion."""

_TAGS = "recall|source|summary|memory|pinned|conversation|note|dataset|error|system"
_ALSO_IN_CODE = ("source", "summary", "memory", "conversation", "note", "dataset", "error")
_TAG_START = regex.compile(
    rf"<(?=[\s\p{{Cf}}]{{0,20}}/?[\s\p{{Cf}}]{{0,20}}(?:{_TAGS})(?![\w-]))", flags=regex.IGNORECASE
)
_OWN_BLOCKS = re.compile(
    r"(?:<(recall|memory|summary|pinned|dataset)\b[^>\n]*>\n.*?\n</\1>\s*)+", re.DOTALL
)
_LEADING_MARKS = re.compile(r"^[\W_]+")
_LONGEST_SPEAKER_CHARS = 64
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_BLANKS = re.compile(r"\s+")


def counting_label(tokenizer: Tokenizer) -> str:
    """Names the way in which a stored count was made."""
    return f"{tokenizer.name}/{_LAYOUT_VERSION}"


def escape(text: str) -> str:
    """Defuse our own tags. Other markup and code stay as they are."""
    return str(_TAG_START.sub("&lt;", text)) if "<" in text else text


def escape_lightly(text: str) -> str:
    """For what tools and models write, outside our tags: XML and code keep their own elements."""
    if "<" not in text:
        return text
    closed = {
        name for name in _ALSO_IN_CODE if 0 <= text.find(f"<{name}") < text.rfind(f"</{name}>")
    }
    kept = {name for name in closed if text.count(f"<{name}") >= text.count(f"</{name}>")}

    def defused(start: Any) -> str:
        name = text[start.end() : start.end() + 16].lstrip("/")
        return "<" if name.startswith(tuple(kept)) else "&lt;"

    return str(_TAG_START.sub(defused, text))


def one_line(text: str) -> str:
    return _BLANKS.sub(" ", text).strip()


def speaker_of(role: str, name: str | None) -> str:
    """Starts with a letter or a digit, as a piece must."""
    return escape(_LEADING_MARKS.sub("", one_line(name or "")))[:_LONGEST_SPEAKER_CHARS] or role


def spoken_line(speaker: str, text: str) -> str:
    return f"{speaker}: {escape(text)}\n"


def date_line(day: date, remark: str = "") -> str:
    # Not strftime, whose names follow the locale.
    return f"{day.isoformat()} {_WEEKDAYS[day.weekday()]}{remark}\n"


def end_of_own_blocks(text: str) -> int:
    """Where a message's own words start, if a backend has posted an assembled prompt back."""
    return match.end() if (match := _OWN_BLOCKS.match(text)) else 0


def source_label(title: str | None, heading: str | None) -> str:
    if title and heading and f"{heading} >".casefold().startswith(f"{title} >".casefold()):
        return heading
    return " > ".join(filter(None, [title, heading]))


def source_opening(citation: int) -> str:
    return f'<source id="{citation}'


def source_body(
    label: str,
    text: str,
    page: int | None = None,
    *,
    is_excerpt: bool = False,
    is_compressed: bool = False,
) -> str:
    """What follows `source_opening`. It has no number in it, so its count can be stored."""
    title = one_line(label).replace("<", "&lt;").replace('"', "&quot;")
    attribute = f' title="{title}"' if title else ""
    attribute += f' page="{page}"' * bool(page) + " excerpt" * is_excerpt
    attribute += " compressed" * is_compressed
    return f'"{attribute}>\n{escape(text)}\n</source>\n'
