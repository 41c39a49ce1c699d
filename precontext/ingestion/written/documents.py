"""The steps of a document's summary, written by a model and checked sentence by sentence."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from precontext.inference.language.chat import ChatModel
from precontext.inference.language.structured import Shape, ask
from precontext.ingestion.document_summaries.fitting import shortened
from precontext.ingestion.written import checks
from precontext.ingestion.written.checks import Verdict
from precontext.text.boundaries import sentence_spans

RECIPE = 1
"""Raise it with any change to the prompts or the checks."""

_MOST_TOKENS_READ = 6_000
_LIST_NUMBER = re.compile(
    r"^ *\d{1,2}(?:[.)] |、)", re.MULTILINE
)  # It would pass for an invention.

_RULES = "Write in the language of the passages. Copy names and numbers exactly, and add nothing."
_CONDENSE = f"""\
The passages are consecutive parts of a document, or summaries of such parts. Summarise them in at \
most 250 words of plain text, with their main claims, rules, decisions and figures. {_RULES}"""
_FINISH = f"""\
The passages are a document, or summaries of its parts. Summarise the whole three times: "line" in \
one sentence of at most 25 words, "short" in at most 100 words, "long" in at most 350. {_RULES}"""


class _Sizes(BaseModel):
    model_config = ConfigDict(extra="forbid")
    line: str
    short: str
    long: str


def condense(
    model: ChatModel, heading: str, passages: Sequence[str], max_tokens: int
) -> tuple[list[str], Verdict]:
    """A map or a reduce step. It gives one text, or none if the model's can't be kept."""
    text = model.reply(checks.prompt(_CONDENSE, _material(heading, passages)), max_tokens)
    return _checked([text], heading, passages)


def finish(
    model: ChatModel, title: str, passages: Sequence[str], max_tokens: int
) -> tuple[list[str], Verdict]:
    """The document's summary in those of its sizes that can be kept."""
    prompt = checks.prompt(_FINISH, _material(title, passages))
    answer = ask(model, prompt, Shape(_Sizes), max_tokens)
    if not answer.is_valid:
        return [], Verdict("replaced", (checks.WRONG_SHAPE,))
    sizes: _Sizes = answer.value
    return _checked([sizes.line, sizes.short, sizes.long], title, passages)


def _material(heading: str, passages: Sequence[str]) -> dict[str, object]:
    share = _MOST_TOKENS_READ // len(passages)
    return {
        "heading": shortened(heading, 100),
        "passages": [shortened(passage, share) for passage in passages],
    }


def _checked(texts: list[str], heading: str, passages: Sequence[str]) -> tuple[list[str], Verdict]:
    """The last text is the fullest, so without it the others aren't worth keeping."""
    problems: list[str] = []
    kept = [_sound_part(text, heading, "\n".join(passages), problems) for text in texts]
    if not kept[-1]:
        return [], Verdict.of(problems or [checks.WRONG_SHAPE], is_kept=False)
    return list(filter(None, kept)), Verdict.of(problems, is_kept=True)


def _sound_part(text: str, heading: str, source: str, problems: list[str]) -> str:
    """Without its faulty sentences; nothing, if they are most of it."""
    if checks.changes_language(text, source):
        problems.append(checks.CHANGED_LANGUAGE)
        return ""
    text = _LIST_NUMBER.sub("- ", text).strip()
    starts = [start for start, _ in sentence_spans(text)]
    sound = ""
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        if fault := checks.fault_in(text[start:end], f"{heading}\n{source}"):
            problems.append(fault)
        else:
            sound += text[start:end]
    return sound.strip() if 2 * len(sound) >= len(text) else ""
