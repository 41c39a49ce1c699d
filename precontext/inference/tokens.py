"""Tokenizing text of any length, a slice at a time."""

import math
import re

from tokenizers import Encoding, Tokenizer

from precontext.inference.manifest import Reading

_SLICE_CHARS = 16_384
_WORD_END = re.compile(r"(?<=[^\W_])[\s，。]")
_USUAL_CHARS_PER_TOKEN = 8
# Some tokenizers drop whitespace, so the search for more tokens needs an end.
_MOST_CHARS_PER_TOKEN = 512
_SAMPLE_CHARS = 400
_MOST_UNKNOWN_SHARE = 0.1


class TextReader:
    """Takes the tokenizer over: its own padding and truncation would falsify every count."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self._tokenizer = tokenizer
        self._special_tokens = tokenizer.num_special_tokens_to_add(False)
        self._unknown_token = getattr(tokenizer.model, "unk_token", None)

    def token_starts(self, text: str) -> list[int]:
        starts: list[int] = []
        start_char = 0
        while start_char < len(text):
            end_char = _slice_end(text, start_char)
            piece = _without_surrogates(text[start_char:end_char])
            offsets = self._tokenizer.encode(piece, add_special_tokens=False).offsets
            # A trimmed whitespace token can be placed at the very end of the slice.
            last_char = end_char - 1
            starts += sorted([min(start_char + start, last_char) for start, _ in offsets])
            start_char = end_char
        return starts

    def head(self, text: str, max_tokens: int) -> str:
        """A start of the text that holds its first `max_tokens` tokens, and not many more."""
        chars = max_tokens * _USUAL_CHARS_PER_TOKEN
        while True:
            piece = _without_surrogates(text[:chars])
            if chars >= min(len(text), max_tokens * _MOST_CHARS_PER_TOKEN):
                # No tokens at all would give no vector.
                return piece if self._special_tokens or self._count(piece) else "."
            # The cut may change the last word's tokens, so it must fall well past the limit.
            if self._count(piece) > max_tokens + 16:
                return piece
            chars *= 4

    def input_ids(self, text: str, reading: Reading) -> list[int]:
        """The prompt and the text, cut to the limit, between the model's special tokens."""
        prompted = reading.prompt + self.head(text, reading.max_tokens)
        encoding = self._encode(prompted)
        encoding.truncate(reading.max_total_tokens - self._special_tokens)
        return self._tokenizer.post_process(encoding).ids

    def ends(self, text: str, max_tokens: int) -> str:
        """The text, or else its start and its end, where a question stands beside pasted text."""
        text = _without_surrogates(text)
        starts, half = self.token_starts(text), max_tokens // 2 - 1
        if len(starts) <= max_tokens:
            return text
        return f"{text[: starts[half]]} {text[starts[-half] :]}"

    def pair(self, first: str, second: str, max_total_tokens: int) -> Encoding:
        """Both texts between the model's special tokens. The second is cut to what is left."""
        room = max_total_tokens - self._tokenizer.num_special_tokens_to_add(True)
        one, other = self._encode(first), self._encode(self.head(second, room))
        one.truncate(room - 1)
        other.truncate(room - len(one))
        return self._tokenizer.post_process(one, other)

    def windows(self, text: str, max_total_tokens: int) -> list[Encoding]:
        """All of the text, in parts of equal length, each between the model's special tokens."""
        encoding = self._encode(_without_surrogates(text))
        if not len(encoding):
            return []
        count = math.ceil(len(encoding) / (max_total_tokens - self._special_tokens))
        encoding.truncate(math.ceil(len(encoding) / count))
        first = self._tokenizer.post_process(encoding)
        return [first, *first.overflowing]

    def knows(self, text: str) -> bool:
        """Whether the vocabulary has nearly all the letters of the text's start."""
        sample = _without_surrogates(text[:_SAMPLE_CHARS])
        encoding = self._encode(sample)
        unknown = "".join(
            sample[start:end]
            for token, (start, end) in zip(encoding.tokens, encoding.offsets, strict=True)
            if token == self._unknown_token
        )
        return sum(map(str.isalpha, unknown)) <= _MOST_UNKNOWN_SHARE * sum(map(str.isalpha, sample))

    def _encode(self, text: str) -> Encoding:
        return self._tokenizer.encode(text, add_special_tokens=False)

    def _count(self, text: str) -> int:
        return len(self._encode(text))


def _slice_end(text: str, start_char: int) -> int:
    """Ends a slice between words where it can, so that the cut changes no token."""
    limit = start_char + _SLICE_CHARS
    if limit >= len(text):
        return len(text)
    word_end = _WORD_END.search(text, limit - _SLICE_CHARS // 8, limit)
    return word_end.start() if word_end else limit


def _without_surrogates(text: str) -> str:
    """The tokenizer rejects lone surrogates. Each becomes one "?", which keeps the offsets."""
    return text.encode(errors="replace").decode()
