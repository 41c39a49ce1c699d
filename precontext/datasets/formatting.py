"""Numbers, times and cells as a model reads them."""

import json
import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from precontext.schemas.values import clean_text
from precontext.text.boundaries import cut_before
from precontext.text.markup import escape, one_line

EXACT_DIGITS = 15
"""What a double holds for certain. More would show the noise of binary fractions."""

_EPOCH = datetime(1970, 1, 1)
_NEEDS_QUOTES = re.compile(r'[|,;"\n\r\t]|^\s|\s$|^(null|\(other\))?$')


def number(value: float | Decimal, digits: int = EXACT_DIGITS) -> str:
    """With so many significant digits, but never rounded left of the point."""
    if isinstance(value, Decimal):
        text = f"{value:f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(value, int):
        return str(value)
    if 10 ** (digits - 1) <= abs(value) < 1e16:
        return str(round(value))
    return f"{value + 0.0:.{digits}g}"


def digits_within(low: float, high: float, steps: int, at_least: int) -> int:
    """The significant digits that tell so many steps of a range apart."""
    if not 0 < high - low < math.inf:
        return EXACT_DIGITS
    needed = math.log10(max(abs(low), abs(high)) / (high - low) * steps)
    return min(max(math.ceil(needed), at_least), EXACT_DIGITS)


def moment(microseconds: int, zone: str | None) -> datetime:
    """Without a zone, the clock reading as it was stored."""
    return in_zone(_EPOCH + timedelta(microseconds=microseconds), zone)


def in_zone(stored: datetime, zone: str | None) -> datetime:
    # Exports write 0001-01-01 and 9999-12-31 for "never", and no zone can be added to those.
    if zone is None or stored.year in (1, 9999):
        return stored
    return stored.replace(tzinfo=stored.tzinfo or UTC).astimezone(ZoneInfo(zone))


def time_text(time: date, is_date: bool = False) -> str:
    if is_date or not isinstance(time, datetime):
        return time.isoformat()[:10]
    precision = "auto" if time.second or time.microsecond else "minutes"
    text = time.replace(tzinfo=None).isoformat(" ", precision)
    return text.rstrip("0") if time.microsecond else text


def duration(microseconds: float) -> str:
    seconds = microseconds / 1e6
    for unit, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= length:
            return f"{number(seconds / length, 3)} {unit}"
    return f"{number(seconds, 3)} s"


def clipped(text: str, max_chars: int) -> str:
    """On one line, with its start and its end, which is where long names differ."""
    text = clean_text(one_line(text))
    if len(text) <= max_chars:
        return text
    head = text[: cut_before(text, max_chars * 2 // 3) or max_chars * 2 // 3]
    tail = text[cut_before(text, len(text) - max_chars // 3) :][-max_chars // 2 :]
    return f"{head}…{tail}"


def cell(value: Any, max_chars: int = 120) -> str:
    """Text that could pass for a separator or for a missing value is quoted."""
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, float):
        return repr(value + 0.0).removesuffix(".0")
    if isinstance(value, int | Decimal):
        return number(value)
    if isinstance(value, date):
        return time_text(value)
    text = clean_text(str(value))
    text = text if len(text) <= max_chars else clipped(text, max_chars)
    return json.dumps(text, ensure_ascii=False) if _NEEDS_QUOTES.search(text) else text


def block(dataset_id: str, view: str, body: str) -> str:
    name = one_line(dataset_id).replace("<", "&lt;").replace('"', "&quot;")
    return f'<dataset id="{name}" view="{view}">\n{escape(body)}\n</dataset>\n'


def most_that_fit(most: int, fits: Callable[[int], bool], least: int = 0) -> int | None:
    """The largest count in the range that a bisection finds to fit, or None."""
    if most >= least and fits(most):
        return most
    best, most = None, most - 1
    while least <= most:
        middle = (least + most) // 2
        if fits(middle):
            best, least = middle, middle + 1
        else:
            most = middle - 1
    return best
