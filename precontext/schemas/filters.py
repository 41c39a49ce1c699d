"""Metadata filters: what `where` may say, and the dates within metadata."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

MAX_KEYS = 100
MAX_KEY_CHARS = 400
MAX_LISTED_VALUES = 50_000

_DAY_SECONDS = 86_400
_DATE = re.compile(r"(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})日?(?:[T ](\d\d:.+))?")
_COMPARISONS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_OPERATORS = ("eq", "ne", "in", "nin", *_COMPARISONS)


@dataclass(frozen=True, slots=True)
class Among:
    """The value, or an item of it if it is a list, is one of these."""

    key: str
    values: list[Any]
    is_negated: bool = False


@dataclass(frozen=True, slots=True)
class Compared:
    key: str
    operator: str
    bound: float
    kind: Literal["number", "date"]


def parse_where(where: Mapping[str, Any]) -> list[Among | Compared]:
    """All must hold. Raises ValueError for what isn't a filter."""
    if len(where) > MAX_KEYS:
        raise ValueError(f"has {len(where):,} keys; the limit is {MAX_KEYS}")
    conditions: list[Among | Compared] = []
    for key, wanted in where.items():
        if len(key) > MAX_KEY_CHARS:
            raise ValueError(f"a key has {len(key):,} characters; the limit is {MAX_KEY_CHARS}")
        if not isinstance(wanted, dict):
            wanted = {"in" if isinstance(wanted, list) else "eq": wanted}
        if not wanted:
            raise ValueError(f"{key!r} has no condition")
        conditions += [
            _condition(key, name.removeprefix("$"), value) for name, value in wanted.items()
        ]
    if sum(len(each.values) for each in conditions if isinstance(each, Among)) > MAX_LISTED_VALUES:
        raise ValueError(f"lists more than {MAX_LISTED_VALUES:,} values; give them a shared label")
    return conditions


def dates_in(metadata: Mapping[str, Any]) -> dict[str, float]:
    """The values that are dates, year first, as seconds since 1970. Without a zone they are UTC."""
    return {key: span[0] for key, value in metadata.items() if (span := _as_time(value))}


def _condition(key: str, operator: str, value: Any) -> Among | Compared:
    if operator in ("eq", "ne"):
        return Among(key, [value], operator == "ne")
    if operator in ("in", "nin"):
        if not isinstance(value, list):
            raise ValueError(f"{operator!r} for {key!r} takes a list")
        return Among(key, value, operator == "nin")
    if operator not in _COMPARISONS:
        raise ValueError(f"{operator!r} for {key!r} is not one of {', '.join(_OPERATORS)}")
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Compared(key, _COMPARISONS[operator], value, "number")
    if span := _as_time(value):
        # Up to a day includes all of that day.
        return Compared(key, _COMPARISONS[operator], span[operator in ("gt", "lte")], "date")
    raise ValueError(f"{operator!r} for {key!r} takes a number or a date such as 2024-05-31")


def _as_time(value: Any) -> tuple[float, float] | None:
    """The first and last moment of a date; for a time, the two are the same."""
    if not (isinstance(value, str) and (match := _DATE.fullmatch(value.strip()))):
        return None
    year, month, day, clock = match.groups()
    try:
        time = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock or '00:00'}")
        seconds = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
    return seconds, seconds if clock else seconds + _DAY_SECONDS - 1e-6
