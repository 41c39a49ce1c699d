"""Fetching a model of any role, and opening it in torch."""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from precontext.inference.manifest import Role
from precontext.schemas.errors import ModelError

Model = TypeVar("Model", bound=torch.nn.Module)

# In half precision a result depends on its batch, and many CPUs only emulate it.
FULL_PRECISION: dict[str, Any] = {"dtype": torch.float32}

_KINDS: dict[Role, str] = {
    "embedder": "a sentence-transformers model",
    "reranker": "a sentence-transformers CrossEncoder",
    "compressor": "an LLMLingua-2 token classifier",
}


def load(name: str, role: Role, device: str, threads: int, opener: Callable[..., Model]) -> Model:
    """The model of this hub name or absolute path, in float32. Sets torch's number of threads."""
    torch.set_num_threads(threads)
    # Loading fails with the errors of the hub, HTTP, JSON, safetensors and torch alike.
    try:
        open_it = functools.partial(opener, name, trust_remote_code=False)
        model = _fetch_embedder(name, open_it) if role == "embedder" else open_it()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"The {role} {name!r} can't be loaded: {cause}\nSet PRECONTEXT_{role.upper()} to the "
            f"Hugging Face name or the folder of {_KINDS[role]} that needs no "
            "custom code. If the name is right, check the network (HF_ENDPOINT names a mirror, "
            "HF_TOKEN opens a private model) and try again."
        ) from error
    try:
        return model.to(device).eval()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(
            f"The device {device!r} can't be used: {error}\n"
            "Set PRECONTEXT_DEVICE to cpu, or install a build of torch that supports it."
        ) from error


def copy_tokenizer(own: object) -> Tokenizer:
    own = getattr(own, "backend_tokenizer", own)
    if isinstance(own, Tokenizer):
        return Tokenizer.from_str(own.to_str())
    # Other tokenizers give no offsets. Words, marks and Chinese characters stand in for tokens.
    words = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    words.normalizer = normalizers.BertNormalizer()
    words.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return words


def _fetch_embedder(name: str, open_it: Callable[..., Model]) -> Model:
    """Prefers files that are already here, so that a downloaded model needs no network."""
    if "/" in name and not Path(name).is_absolute():
        # When it can't get this file, sentence-transformers silently assumes mean pooling.
        cache_dir = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
        if try_to_load_from_cache(name, "modules.json", cache_dir) is None:
            with contextlib.suppress(RemoteEntryNotFoundError):
                hf_hub_download(name, "modules.json", cache_dir=cache_dir)
        else:
            with contextlib.suppress(Exception):  # An interrupted download goes on below.
                return open_it(local_files_only=True)
    return open_it(local_files_only=False)
