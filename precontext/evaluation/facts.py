"""Whether a prompt has a fact."""

import json
import re
import unicodedata

import regex

from precontext.schemas.messages import text_of, text_with_calls
from precontext.schemas.results import Context
from precontext.text.markup import end_of_own_blocks, one_line

_CITATION = re.compile(r'<source id="\d+"')
_SPACE_BESIDE_CHINESE = regex.compile(r"(?<=\p{Han}) | (?=\p{Han})")
_TYPED_QUOTES = str.maketrans("‘’“”", "''\"\"")


def searchable_text(context: Context, query: str | None) -> str:
    """All that the model reads but the question, with NUL where two messages meet."""
    texts = [text_with_calls(message) for message in context.messages]
    task = text_of(context.messages[context.prefix.messages])
    texts[context.prefix.messages] = (
        task.removesuffix(query)
        if query and task.endswith(query)
        else task[: end_of_own_blocks(task)]
    )
    texts += [json.dumps(tool, ensure_ascii=False) for tool in context.tools]
    return _normal(_CITATION.sub("<source", "\0".join(texts)))


def has_fact(text: str, fact: str) -> bool:
    """`text` is a `searchable_text`. Numbers match whole: "5 days" is not in "15 days"."""
    fact = _normal(fact)
    before = r"(?<!\d)(?<!\d[.,])" if fact[0].isdecimal() else ""
    after = r"(?![.,]?\d)" if fact[-1].isdecimal() else ""
    return bool(re.search(before + re.escape(fact) + after, text))


def _normal(text: str) -> str:
    # A prompt writes stored text's tags with &lt;, and a model still reads them.
    text = unicodedata.normalize("NFKC", text).casefold().replace("&lt;", "<")
    return str(_SPACE_BESIDE_CHINESE.sub("", one_line(text.translate(_TYPED_QUOTES))))
