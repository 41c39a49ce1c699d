"""Exact figures over all the rows of a row set."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation, localcontext
from operator import itemgetter
from types import NoneType
from typing import Any

from precontext.text.compaction.json_text import Number

_FLATTENED_LEVELS = 3
_FEW_ROWS = 30
_MOST_CATEGORIES = 10
_TOP_VALUES = 3
_LONGEST_VALUE_CHARS = 60
_EXACT = Context(prec=80, Emax=80, Emin=-80, traps=[Inexact, InvalidOperation])
_MEAN_DIGITS = 6
_EPOCH_AT_LEAST = 10**9
_TIME_NAME = re.compile(r"(?:(?i:time|timestamp|date|created|updated|_at|\bts)|At|时间)$")
_ID_NAME = re.compile(r"(?:^|[._ -])(?i:id|uid|uuid|zip|code|status|year)$|[a-z]I[dD]$|号$|码$")
_DECIMAL_TEXT = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d[:.\d]*(Z|[+-][\d:]+)?)?")


def is_identifier(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def aggregates(rows: list[Any]) -> dict[str, dict[str, Any]]:
    """Figures for each column that has any. Nested objects give dotted names."""
    columns: dict[str, list[Any]] = defaultdict(list)
    _collect(rows, "", columns, _FLATTENED_LEVELS)
    described = {}
    for name, values in columns.items():
        is_flat = set(map(type, values)).isdisjoint((dict, list))
        flat = values if is_flat else [value for value in values if isinstance(value, str | bool)]
        if figures := _figures(name, flat):
            missing = len(rows) - len(values)
            described[name] = figures | ({"missing": missing} if missing > 0 else {})
    return described


def _collect(rows: list[Any], prefix: str, columns: dict[str, list[Any]], levels: int) -> None:
    for key, values in _by_key(rows).items():
        # A key with a dot must not be counted together with the path that looks like it.
        name = f"{prefix}[{key}]" if "." in str(key) else f"{prefix}{key}"
        kinds = set(map(type, values))
        columns[name] += [v for v in values if v is not None] if NoneType in kinds else values
        if levels > 1 and dict in kinds:
            nested = [value for value in values if isinstance(value, dict)]
            _collect(nested, f"{name}.", columns, levels - 1)


def _by_key(rows: list[Any]) -> dict[Any, list[Any]]:
    if set(map(type, rows)) == {dict} and len(set(map(len, rows))) == 1:
        with suppress(KeyError):  # Most row sets are even, and need no loop in Python.
            return {key: list(map(itemgetter(key), rows)) for key in rows[0]}
    found: dict[Any, list[Any]] = defaultdict(list)
    for row in rows:
        if isinstance(row, dict | list):
            for key, value in row.items() if isinstance(row, dict) else enumerate(row):
                found[key].append(value)
        else:
            found["value"].append(row)
    return found


def _figures(name: str, values: list[Any]) -> dict[str, Any]:
    if values and not is_identifier(name):
        numbers: list[str] = [value for value in values if isinstance(value, Number)]
        # Money often comes as text, to keep its digits.
        if numbers or any("." in str(value) for value in values[:20]):
            numbers += [v for v in values if type(v) is str and _DECIMAL_TEXT.fullmatch(v)]
        if len(numbers) > len(values) / 2 and (figures := _of_numbers(numbers)):
            if _TIME_NAME.search(name) and Decimal(figures["min"]) > _EPOCH_AT_LEAST:
                figures = {"min": figures["min"], "max": figures["max"]}
            others = len(values) - len(numbers)
            return figures | ({"not_numbers": others} if others else {})
    return _of_labels(values) if values else {}


def _of_numbers(texts: list[str]) -> dict[str, Any]:
    try:
        with localcontext(_EXACT):
            numbers = list(map(Decimal, texts))
            total = sum(numbers, Decimal(0))
    except DecimalException:  # No sum is better than one that isn't exact.
        return {}
    digits = max(_MEAN_DIGITS, total.adjusted() + 4 - len(str(len(numbers))))
    mean = Context(prec=digits).divide(total, len(numbers))
    exact = Context(prec=200).multiply(mean, len(numbers)) == total
    return {
        "sum": Number(f"{total:f}"),
        "min": texts[numbers.index(min(numbers))],
        "max": texts[numbers.index(max(numbers))],
        "mean" if exact else "mean_rounded": Number(f"{mean:f}"),
    }


def _of_labels(values: list[Any]) -> dict[str, Any]:
    counts = Counter(values)
    if True in counts or False in counts:
        counts = Counter(str(each).lower() if isinstance(each, bool) else each for each in values)
    if _are_comparable_times(counts):
        return {"min": min(counts), "max": max(counts)}
    top = {
        label: times
        for label, times in counts.most_common(
            None if len(counts) <= _MOST_CATEGORIES else _TOP_VALUES
        )
        if len(label) <= _LONGEST_VALUE_CHARS and (times > 1 or len(counts) < len(values) / 2)
    }
    if len(top) == len(counts):
        return {"counts": top}
    if len(counts) == len(values) <= _FEW_ROWS:
        return {}
    return {"distinct": len(counts)} | ({"top": top} if top else {})


def _are_comparable_times(labels: Counter[str]) -> bool:
    """Times sort as text if they have one form and one offset."""
    forms = set()
    for label in labels:
        if not (time := _TIME.fullmatch(label)):
            return False
        forms.add((len(label), *time.groups()))
    return len(forms) == 1
