"""Metadata filters as SQL. Keys and values only ever travel as parameters."""

import json
from collections.abc import Mapping
from typing import Any


def metadata_condition(metadata: str, where: Mapping[str, Any]) -> tuple[str, list[Any]]:
    """A condition on the jsonb expression `metadata`, and its parameters."""
    return f"{metadata} @> %s::jsonb", [json.dumps(where)]
