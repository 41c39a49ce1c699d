"""What is known about one chat model. The defaults describe a model that nobody has described."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

DEFAULT_TOKENIZER = "o200k_base"
BUNDLED_TOKENIZERS = (DEFAULT_TOKENIZER, "cl100k_base")


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Estimate(_Data):
    """Stands in for an unknown tokenizer: a known one's count, raised where others need more."""

    factor: float = Field(default=1.4, gt=0)
    per_digit: float = Field(default=0.7, ge=0)
    """Many tokenizers spend a token on each digit, where OpenAI's take three at once."""
    per_cjk_char: float = Field(default=0.9, ge=0)
    per_other_char: float = Field(default=0.75, ge=0)
    """For what is neither ASCII nor CJK."""


class Framing(_Data):
    """The tokens that a provider puts around what it is sent."""

    request: NonNegativeInt = 40
    message: NonNegativeInt = 6
    call: NonNegativeInt = 30
    """For a tool call and the heading of its result."""
    argument: NonNegativeInt = 8
    parallel_call: NonNegativeInt = 0
    """More for each call of a message that makes several."""
    tools: NonNegativeInt = 300
    """For having any tools."""
    tools_in_system: NonNegativeInt = 0
    """What tools save by sharing a system message."""
    tools_as: Literal["json", "typescript"] = "json"


class ImageRule(_Data):
    """An image costs by its 512-pixel tiles if `tile_tokens` is set, and else by its patches."""

    base_tokens: NonNegativeInt = 4
    tile_tokens: PositiveInt | None = None
    patch_pixels: PositiveInt = 28
    patch_tokens: float = Field(default=1.1, gt=0)
    max_patches: PositiveInt = 4_784
    max_patches_by_default: PositiveInt | None = None
    """If a model keeps more of an image whose `detail` is neither "low" nor "high"."""


class Prices(_Data):
    """US dollars for a million tokens. Without a price of their own, cached tokens cost `input`."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)
    up_to_tokens: PositiveInt | None = None
    """A longer prompt has other prices."""


class ModelProfile(_Data):
    window_tokens: PositiveInt | None = None
    tokenizer: str = Field(default=DEFAULT_TOKENIZER, min_length=1)
    estimate: Estimate | None = Estimate()
    """None if `tokenizer` is the model's own."""
    framing: Framing = Framing()
    images: ImageRule = ImageRule()
    prices: Prices | None = None

    cache: Literal["automatic", "cache_control", "prompt_cache_breakpoint"] = "automatic"
    """Or the field that marks the end of what is to be cached."""
    cache_min_tokens: NonNegativeInt | None = None
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    reply_fields: tuple[str, ...] | None = None
    """The provider's own fields that it takes back in an assistant message; None for any."""
    needs_reasoning: bool = False
    """With tools, every assistant message must have `reasoning_content`."""
    binds_thinking: bool = False
    """A thinking block is refused once anything before it has changed."""
