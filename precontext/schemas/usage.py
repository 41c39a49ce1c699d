"""What a request to a model really took. None of it is users' text."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self
from uuid import uuid4

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from precontext.schemas.budget import SlotName
from precontext.schemas.models import profile_of
from precontext.schemas.values import Id

Outcome = Literal["ok", "truncated", "refused", "error", "timeout", "cancelled"]

_Tokens = Annotated[int, Field(ge=0, lt=2**31)]
_Amount = Annotated[float, Field(ge=0, le=1e9)]
_Duration = Annotated[timedelta, Field(ge=timedelta(days=-36_500), le=timedelta(days=36_500))]
_Time = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=time.tzinfo or UTC))]


class NewUsage(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: Id
    id: Id = Field(default_factory=lambda: uuid4().hex)
    created_at: _Time | None = None
    outcome: Outcome = "ok"

    input_tokens: _Tokens | None = None
    """The whole prompt as the provider counted it, with what was cached or written to the cache."""
    output_tokens: _Tokens | None = None
    cached_tokens: _Tokens = 0
    cache_write_tokens: _Tokens = 0
    cost_usd: _Amount | None = None
    time_to_first_token_seconds: _Amount | None = None
    latency_seconds: _Amount | None = None

    counted_tokens: _Tokens | None = None
    """The context's `tokens`."""
    tokens_by_slot: dict[SlotName, _Tokens] = {}
    uncompressed_tokens: _Tokens | None = None
    assembly_seconds: _Amount | None = None
    is_estimate: bool = False

    @model_validator(mode="after")
    def _cache_is_part_of_input(self) -> Self:
        if self.cached_tokens > (self.input_tokens or 0):
            raise ValueError("input_tokens must include cached_tokens")
        return self

    def cost(self) -> float | None:
        """As given, or else by the model's profile. None if either prices or usage are unknown."""
        prices = profile_of(self.model).prices
        if self.cost_usd is not None or prices is None or self.input_tokens is None:
            return self.cost_usd
        if prices.up_to_tokens and self.input_tokens > prices.up_to_tokens:
            return None
        fresh = max(0, self.input_tokens - self.cached_tokens - self.cache_write_tokens)
        billed = [
            (fresh, prices.input),
            (self.cached_tokens, prices.cached),
            (self.cache_write_tokens, prices.cache_write),
            (self.output_tokens or 0, prices.output),
        ]
        return sum(n * (prices.input if price is None else price) for n, price in billed) / 1e6


class Period(BaseModel):
    """A duration counts back from now."""

    since: _Time | _Duration | None
    until: _Time | _Duration | None


@dataclass(frozen=True, slots=True)
class Margin:
    """How far a model's true counts have passed our estimates. Prompts stay that much shorter."""

    factor: float = 1.0
    version: int = 0


@dataclass(frozen=True, slots=True)
class Percentiles:
    p50: float
    p95: float
    p99: float


@dataclass(frozen=True, slots=True)
class ModelUsage:
    """A figure is None if no request reported what it needs."""

    requests: int
    success_rate: float
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    cache_hit_rate: float | None
    """The share of input tokens that were read from the cache."""
    cost_usd: float | None
    unpriced_requests: int
    """Those with usage but no price, which `cost_usd` leaves out."""
    count_ratio: float | None
    """The provider's count of the prompts over ours."""
    counted_tokens: int
    uncompressed_tokens: int
    outcomes: dict[Outcome, int]
    tokens_by_slot: dict[SlotName, int]
    time_to_first_token_seconds: Percentiles | None
    latency_seconds: Percentiles | None
    assembly_seconds: Percentiles | None
    margin: Margin
