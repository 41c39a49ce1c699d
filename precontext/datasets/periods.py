"""Calendar periods, and the span of time that a caller's date stands for."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from precontext.datasets.formatting import clipped, time_text
from precontext.schemas.errors import InvalidInput

Period = Literal["minute", "hour", "day", "week", "month", "quarter", "year"]

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_CALENDAR = re.compile(r"(\d{4})年?(?:[-/]?Q([1-4])|[-/.]?(\d\d?)月?(?:[-/.]?(\d\d?)日?)?)?")


def start_of(time: datetime, unit: str) -> datetime:
    """Weeks start on Monday."""
    if unit in ("minute", "hour"):
        return time.replace(minute=time.minute * (unit == "minute"), second=0, microsecond=0)
    if months := _MONTHS_IN.get(unit):
        return datetime(time.year, (time.month - 1) // months * months + 1, 1)
    return datetime(time.year, time.month, time.day) - timedelta(time.weekday() * (unit == "week"))


def period_name(start: datetime, unit: str) -> str:
    if unit == "quarter":
        return f"{start.year}-Q{(start.month + 2) // 3}"
    return time_text(start)[: {"year": 4, "month": 7, "week": 10, "day": 10}.get(unit)]


def span_of(text: str, zone: str | None) -> tuple[datetime, datetime | None]:
    """In stored time: the start and end of a year, quarter, month or day, or one moment and None.

    Without a zone, the clock reading counts, and an offset in the text doesn't.
    """
    try:
        start, end = _as_written(text.strip())
        return _stored(start, zone), end and _stored(end, zone)
    except (ValueError, OverflowError):
        raise InvalidInput(
            f"{clipped(text, 40)!r} is not a time. Write 2024-03, 2024-03-31 or 2024-03-31 14:00."
        ) from None


def _as_written(text: str) -> tuple[datetime, datetime | None]:
    if not (match := _CALENDAR.fullmatch(text)):
        return datetime.fromisoformat(text.replace("/", "-")), None
    year, quarter, month, day = (int(part) if part else None for part in match.groups())
    first_month = quarter * 3 - 2 if quarter else 1 if month is None else month
    start = datetime(year or 0, first_month, 1 if day is None else day)
    if day:
        return start, start + timedelta(days=1)
    years, months = divmod(first_month - 1 + (1 if month else 3 if quarter else 12), 12)
    return start, datetime(start.year + years, months + 1, 1)


def _stored(time: datetime, zone: str | None) -> datetime:
    if zone:
        time = time.replace(tzinfo=time.tzinfo or ZoneInfo(zone)).astimezone(UTC)
    return time.replace(tzinfo=None)
