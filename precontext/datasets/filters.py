"""A model's filters as conditions. Every value is bound, and checked against its column's type."""

import operator
import unicodedata
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

import sqlalchemy as sa

from precontext.datasets.arguments import Filter, Scalar
from precontext.datasets.columns import Column
from precontext.datasets.formatting import cell
from precontext.datasets.periods import span_of
from precontext.datasets.tables import Expression, Table
from precontext.schemas.errors import InvalidInput

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


def condition_of(table: Table, given: Filter, zone: str) -> Expression:
    column, op, values = table.schema.column(given.column), given.op, given.value
    shown = table.shown(column)
    if op in ("is_null", "not_null"):
        return shown.is_(None) if op == "is_null" else shown.is_not(None)
    is_counted_right = {"between": len(values) == 2, "in": bool(values), "not_in": bool(values)}
    if not is_counted_right.get(op, len(values) == 1):
        wanted = {"between": "a list of two values", "in": "a list", "not_in": "a list"}
        raise InvalidInput(
            f"The filter {op} on {column.label!r} takes {wanted.get(op, 'one value')} as `value`. "
            "Use in for several values, and is_null for missing ones."
        )

    def compare(op: str, value: Scalar) -> Expression:
        return _comparison(table, column, op, value, zone)

    if op == "contains":
        text = sa.func.lower(sa.cast(shown, sa.String), type_=sa.String)
        return text.contains(_text(values[0]).lower(), autoescape=True)
    if op == "between":
        return sa.and_(compare(">=", values[0]), compare("<=", values[1]))
    if op in ("in", "!=", "not_in"):
        matches = sa.or_(*(compare("=", value) for value in values))
        # "Not east" includes the rows without a region, as a person would expect.
        return matches if op == "in" else sa.case((matches, 1), else_=0) == 0
    return compare(op, values[0])


def between(
    table: Table, time: Column, start: str | None, end: str | None, zone: str
) -> list[Expression]:
    """Both ends count, and a date stands for its whole day."""
    ends = ((">=", start), ("<=", end))
    return [_time_comparison(table, time, op, value, zone) for op, value in ends if value]


def _comparison(table: Table, column: Column, op: str, value: Scalar, zone: str) -> Expression:
    compare = _COMPARISONS[op]
    try:
        if column.is_time:
            return _time_comparison(table, column, op, _text(value), zone)
        if column.type == "BOOLEAN":
            return sa.and_(compare(table.number(column), _boolean(column, value)))
        is_size = op != "=" and not isinstance(value, str)
        if (column.is_number or is_size) and (number := table.number(column)) is not None:
            return sa.and_(compare(number, _number(column, value)))
    except InvalidInput:
        if not (column.is_mixed and op == "="):
            raise
    return sa.and_(compare(table.shown(column), _text(value)))


def _time_comparison(table: Table, column: Column, op: str, text: str, zone: str) -> Expression:
    start, end = span_of(text, None if column.type == "DATE" else zone)
    time, first = table.typed(column), table.time_value(start)
    if end is None or op in (">=", "<"):
        return sa.and_(_COMPARISONS[op](time, first))
    before_end: Expression = time < table.time_value(end)
    return {"=": sa.and_(time >= first, before_end), "<=": before_end, ">": ~before_end}[op]


def _number(column: Column, value: Scalar) -> int | float | Decimal:
    text = _text(value).replace(column.unit or "", "").strip()
    try:
        number = Decimal(text)
        is_code = column.is_mixed and text[:1] == "0" and text[1:2].isdigit()
        if is_code or not number.is_finite() or abs(number.adjusted()) > 300:
            raise InvalidOperation
    except InvalidOperation:
        raise InvalidInput(
            f"{column.label!r} holds numbers, and {cell(value, 40)} is none. Write one like 1234.5."
        ) from None
    if number == int(number) and abs(number) < 2**63:
        return int(number)
    return number if (column.type or "").startswith("DECIMAL") else float(number)


def _boolean(column: Column, value: Scalar) -> int:
    answers = {"true": 1, "1": 1, "false": 0, "0": 0}
    if (answer := answers.get(_text(value).lower())) is None:
        raise InvalidInput(f"{column.label!r} holds true and false, not {cell(value, 40)}.")
    return answer


def _text(value: Scalar) -> str:
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else cell(value)
