"""A context engine for LLM chat backends: work when data arrives, only read on a request."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from precontext.schemas.errors import (
    BudgetTooSmall,
    InvalidInput,
    JobFailed,
    ModelError,
    NotFound,
    NotReady,
    OutcomeUnknown,
    Overloaded,
    PrecontextError,
    Unavailable,
    WaitTimeout,
)

if TYPE_CHECKING:
    from precontext.async_client import AsyncPrecontext
    from precontext.client import Precontext
    from precontext.job import Job
    from precontext.schemas.anthropic_format import from_anthropic
    from precontext.schemas.budget import Budget
    from precontext.schemas.models import register_model
    from precontext.schemas.results import Context, Hit
    from precontext.text.compaction import compact
    from precontext.text.request_tokens import count_tokens

__all__ = [
    "AsyncPrecontext",
    "Budget",
    "BudgetTooSmall",
    "Context",
    "Hit",
    "InvalidInput",
    "Job",
    "JobFailed",
    "ModelError",
    "NotFound",
    "NotReady",
    "OutcomeUnknown",
    "Overloaded",
    "Precontext",
    "PrecontextError",
    "Unavailable",
    "WaitTimeout",
    "compact",
    "count_tokens",
    "from_anthropic",
    "register_model",
]

# Loaded on first use, so that importing the package is quick.
_MODULE_OF = {
    "AsyncPrecontext": "async_client",
    "Budget": "schemas.budget",
    "Context": "schemas.results",
    "Hit": "schemas.results",
    "Job": "job",
    "Precontext": "client",
    "compact": "text.compaction",
    "count_tokens": "text.request_tokens",
    "from_anthropic": "schemas.anthropic_format",
    "register_model": "schemas.models",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
