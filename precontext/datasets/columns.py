"""A dataset's columns, and how its Parquet parts hold them.

Files know a column only by position, so no user's name gets into SQL. `v3` has the fourth column's
numbers, times or booleans, and `t3` its text. A column with both loses neither.
"""

import difflib
import re
from typing import Literal
from uuid import UUID

from pydantic import BaseModel

from precontext.datasets.formatting import clipped
from precontext.schemas.datasets import Source
from precontext.schemas.errors import InvalidInput

LONG_DECIMAL = "DECIMAL(38,12)"
TIME_TYPES = ("DATE", "TIMESTAMP")

Declared = Literal[
    "integer", "real", "number", "boolean", "date", "clock", "instant", "text", "other"
]

_LABEL_CHARS = 72
_NAMES_SUGGESTED = 12
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key|code|zip|zipcode|postcode|phone|mobile|sku|isbn|fips|no\.?))$"
    r"|[a-z](Id|ID|Code|Key|No)$|(编号|编码|代码|号码|单号|序号|工号|学号|账号|证号|机号|邮编|电话)$"
    r"|[^\x00-\x7f](?i:id)$"
)


class Column(BaseModel):
    name: str
    position: int
    type: str | None = None
    """DuckDB's type of the values that aren't text."""
    has_text: bool = False
    is_undecided: bool = False
    """Has only words such as N/A so far, which become missing values if numbers follow."""
    is_nested: bool = False
    is_zoned: bool = False
    """Its times are instants, kept in UTC. Otherwise they are clock readings, kept as written."""
    is_long: bool = False
    """Has numbers whose digits a double can't hold."""
    unit: str | None = None
    clock_position: int | None = None
    """Only for a series' axis: the column that has the times of day for these dates."""
    declared: Declared | None = None
    """For a table in the user's database."""

    @property
    def label(self) -> str:
        """The name that a model sees, and may use."""
        return clipped(self.name, _LABEL_CHARS)

    @property
    def is_time(self) -> bool:
        return self.type in TIME_TYPES

    @property
    def is_number(self) -> bool:
        return self.type not in (None, "BOOLEAN", *TIME_TYPES)

    @property
    def is_mixed(self) -> bool:
        return self.has_text and self.type is not None

    @property
    def stored(self) -> dict[str, str]:
        """The Parquet columns that it takes, with their types."""
        typed = {f"v{self.position}": self.type} if self.type else {}
        return typed | ({f"t{self.position}": "VARCHAR"} if self.has_text else {})


class Part(BaseModel):
    """One immutable Parquet file. A later part may have more columns, or wider types."""

    file: UUID
    rows: int
    stored: dict[str, str]


class Schema(BaseModel):
    source: Source
    """With the conventions that reading has found, which appended rows follow too."""
    columns: list[Column] = []
    parts: list[Part] = []
    notes: list[str] = []

    @property
    def zone(self) -> str:
        return self.source.timezone or "UTC"

    @property
    def stored(self) -> dict[str, str]:
        return {name: kind for column in self.columns for name, kind in column.stored.items()}

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def column(self, name: str) -> Column:
        for spelled in (str, lambda text: text.strip().casefold()):
            found = [
                column
                for column in self.columns
                if spelled(name) in (spelled(column.name), spelled(column.label))
            ]
            if len(found) == 1:
                return found[0]
        labels = [column.label for column in self.columns]
        if len(labels) <= _NAMES_SUGGESTED:
            hint = f"The columns are: {', '.join(labels)}."
        else:
            nearest = difflib.get_close_matches(name[:_LABEL_CHARS], labels, _NAMES_SUGGESTED, 0)
            hint = f"The nearest of the {len(labels)} names are: {', '.join(nearest)}."
        raise InvalidInput(f"There is no column {clipped(name, _LABEL_CHARS)!r}. {hint}")


def is_named_like_an_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def wider_type(column: Column, other: str) -> str:
    """A type for the column's values and for those of another type of the same family."""
    if column.type in (None, other):
        return other
    if column.is_time:
        return "TIMESTAMP"
    return LONG_DECIMAL if column.is_long or other == LONG_DECIMAL else "DOUBLE"


def distinct_names(names: list[str]) -> list[str]:
    """Blank names become column_N, and repeats get a number."""
    given, taken = set(names), dict[str, None]()
    for position, name in enumerate(names, start=1):
        candidate = stem = name or f"column_{position}"
        repeat = 1
        while candidate in taken or (candidate != name and candidate in given):
            repeat += 1
            candidate = f"{stem}_{repeat}"
        taken[candidate] = None
    return list(taken)
