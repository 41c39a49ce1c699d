"""Token counts of text, from vocabularies that ship with the package."""

import base64
import gzip
import hashlib
import threading
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from types import FunctionType
from typing import Any

import regex
import tiktoken
from tiktoken_ext import openai_public

from precontext.schemas.errors import PrecontextError
from precontext.schemas.models import DEFAULT_TOKENIZER

# tiktoken's pattern overflows its stack on a long enough run of blanks, so those go in slices.
_SLICE_CHARS = 20_000
_LONG_BLANK = regex.compile(rf"(?<!\s)\s{{{_SLICE_CHARS},}}")

_loading = threading.Lock()


class Tokenizer:
    def __init__(self, name: str) -> None:
        self.name = name
        self._encoding = tiktoken.Encoding(**_definition(name))

    def count(self, text: str) -> int:
        """Special tokens such as <|endoftext|> count as the ordinary text that they are."""
        if len(text) < _SLICE_CHARS:
            return len(self._encoding.encode_ordinary(text))
        return sum(len(self._encoding.encode_ordinary(part)) for part in _slices(text))


def tokenizer_named(name: str = DEFAULT_TOKENIZER) -> Tokenizer:
    with _loading:
        return _load(name)


@cache
def _load(name: str) -> Tokenizer:
    return Tokenizer(name)


def _slices(text: str) -> Iterator[str]:
    start = 0
    for blank in _LONG_BLANK.finditer(text):
        for cut in range(blank.start() + _SLICE_CHARS, blank.end(), _SLICE_CHARS):
            yield text[start:cut]
            start = cut
    yield text[start:]


def _definition(name: str) -> dict[str, Any]:
    """tiktoken's own definition of the encoding, with our copy in place of its download."""

    def read_bundled(_address: str, expected_hash: str) -> dict[bytes, int]:
        packed = files(__package__).joinpath("vocabularies", f"{name}.tiktoken.gz").read_bytes()
        vocabulary = gzip.decompress(packed)
        if hashlib.sha256(vocabulary).hexdigest() != expected_hash:
            raise PrecontextError(f"The vocabulary {name} is damaged. Reinstall precontext.")
        tokens = vocabulary.split()[::2]  # Each line is a token and its rank, in rank order.
        return {base64.b64decode(token): rank for rank, token in enumerate(tokens)}

    define = getattr(openai_public, name)
    scope = define.__globals__ | {"load_tiktoken_bpe": read_bundled}
    return dict(FunctionType(define.__code__, scope)())
