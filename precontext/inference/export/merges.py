"""A tokenizer's file that gives the same tokens, and loads in less time and memory."""

import json
import math
from itertools import pairwise

from tokenizers import Tokenizer

# With any of these, a word doesn't start out as its own letters, or merges at random.
_COMPLICATIONS = (
    "byte_fallback",
    "continuing_subword_prefix",
    "dropout",
    "end_of_word_suffix",
    "unk_token",
)


def slim_json(tokenizer: Tokenizer) -> str:
    """A vocabulary converted from tiktoken lists every way to split a token, but uses just one."""
    fields = json.loads(tokenizer.to_str())
    model = fields["model"]
    if model["type"] == "BPE" and not any(map(model.get, _COMPLICATIONS)):
        ranks = {(left, right): rank for rank, (left, right) in enumerate(model["merges"])}
        used = {_last_parts(token, ranks) for token in {left + right for left, right in ranks}}
        model["merges"] = [pair for pair in sorted(ranks, key=ranks.__getitem__) if pair in used]
        # As lines they take half the memory to parse, but can't hold a space or the header's word.
        lines = [f"{left} {right}" for left, right in model["merges"]]
        if all(line.count(" ") == 1 and not line.startswith("#version") for line in lines):
            model["merges"] = lines
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":"))


def _last_parts(token: str, ranks: dict[tuple[str, str], int]) -> tuple[str, ...]:
    """Wherever a token comes about, its letters merge in the order that they do on their own."""
    parts = list(token)
    while len(parts) > 2:
        rank, at = min((ranks.get(pair, math.inf), at) for at, pair in enumerate(pairwise(parts)))
        if rank == math.inf:
            break
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return tuple(parts)
