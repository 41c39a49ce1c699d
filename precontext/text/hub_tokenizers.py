"""Counting with a Hugging Face tokenizer, from a file, a folder or the hub."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Tokenizer

from precontext.schemas.errors import ModelError
from precontext.schemas.values import clean_text

_FILE = "tokenizer.json"


@cache
def load_counter(name: str) -> Callable[[str], int]:
    try:
        tokenizer = Tokenizer.from_file(_file_of(name))
    except Exception as error:  # tokenizers raises nothing narrower.
        cause = str(error).partition("\n")[0]
        raise ModelError(
            f"The tokenizer {name!r} can't be loaded ({cause}). Give the path of a {_FILE}, or "
            "the name of a Hugging Face model that has one."
        ) from None
    # Some files set these, which would give every text the same length.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True
    return lambda text: len(tokenizer.encode(clean_text(text), add_special_tokens=False))


def _file_of(name: str) -> str:
    path = Path(name).expanduser()
    if path.is_dir():
        return str(path / _FILE)
    if path.exists() or path.suffix == ".json":
        return str(path)
    cached = try_to_load_from_cache(name, _FILE)  # So that it needs the network only once.
    return cached if isinstance(cached, str) else hf_hub_download(name, _FILE)
