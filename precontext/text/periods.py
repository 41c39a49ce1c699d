"""The days that a question names, in English or Chinese."""

import re
from contextlib import suppress
from datetime import date, timedelta

Period = tuple[date, date]
"""The first day, and the day after the last."""

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,?\s*(?P<year>\d{4}))"
# The more exact come first. A month alone needs a word before it, or "May I" would be one.
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?<!\d)(?P<year>\d{4})[-/](?P<month>\d{1,2})[-/](?P<day>\d{1,2})",
        r"(?:(?P<year>\d{4})\s*年\s*)?(?P<month>\d{1,2})\s*月\s*(?:(?P<day>\d{1,2})\s*[日号])?",
        rf"\b{_DAY}\s+(?:of\s+)?{_MONTH}{_YEAR}?",
        rf"\b{_MONTH}\s+{_DAY}{_YEAR}?",
        rf"\b{_MONTH}{_YEAR}",
        rf"\b(?:in|during|last|early|late|mid|of|since)[\s-]+{_MONTH}",
    )
]
# How many days back each starts, and how many it has.
_RELATIVE = [
    (re.compile(r"day before yesterday|前天", re.IGNORECASE), 2, 1),
    (re.compile(r"yesterday|last night|昨[天晚]", re.IGNORECASE), 1, 1),
    (re.compile(r"last week\b|上个?(?:周|星期|礼拜)", re.IGNORECASE), 13, 12),
]


def named_period(question: str, today: date, latest: date) -> Period | None:
    """A date without a year is the last such day up to `latest`."""
    for pattern in _DATES:
        if match := pattern.search(question):
            with suppress(ValueError, OverflowError):  # No such day.
                return _period(match.groupdict(), latest)
    for pattern, days_back, days in _RELATIVE:
        if pattern.search(question):
            first = today - timedelta(days_back)
            return first, first + timedelta(days)
    return None


def _period(parts: dict[str, str | None], latest: date) -> Period:
    name = (parts["month"] or "").lower()
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    day = int(parts.get("day") or 1)
    year = int(parts.get("year") or latest.year - ((month, day) > (latest.month, latest.day)))
    if not 1000 < year < 9999:
        raise ValueError(year)
    first = date(year, month, day)
    if parts.get("day"):
        return first, first + timedelta(1)
    return first, (first + timedelta(31)).replace(day=1)
