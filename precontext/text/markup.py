"""How stored text is written into a prompt.

Every piece ends with a line break and starts with `<`, a digit or a quote mark. Tokenizers split
there, so the counts of pieces, which workers store, add up to the count of the whole.
"""

import re

import regex

from precontext.text.tokens import Tokenizer

# Stored counts are only used while this matches. Raise it with any change to how pieces look.
_LAYOUT_VERSION = 1

_TAGS = "recall|source|summary|memory|pinned|conversation|note|dataset|error|system"
_TAG_START = regex.compile(
    rf"<(?=[\s\p{{Cf}}]{{0,20}}/?[\s\p{{Cf}}]{{0,20}}(?:{_TAGS})(?![\w-]))", flags=regex.IGNORECASE
)
_BLANKS = re.compile(r"\s+")


def counting_label(tokenizer: Tokenizer) -> str:
    """Names the way in which a stored count was made."""
    return f"{tokenizer.name}/{_LAYOUT_VERSION}"


def escape(text: str) -> str:
    """Defuse our own tags. Other markup and code stay as they are."""
    return str(_TAG_START.sub("&lt;", text)) if "<" in text else text


def one_line(text: str) -> str:
    return _BLANKS.sub(" ", text).strip()


def source_label(title: str | None, heading: str | None) -> str:
    if title and heading and f"{heading} >".casefold().startswith(f"{title} >".casefold()):
        return heading
    return " > ".join(filter(None, [title, heading]))


def source_opening(citation: int) -> str:
    return f'<source id="{citation}'


def source_body(label: str, text: str) -> str:
    """What follows `source_opening`. It has no number in it, so its count can be stored."""
    title = one_line(label).replace("<", "&lt;").replace('"', "&quot;")
    attribute = f' title="{title}"' if title else ""
    return f'"{attribute}>\n{escape(text)}\n</source>\n'
