"""Reads usage and outcome from what providers return, as the SDKs' objects or as dicts."""

from collections.abc import Mapping
from typing import Any

from precontext.schemas.errors import InvalidInput
from precontext.schemas.usage import Outcome

_OUTCOME_OF_REASON: dict[str, Outcome] = {
    "length": "truncated",
    "max_tokens": "truncated",
    "max_output_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "content_filter": "refused",
    "refusal": "refused",
    "error": "error",
    "insufficient_system_resource": "error",
    "aborted": "error",
    "schema_enforcement_failed": "error",
}
_REASONS = (
    "choices.finish_reason",
    "stop_reason",
    "incomplete_details.reason",
    "output.choices.finish_reason",
    "output.finish_reason",
)
_CACHED = (
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "prompt_cache_hit_tokens",
    "cache_read_input_tokens",
)
_CACHE_WRITES = (
    "prompt_tokens_details.cache_write_tokens",
    "prompt_tokens_details.cache_creation_input_tokens",
    "input_tokens_details.cache_write_tokens",
    "cache_creation_input_tokens",
)


def read_response(response: Any) -> dict[str, Any]:
    """Fields of NewUsage. A failure is its exception or None."""
    if response is None or isinstance(response, BaseException):
        return {"outcome": _outcome_of_failure(response)}
    if field_of(response, "error"):
        return {"outcome": "error"}
    reason = _first(response, *_REASONS)
    outcome = _OUTCOME_OF_REASON.get(str(reason), "ok")
    if field_of(response, "choices.message.refusal"):
        outcome = "refused"
    usage = field_of(response, "usage") or response
    if _first(usage, "prompt_tokens", "input_tokens") is not None:
        return {"outcome": outcome} | _tokens(usage)
    if reason is None and field_of(response, "choices") is None:
        raise InvalidInput(
            "record_usage takes a provider's response, its usage, a stream's last chunk, or the "
            f"exception that was raised. This {type(response).__name__} has no token counts."
        )
    return {"outcome": outcome}


def field_of(value: Any, path: str) -> Any:
    """None if any step is missing. A list stands for its first item."""
    for name in path.split("."):
        if isinstance(value, list):
            value = value[0] if value else None
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return value


def _tokens(usage: Any) -> dict[str, Any]:
    total = field_of(usage, "prompt_tokens")
    if total is None:
        # Only Anthropic has these two, and only its input_tokens leave them out.
        names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        parts = [field_of(usage, name) or 0 for name in names]
        total = sum(parts) if all(isinstance(part, int) for part in parts) else parts
    return {
        "input_tokens": total,
        "output_tokens": _first(usage, "completion_tokens", "output_tokens"),
        "cached_tokens": next(filter(None, (field_of(usage, path) for path in _CACHED)), 0),
        "cache_write_tokens": next(
            filter(None, (field_of(usage, path) for path in _CACHE_WRITES)), 0
        ),
    }


def _first(value: Any, *paths: str) -> Any:
    return next((found for path in paths if (found := field_of(value, path)) is not None), None)


def _outcome_of_failure(error: BaseException | None) -> Outcome:
    # By name, since the SDKs that define these are no dependencies of ours.
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    if "Timeout" in names:
        return "timeout"
    return "cancelled" if "Cancelled" in names or "KeyboardInterrupt" in names else "error"
