"""The facade's methods for what requests to models really took."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from precontext.facade.base import ClientBase
from precontext.job import Job
from precontext.schemas.errors import InvalidInput
from precontext.schemas.responses import field_of, read_response
from precontext.schemas.results import Context
from precontext.schemas.usage import ModelUsage, Outcome, Period
from precontext.schemas.validation import checking
from precontext.storage import usage


class UsageMethods(ClientBase):
    def record_usage(
        self,
        context: Context | Mapping[str, Any],
        response: Any = None,
        *,
        time_to_first_token_seconds: float | None = None,
        latency_seconds: float | None = None,
        outcome: Outcome | None = None,
        cost_usd: float | None = None,
        model: str | None = None,
        id: str | None = None,
    ) -> Job:
        """Record the provider's response, its usage, or the exception that it raised.

        `model` is for a prompt that went to another model than it was assembled for. A repeat of
        an `id` is harmless.
        """
        fields = _read_context(context) | read_response(response)
        if model not in (None, fields["model"]):
            fields["is_estimate"] = False  # It says nothing about that model's estimates.
        given = {
            "time_to_first_token_seconds": time_to_first_token_seconds,
            "latency_seconds": latency_seconds,
            "outcome": outcome,
            "cost_usd": cost_usd,
            "model": model,
            "id": id,
        }
        fields |= {name: value for name, value in given.items() if value is not None}
        return self._submit("record_usage", **fields)

    def usage(
        self, since: datetime | timedelta | None = None, until: datetime | timedelta | None = None
    ) -> dict[str, ModelUsage]:
        """The namespace's recorded requests, by model. A duration counts back from now."""
        with checking("period"):
            period = Period(since=since, until=until)
        return self._database.read(lambda db: usage.report(db, self.namespace, period))


def _read_context(context: Any) -> dict[str, Any]:
    slots = field_of(context, "slots")
    if not isinstance(slots, Mapping):
        raise InvalidInput("record_usage takes the context that `assemble` returned, or its JSON.")
    same_names = ("model", "uncompressed_tokens", "assembly_seconds")
    return {name: field_of(context, name) for name in same_names} | {
        "counted_tokens": field_of(context, "tokens"),
        "tokens_by_slot": {name: field_of(slot, "used") for name, slot in slots.items()},
        "is_estimate": bool(field_of(context, "is_estimate")),
    }
