"""What is known about chat models: window, tokenizer and framing."""

import re
from dataclasses import dataclass
from functools import lru_cache

DEFAULT_MODEL = "gpt-4o"
DEFAULT_TOKENIZER = "o200k_base"


@dataclass(frozen=True, slots=True)
class ModelProfile:
    window_tokens: int | None
    tokenizer: str = DEFAULT_TOKENIZER
    request_tokens: int = 3
    """What any request costs beyond its messages."""
    tools_tokens: int = 9
    """What having tools costs beyond their definitions."""


# Where a family's members differ, it has the smallest window among them.
FAMILIES = {
    "gpt-3.5-turbo": ModelProfile(16_385, "cl100k_base"),
    "gpt-3.5-turbo-0613": ModelProfile(4_096, "cl100k_base"),
    "gpt-4": ModelProfile(8_192, "cl100k_base"),
    "gpt-4-32k": ModelProfile(32_768, "cl100k_base"),
    "gpt-4-0125": ModelProfile(128_000, "cl100k_base"),
    "gpt-4-1106": ModelProfile(128_000, "cl100k_base"),
    "gpt-4-turbo": ModelProfile(128_000, "cl100k_base"),
    "gpt-4o": ModelProfile(128_000),
    "gpt-4.1": ModelProfile(1_047_576),
    "gpt-4.5": ModelProfile(128_000),
    "gpt-5": ModelProfile(272_000, tools_tokens=86),
    "gpt-5-chat": ModelProfile(128_000, tools_tokens=86),
    "o1": ModelProfile(200_000),
    "o1-mini": ModelProfile(128_000, request_tokens=10),
    "o3": ModelProfile(200_000),
    "o4": ModelProfile(200_000),
    "claude": ModelProfile(200_000),
    "deepseek": ModelProfile(64_000),
    "qwen": ModelProfile(32_768),
}


@lru_cache(maxsize=256)
def profile_of(model: str) -> ModelProfile:
    """The profile of the longest family name that `model` starts with, after any `vendor/`."""
    name = model.lower().rpartition("/")[2].removeprefix("ft:")
    families = [family for family in FAMILIES if re.match(f"{re.escape(family)}(?![a-z])", name)]
    return FAMILIES[max(families, key=len)] if families else ModelProfile(None)
