"""The ways in which people write numbers, times and booleans.

Each pattern is run by Python, to choose a spelling from some values, and by DuckDB, to check all.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from precontext.datasets.columns import LONG_DECIMAL
from precontext.datasets.engine import literal, to_utc

MISSING = frozenset(
    spelled
    for word in (
        *("na", "n/a", "#n/a", "n.a.", "nan", "NaN", "NaT", "null", "none", "nil", "\\N", "<NA>"),
        *("-", "--", "—", "–", "/", "?", ".", "..", "无", "空", "暂无", "暂无数据", "未知"),
    )
    for spelled in (word, word.upper(), word.title())
)
"""What stands for no value among numbers, times or booleans. In text, NA may be Namibia."""

BLANKS = " \t\r\n\0\xa0\u3000\ufeff"

CODE = re.compile(r"0[0-9]+|[0-9]{19,}|\+[0-9]{9,}")
"""Digits that would change if they were read as a number."""

AMBIGUOUS = {
    "decimal": r"\D*(\d+|[1-9]\d{0,2}[.,]\d{3})[^\d.,]*",
    "day_first": r"(0?[1-9]|1[0-2])\D(0?[1-9]|1[0-2])\D.*",
}

_WIDE, _NARROW = "０１２３４５６７８９．，－＋−（）\xa0\u202f\u2009’", "0123456789.,-+-()   '"
_NARROWED = str.maketrans(_WIDE, _NARROW)
_CURRENCY = r"[A-Z]{0,2}[$€£¥￥₹₩]|(?:USD|EUR|GBP|CNY|RMB|JPY|CHF) "
_UNIT = re.compile(
    rf"[-+(]?(?:({_CURRENCY}) ?[-(]?[\d.,' ]+\)?"
    rf"|[\d.,' ]*\d\)? ?([^\d\s.,:)/+-]\D{{0,7}}|[a-z]m?[23]))"
)
_YUAN = ("¥", "￥", "元")
_POWERS = {"十": 1, "百": 2, "千": 3, "万萬": 4, "亿億": 8}
SCALE = re.compile("[十百千]?(?:万亿|萬億|[万萬亿億])")
_CLOCK = r"(?:,? +\d{1,2}:\d\d(?::\d\d(?:\.\d{1,6})?)?(?: [APap][Mm])?)?"
_CLOCK_FORMATS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_DAY, _MONTH = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])"
_MONTH_NAME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_ISO_DATE = r"(?:[1-9]\d{3}|0001)-\d\d-\d\d"
_ISO_CLOCK = r"[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d+)?)?"
_ISO_TIME = rf"{_ISO_DATE}(?:{_ISO_CLOCK})?"


@dataclass(frozen=True)
class Spelling:
    type: str
    pattern: str
    cast: str
    """SQL, with @ for the text."""
    decimal: str | None = None
    day_first: bool | None = None
    unit: str | None = None
    has_offset: bool = False
    is_plain: bool = True
    shortcut: str | None = None
    """SQL that is quicker than the pattern, and true for most values that a plain cast reads."""

    def count_in(self, values: dict[str, int]) -> int:
        matches = _compiled(self.pattern).fullmatch
        if self.is_plain:
            return sum(count for value, count in values.items() if matches(value))
        return sum(count for value, count in values.items() if matches(value.translate(_NARROWED)))

    def sql(self, text: str, zone: str) -> str:
        """The value, or NULL where the text is spelled otherwise."""
        checked = self._checked(trimmed(text), zone)
        if self.shortcut is None:
            return checked
        value = f"TRY_CAST({text} AS {self.type})"
        value = to_utc(value, zone) if self.type == "TIMESTAMP" and not self.has_offset else value
        return f"CASE WHEN {self.shortcut.replace('@', text)} THEN {value} ELSE {checked} END"

    def _checked(self, text: str, zone: str) -> str:
        if not self.is_plain:
            text = f"translate({text}, {literal(_WIDE)}, {literal(_NARROW)})"
        bare = f"replace({text}, {literal(self.unit)}, '')" if self.unit else text
        value = f"TRY_CAST({self.cast.replace('@', bare)} AS {self.type})"
        if self.type == "TIMESTAMP" and not self.has_offset:
            value = to_utc(value, zone)
        elif self.has_offset and zone != "UTC" and "TIMESTAMPTZ" in self.cast:
            local = to_utc(f"TRY_CAST({text} AS TIMESTAMP)", zone)
            value = f"if(regexp_full_match({text}, '{_ISO_TIME}'), {local}, {value})"
        return f"CASE WHEN regexp_full_match({text}, {literal(self.pattern)}) THEN {value} END"


_EXPONENT = r"\d{1,20}(?:\.\d*)?[eE](?:[+-]?\d\d?|-\d{3}|\+?[01]\d\d)"
_SHORT = rf"(?:0|[1-9]\d{{0,11}})(?:\.\d*)?|\.\d+|[1-9]\d{{12,14}}(?:\.0*)?|{_EXPONENT}"
_IS_SHORT_INTEGER = "strlen(@) < 18 AND CAST(TRY_CAST(@ AS BIGINT) AS VARCHAR) = @"
_IS_SHORT_NUMBER = (
    "strlen(@) < 13 AND (@ >= '1' AND @ < ':' OR prefix(@, '0.')) AND NOT contains(@, '_')"
    " AND NOT contains(@, 'e') AND NOT contains(@, 'E')"
)

BOOLEANS = [
    Spelling(
        "BOOLEAN", "true|false|True|False|TRUE|FALSE", "@", shortcut="@ = 'true' OR @ = 'false'"
    )
]
ANY_BIGINT = Spelling("BIGINT", r"-?\d{1,19}", "@")
PLAIN_NUMBERS = [
    Spelling("BIGINT", r"[+-]?(?:0|[1-9]\d{0,17})", "@", shortcut=_IS_SHORT_INTEGER),
    Spelling("DOUBLE", rf"[+-]?(?:{_SHORT})", "@", ".", shortcut=_IS_SHORT_NUMBER),
    Spelling(LONG_DECIMAL, r"[+-]?(?:(?:0|[1-9]\d{0,20})(?:\.\d{1,12})?)", "@", "."),
    Spelling("DOUBLE", rf"[+-]?(?:{_SHORT}|[1-9]\d{{0,40}}\.\d+)", "@", "."),
]
ISO_TIMES = [
    Spelling("DATE", _ISO_DATE, "@", shortcut="@ LIKE '____-__-__' AND @ > '1'"),
    Spelling("TIMESTAMP", _ISO_TIME, "@", shortcut="@ LIKE '____-__-_____:__:__' AND @ > '1'"),
    Spelling(
        "TIMESTAMP",
        rf"{_ISO_TIME}(?: ?Z| ?UTC)?|[1-8]\d{{3}}-\d\d-\d\d{_ISO_CLOCK} ?[+-]\d\d(?::?\d\d)?",
        r"TRY_CAST(regexp_replace(regexp_replace(@, ' ([+Z-])', '\1'),"
        r" '([T ]\d\d:\d\d)([ +Z-])', '\1:00\2') AS TIMESTAMPTZ)",
        has_offset=True,
        shortcut="@ LIKE '____-__-_____:__:__%Z' AND @ > '1'",
    ),
]
NUMBERED_TIMES = [
    Spelling("DATE", r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d", "try_strptime(@, '%Y%m%d')"),
    *(
        Spelling(
            "TIMESTAMP",
            rf"1\d{{{9 + extra}}}(?:\.\d+)?",
            f"make_timestamp(TRY_CAST(TRY_CAST(@ AS DECIMAL(28, 6)) * {10 ** (6 - extra)}"
            " AS BIGINT))",
            has_offset=True,
        )
        for extra in (0, 3, 6)
    ),
]
"""20240131, and seconds, milliseconds or microseconds since 1970. Only a name tells them apart."""

_SERIAL = "TIMESTAMP '1899-12-30' + to_seconds(round(TRY_CAST(@ AS DOUBLE) * 86400))"
SERIAL_TIMES = [
    Spelling("DATE", r"[3-5]\d{4}", _SERIAL),
    Spelling("TIMESTAMP", r"[3-5]\d{4}(?:\.\d+)?", _SERIAL),
]
"""A spreadsheet's days from 1982 to 2064, where it has lost their format."""

DATE_NAME = re.compile(r"(?i)(?<!per)(?<!to)(^|[ _.])(at|date|datetime|timestamp)$|^day$|日期$")
TIME_NAME = re.compile(
    r"(?i:(^|[\W_])(t|ts|dt|at|day|date|time|datetime|timestamp|epoch|created|updated|modified)"
    r"(_?(ms|s|utc))?)$|[a-z](At|Date|Time|Timestamp)$|(日期|时间|时间戳)$"
)


@cache
def written_times() -> list[Spelling]:
    def pair(date: str, text: str, formats: list[str], day_first: bool | None) -> list[Spelling]:
        listed = [literal(each + clock) for each in formats for clock in _CLOCK_FORMATS]
        cast = f"try_strptime({text}, [{', '.join(listed)}])"
        return [
            Spelling("DATE", date, cast, day_first=day_first),
            Spelling("TIMESTAMP", f"(?:{date}){_CLOCK}", cast, day_first=day_first),
        ]

    slashed = r"regexp_replace(@, '^(\d+)\D(\d+)\D(\d+)[日,]?', '\1/\2/\3')"
    spaced = "regexp_replace(@, '[-, ]+', ' ', 'g')"
    named = [f"{order} {year}" for year in ("%y", "%Y") for order in ("%d %b", "%b %d")]
    year = r"(?:[12]\d{3}|\d\d)"
    return [
        *pair(rf"[12]\d{{3}}[-/.年]{_MONTH}[-/.月]{_DAY}日?", slashed, ["%Y/%m/%d"], None),
        *pair(
            rf"{_DAY}[-/]{_MONTH}[-/]{year}|{_DAY}\.{_MONTH}\.[12]\d{{3}}",
            *(slashed, ["%d/%m/%y", "%d/%m/%Y"], True),
        ),
        *pair(rf"{_MONTH}[-/]{_DAY}[-/]{year}", slashed, ["%m/%d/%y", "%m/%d/%Y"], False),
        *pair(
            rf"(?:{_DAY}[- ]{_MONTH_NAME}|{_MONTH_NAME} {_DAY}),?[- ]{year}",
            *(spaced, named + [each.replace("%b", "%B") for each in named], None),
        ),
        Spelling(
            "DATE",
            rf"(?:19|20)\d\d(?:[-/](?:0[1-9]|1[0-2])|年{_MONTH}月)",
            r"regexp_replace(@, '^(\d+)\D(\d+)月?', '\1-\2-01')",
        ),
    ]


@lru_cache(maxsize=256)
def written_numbers(unit: str | None, is_unit_optional: bool) -> list[Spelling]:
    """With thousands separators, a decimal comma, an accountant's minus, or one unit for all."""
    return list(_written_numbers(unit, is_unit_optional))


def scaled_numbers(unit: str | None) -> list[Spelling]:
    """Amounts in one currency or none, of which some are written as 1.2万 or 3亿."""
    if unit and unit not in _YUAN and not is_currency(unit):
        return []
    before, after = ("[¥￥]", "元?") if unit in _YUAN else (_escaped(unit or ""), "")
    digits = r"(?:0|[1-9]\d{0,11}|[1-9]\d{0,2}(?:,\d{3}){1,3})(?:\.\d{1,6})?"
    amount = f"{digits} ?(?:{SCALE.pattern})?{after}"
    power = " + ".join(
        f"if(regexp_matches(@, '[{signs}]'), {n}, 0)" for signs, n in _POWERS.items()
    )
    # As an exponent, since multiplying would round: 0.57 * 10000 is not 5700.
    cast = f"regexp_replace(@, '[^0-9.-]', '', 'g') || 'e' || ({power})"
    pattern = f"[+-]?(?:{before} ?)?{amount}|{before} ?-{amount}"
    return [Spelling("DOUBLE", pattern, cast, ".", unit=unit, is_plain=False)]


def trimmed(text: str) -> str:
    """SQL. Asking first is several times quicker than trimming every cell."""
    is_padded = f"{text} < '!' OR suffix({text}, ' ') OR suffix({text}, '\t')"
    return f"if({is_padded}, nullif(trim({text}, {literal(BLANKS)}), ''), {text})"


def unit_of(value: str) -> str | None:
    match = _UNIT.fullmatch(value.translate(_NARROWED))
    return (match[1] or match[2]).strip() if match else None


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit) or re.fullmatch(_CURRENCY, f"{unit} "))


def _written_numbers(unit: str | None, is_unit_optional: bool) -> Iterator[Spelling]:
    mark = _escaped(unit or "")
    before = f"(?:{mark} ?)?" if unit and is_currency(unit) else ""
    after = f"(?: ?{mark}){'?' if before or is_unit_optional else ''}" if unit else ""
    for decimal, group in (".", ","), (",", "."):
        point = re.escape(decimal)
        sizes = [("BIGINT", 5, ""), ("DOUBLE", 3, r"\d+"), (LONG_DECIMAL, 6, r"\d{1,12}")]
        for type_, groups, fraction in sizes:
            digits = (
                rf"(?:0|[1-9]\d{{0,{3 * groups + 2}}}|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})"
                rf"{{1,{groups}}}|[1-9]\d?(?:[{group}]\d\d){{1,4}}[{group}]\d{{3}})"
            ) + (f"(?:{point}{fraction})?" if fraction else "")
            amount = f"{before}{digits}{after}"
            yield Spelling(
                type_,
                rf"[+-]?{amount}|{before}-{digits}{after}|{amount}-|{before}\({amount}\)",
                "if(regexp_matches(@, '[-(]'), '-', '') || "
                f"replace(regexp_replace(@, '[^0-9{decimal}]', '', 'g'), ',', '.')",
                decimal=decimal,
                unit=unit,
                is_plain=False,
            )
    if unit is None:
        yield Spelling(
            "DOUBLE",
            r"[+-]?(?:0|[1-9]\d{0,14})(?:,\d+)?(?:[eE][+-]?\d\d?)?",
            "replace(@, ',', '.')",
            ",",
        )


def _escaped(text: str) -> str:
    return re.sub(r"([\\.^$*+?()\[\]{}|])", r"\\\1", text)


@lru_cache(maxsize=512)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)
