"""Checks the arguments of `compact`, and tells JSON from other text."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from precontext.schemas.errors import InvalidInput
from precontext.schemas.models import DEFAULT_MODEL
from precontext.schemas.values import MAX_TEXT_CHARS, check_extent, clean_json, clean_text
from precontext.text.compaction.fitting import fits
from precontext.text.compaction.json_text import parse_json
from precontext.text.compaction.kinds import compact_text
from precontext.text.compaction.printed_rows import parse_printed
from precontext.text.compaction.relevance import Relevance
from precontext.text.compaction.structures import compact_json
from precontext.text.tokens import Tokenizer, tokenizer_for


def compact(
    content: str | Mapping[str, Any] | Sequence[Any],
    max_tokens: int = 800,
    query: str | None = None,
    *,
    keys: Sequence[str] | None = None,
    model: str = DEFAULT_MODEL,
) -> str:
    """What matters most in a log, JSON or prose, in at most `max_tokens` of the model's tokens.

    Content that fits comes back unchanged. Otherwise what matches `query` is preferred, JSON is
    reduced to `keys` (names or dotted paths), and every omission is marked.
    """
    _check(max_tokens, query, keys, model)
    tokenizer = tokenizer_for(model)
    text = _as_text(content)
    if len(text) > MAX_TEXT_CHARS:
        raise InvalidInput(
            f"content has {len(text):,} characters; the limit is {MAX_TEXT_CHARS:,}. Compact it "
            "in parts, or add rows as a dataset."
        )
    return shorten(text, max_tokens, tokenizer, query, keys or ())


def shorten(
    text: str,
    max_tokens: int,
    tokenizer: Tokenizer,
    query: str | None = None,
    keys: Sequence[str] = (),
) -> str:
    """`compact`, for arguments that need no checking."""
    count, max_tokens = tokenizer.count, max(max_tokens, 0)
    if fits(text, max_tokens, count):
        return text
    relevance = Relevance(query or "")
    # JSON that is too deep for Python's parser is still text.
    with suppress(RecursionError):
        if (value := parse_json(text)) is not None or (value := parse_printed(text)):
            return compact_json(value, max_tokens, relevance, keys, count)
    return compact_text(text, max_tokens, relevance, count)


def _check(max_tokens: object, query: object, keys: object, model: object) -> None:
    if isinstance(max_tokens, bool) or not isinstance(max_tokens, int) or max_tokens < 0:
        raise InvalidInput(f"max_tokens must be a whole number, 0 or more, not {max_tokens!r}.")
    if not isinstance(query, str | None):
        raise InvalidInput(f"query must be a string or None, not {type(query).__name__}.")
    if not isinstance(model, str):
        raise InvalidInput(f"model must be a name such as {DEFAULT_MODEL!r}, not {model!r}.")
    if keys is not None and not (
        isinstance(keys, Sequence | set | frozenset)
        and not isinstance(keys, str)
        and all(isinstance(key, str) for key in keys)
    ):
        raise InvalidInput('keys must be a list of strings, such as ["id", "customer.name"].')


def _as_text(content: object) -> str:
    if isinstance(content, str):
        return content
    if not isinstance(content, Mapping | list | tuple):
        raise InvalidInput(
            f"content must be a string, a dict or a list, not {type(content).__name__}. "
            "Decode bytes, and convert other objects to JSON values."
        )
    check_extent(content, "content")
    try:
        text = json.dumps(
            content, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=clean_json
        )
    except RecursionError:
        raise InvalidInput("content is nested too deeply for JSON. Pass a part of it.") from None
    except (TypeError, ValueError) as error:
        raise InvalidInput(
            f"content can't be written as JSON ({error}). Pass only JSON values; use None for NaN."
        ) from None
    return clean_text(text)
