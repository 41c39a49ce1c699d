"""The operations that concern language models."""

from typing import Any

from precontext.client import Precontext
from precontext.server.jobs import Accepted


def record_usage(client: Precontext, /, **arguments: Any) -> Accepted:
    """Record the provider's response to a `context` from `assemble`. Leave it out for a failure."""
    return Accepted.of(client.record_usage(**arguments))
