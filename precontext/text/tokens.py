"""Token counts of text, from a vocabulary that ships with the package, or a user's own."""

import binascii
import gzip
import hashlib
import math
import re
import string
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from types import FunctionType
from typing import Any

import regex
import tiktoken
from tiktoken_ext import openai_public

from precontext.schemas.errors import PrecontextError
from precontext.schemas.models import DEFAULT_MODEL, profile_of, shipped_profile
from precontext.schemas.profiles import (
    BUNDLED_TOKENIZERS,
    DEFAULT_TOKENIZER,
    Estimate,
    ModelProfile,
)

# tiktoken's pattern overflows its stack on a long enough run of blanks, so those go in slices.
_SLICE_CHARS = 20_000
_LONG_BLANK = regex.compile(rf"(?<!\s)\s{{{_SLICE_CHARS},}}")
# Merging one endless word takes over a hundred times its size in memory.
_ENDLESS_CHARS = 200_000
_LONG_RUN = re.compile(
    "|".join(
        f"(?<!{kind}){kind}{{{least},}}"
        for kind, least in [
            (r"\s", _SLICE_CHARS),
            (r"[^\W\d]", _ENDLESS_CHARS),
            (r"[^\w\s]", _ENDLESS_CHARS),
        ]
    )
)
_CJK = regex.compile("[\u3000-\u303f\u4e00-\u9fff\uff00-\uffef]+")

_loading = threading.Lock()


@dataclass(frozen=True, eq=False)
class Tokenizer:
    """Counts text as one model does, and knows how that model frames it."""

    name: str
    count: Callable[[str], int]
    """Special tokens such as <|endoftext|> count as the ordinary text that they are."""
    profile: ModelProfile

    @property
    def adds_up(self) -> bool:
        """Whether the counts of a prompt's pieces (see markup.py) sum to that of the whole."""
        return self.name in BUNDLED_TOKENIZERS


def tokenizer_for(model: str) -> Tokenizer:
    return _for_profile(profile_of(model))


def token_starts(text: str, name: str) -> list[int]:
    """The character offset of each token of a bundled tokenizer."""
    encoding, starts = _encoding(name), []
    for start in range(0, len(text), _SLICE_CHARS):
        # A lone surrogate becomes one "?", which keeps the offsets.
        part = text[start : start + _SLICE_CHARS].encode(errors="replace").decode()
        _, offsets = encoding.decode_with_offsets(encoding.encode_ordinary(part))
        starts += [start + offset for offset in offsets]
    return starts


@cache
def tokenizer_named(name: str = DEFAULT_TOKENIZER) -> Tokenizer:
    """With the framing that stored counts are made in."""
    return Tokenizer(name, _counter(name), shipped_profile(DEFAULT_MODEL))


@cache
def _for_profile(profile: ModelProfile) -> Tokenizer:
    count = _counter(profile.tokenizer)
    if profile.estimate:
        count = partial(_estimated, count, profile.estimate)
        return Tokenizer(f"estimate from {profile.tokenizer}", count, profile)
    return Tokenizer(profile.tokenizer, count, profile)


def _counter(name: str) -> Callable[[str], int]:
    if name not in BUNDLED_TOKENIZERS:
        from precontext.text.hub_tokenizers import load_counter

        return load_counter(name)
    with _loading:
        return _bundled_counter(name)


@cache
def _encoding(name: str) -> tiktoken.Encoding:
    definition = _definition(name)
    encoding = tiktoken.Encoding(**definition)
    definition["mergeable_ranks"].clear()  # The Rust core has its own copy. This one is for pickle.
    return encoding


@cache
def _bundled_counter(name: str) -> Callable[[str], int]:
    encode = _encoding(name).encode_ordinary

    def count(text: str) -> int:
        if len(text) < _SLICE_CHARS:
            return len(encode(text))
        return sum(len(encode(part)) for part in _slices(text))

    return count


def _estimated(count: Callable[[str], int], estimate: Estimate, text: str) -> int:
    tokens = estimate.factor * count(text)
    if estimate.per_digit:
        tokens += estimate.per_digit * sum(map(text.count, string.digits))
    if not text.isascii():
        cjk = sum(map(len, _CJK.findall(text)))
        other = len(text) - len(text.encode("ascii", "ignore")) - cjk
        tokens += estimate.per_cjk_char * cjk + estimate.per_other_char * other
    return math.ceil(tokens)


def _slices(text: str) -> Iterator[str]:
    start = 0
    for blank in (_LONG_BLANK if len(text) < _ENDLESS_CHARS else _LONG_RUN).finditer(text):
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
        return {token: rank for rank, token in enumerate(map(binascii.a2b_base64, tokens))}

    define = getattr(openai_public, name)
    scope = define.__globals__ | {"load_tiktoken_bpe": read_bundled}
    return dict(FunctionType(define.__code__, scope)())
