"""From cells of text to a typed Parquet part.

Types are chosen from the first rows, and every value is checked while the file is written. Values
that don't fit are added to the evidence and the file is written again, so a clean table takes one
pass and a late surprise changes nothing silently.
"""

import itertools
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from precontext.datasets import spellings
from precontext.datasets.choosing import CONVENTIONS, Convention, Evidence
from precontext.datasets.columns import Column, Part, Schema, wider_type
from precontext.datasets.engine import Engine, literal, path_of, read_parquet
from precontext.datasets.formatting import clipped
from precontext.datasets.spellings import Spelling
from precontext.schemas.errors import InvalidInput

_FIRST_ROWS = 1_000
_SURPRISES = 200
_PASSES_TO_FIND_A_TYPE = 3
_QUESTIONS = {
    "decimal": 'could have a decimal point or a decimal comma. Pass decimal="." or decimal=","',
    "day_first": "could start with the day or the month. Pass day_first=True or day_first=False",
}


@dataclass
class Cells:
    """A table whose values are all still text."""

    names: list[str]
    query: str
    """Gives c0, c1, …, with NULL for an empty cell."""
    usual_decimal: str | None = "."
    """What to assume when no value tells."""
    real_numbers: Container[int] = ()
    """Columns where the source has a type for numbers, so that 1.234 is no way to write 1234."""
    allowed: Mapping[int, Sequence[Spelling]] = field(default_factory=dict)
    nested: frozenset[int] = frozenset()
    dropped_if_empty: frozenset[int] = frozenset()


class Conversion:
    """Adds the cells to the schema as a new part, with the columns and types that they need."""

    def __init__(self, engine: Engine, folder: Path, schema: Schema, cells: Cells) -> None:
        self._engine, self._schema, self._cells = engine, schema, cells
        self._part = Part(file=uuid4(), rows=0, stored={})
        self._path = path_of(self._part, folder)
        # Appended rows can't be sent back with a question, so doubtful values stay text.
        self._may_ask = False
        self._missing = spellings.MISSING | set(schema.source.missing)
        known = {column.name: column for column in schema.columns}
        self._evidence: list[Evidence] = []
        free = max((column.position + 1 for column in schema.columns), default=0)
        for index, name in enumerate(cells.names):
            column = known.get(name)
            if column is None:
                column, free = Column(name=name, position=free), free + 1
            if not column.stored:
                column.is_nested = index in cells.nested
            self._evidence.append(
                Evidence(column, cells.allowed.get(index), index in cells.real_numbers)
            )

    def run(self, *, may_ask: bool) -> Part:
        self._may_ask = may_ask
        first = self._engine.execute(f"FROM ({self._cells.query}) LIMIT {_FIRST_ROWS}").fetchall()
        for evidence, values in zip(self._evidence, zip(*first, strict=True), strict=False):
            self._learn(evidence, values)
        if len(first) == _FIRST_ROWS:
            self._look_for_telling_values()
        for passes in itertools.count(1):
            self._choose()
            self._write()
            if not self._learn_from_surprises(passes):
                break
        self._record()
        return self._part

    def _learn(self, evidence: Evidence, values: Iterable[str | None]) -> None:
        counts = Counter(filter(None, (value.strip(spellings.BLANKS) for value in values if value)))
        evidence.values.update({key: n for key, n in counts.items() if key not in self._missing})
        evidence.weigh()

    def _look_for_telling_values(self) -> None:
        doubtful = {
            index: convention
            for index, evidence in enumerate(self._evidence)
            for convention in CONVENTIONS
            if evidence.in_doubt(convention) and self._given(convention) is None
        }
        for index, convention in doubtful.items():
            ambiguous = literal(spellings.AMBIGUOUS[convention])
            query = f"""
                SELECT c{index} FROM ({self._cells.query})
                WHERE NOT regexp_full_match(c{index}, {ambiguous})
                    AND regexp_matches(c{index}, '[0-9]') LIMIT {_SURPRISES}
            """
            found = self._engine.execute(query).fetchall()
            self._learn(self._evidence[index], (value for (value,) in found))

    def _given(self, convention: Convention) -> str | bool | None:
        given: str | bool | None = getattr(self._schema.source, convention)
        return given

    def _shown(self, convention: Convention) -> str | bool | None:
        """The way of the columns that leave no doubt, if they agree."""
        written = [
            each for each in self._evidence if convention != "decimal" or not each.has_real_numbers
        ]
        ways = {each.shown(convention) for each in written if not each.in_doubt(convention)}
        ways -= {None}
        return ways.pop() if len(ways) == 1 else None

    def _choose(self) -> None:
        ways = {
            convention: self._shown(convention) if given is None else given
            for convention in CONVENTIONS
            for given in [self._given(convention)]
        }
        for evidence in self._evidence:
            evidence.spelling = evidence.best[0] if evidence.best else None
            for convention, way in ways.items():
                if value := evidence.in_doubt(convention):
                    evidence.spelling = self._settle(evidence, convention, way, value)

    def _settle(
        self, evidence: Evidence, convention: Convention, way: str | bool | None, value: str
    ) -> Spelling | None:
        simplest = evidence.best[0]
        where = f"{clipped(value, 40)!r} in the column {evidence.column.label!r}"
        if convention == "decimal":
            if simplest.is_plain and evidence.has_real_numbers:
                return simplest
            if way is None and (way := self._cells.usual_decimal) and "," in value:
                self._schema.note("Commas in numbers are read as thousands separators.")
        if way is not None:
            return next(each for each in evidence.best if getattr(each, convention) == way)
        if self._may_ask:
            raise InvalidInput(f"{where} {_QUESTIONS[convention]}.")
        self._schema.note(
            f"Dates in {evidence.column.label} that could start with the day or the month are text."
        )
        return None

    def _write(self) -> None:
        typed, kept = ["*"], []
        for index, evidence in enumerate(self._evidence):
            cell, position = f"c{index}", evidence.column.position
            if missing := self._schema.source.missing:
                cell = f"if({spellings.trimmed(cell)} IN {_listed(missing)}, NULL, {cell})"
            if evidence.spelling:
                typed.append(f"{evidence.spelling.sql(cell, self._schema.zone)} AS v{position}")
                kept.append(f"v{position}")
            text = f"nfc_normalize({spellings.trimmed(cell)})"
            if evidence.spelling and not evidence.keeps_text:
                text = f"CASE WHEN v{position} IS NULL THEN {cell} END"  # Only to find surprises.
            elif evidence.spelling or evidence.column.type:
                text = f"CASE WHEN {text} NOT IN {_listed(self._missing)} THEN {text} END"
            kept.append(f"{text} AS t{position}")
        query = (
            f"SELECT {', '.join(kept)} FROM (SELECT {', '.join(typed)} FROM ({self._cells.query}))"
        )
        self._part.rows = write_parquet(self._engine, query, self._path, len(self._evidence))

    def _learn_from_surprises(self, passes: int) -> bool:
        """Returns whether the file has to be written again."""
        counted = ", ".join(f"count(t{each.column.position})" for each in self._evidence)
        rows = read_parquet(self._path)
        counts = self._engine.execute(f"SELECT {counted} FROM {rows}").fetchall()[0]
        is_outdated = False
        for evidence, count in zip(self._evidence, counts, strict=True):
            was_checked = evidence.spelling and not evidence.keeps_text
            evidence.has_text = bool(count) and not was_checked
            if count and (was_checked or (passes == 1 and not evidence.values)):
                text = f"t{evidence.column.position}"
                bare = spellings.trimmed(text)
                found = self._engine.execute(
                    f"""
                    SELECT DISTINCT {text} FROM (
                        FROM {rows} WHERE {bare} NOT IN {_listed(self._missing)} LIMIT 100000
                    ) ORDER BY hash({text}) LIMIT {_SURPRISES}
                    """
                ).fetchall()
                if not found:
                    continue
                self._learn(evidence, (value for (value,) in found))
                # A value can match its pattern and still be none, like 30 February.
                is_stuck = evidence.spelling in evidence.best
                evidence.keeps_text |= is_stuck or passes >= _PASSES_TO_FIND_A_TYPE
                is_outdated = True
        return is_outdated

    def _record(self) -> None:
        for index, evidence in enumerate(self._evidence):
            column, spelling = evidence.column, evidence.spelling
            if spelling in spellings.SERIAL_TIMES:
                self._schema.note(f"{column.label} is read as a spreadsheet's numbered days.")
            if spelling and column.is_undecided:
                column.has_text = False
                for part in self._schema.parts:
                    part.stored.pop(f"t{column.position}", None)
            column.is_undecided = not evidence.values and (column.is_undecided or not column.stored)
            if spelling:
                self._part.stored[f"v{column.position}"] = spelling.type
                column.type = wider_type(column, spelling.type)
                column.unit = column.unit or spelling.unit
                column.is_zoned |= column.type == "TIMESTAMP" and bool(
                    spelling.has_offset or self._schema.source.timezone
                )
            if evidence.has_text:
                self._part.stored[f"t{column.position}"] = "VARCHAR"
                column.has_text = True
            is_new = all(column is not other for other in self._schema.columns)
            if is_new and (column.stored or index not in self._cells.dropped_if_empty):
                self._schema.columns.append(column)
        found: dict[str, object] = {
            each: self._shown(each) for each in CONVENTIONS if self._given(each) is None
        }
        self._schema.source = self._schema.source.model_copy(update=found)
        self._schema.parts.append(self._part)


def write_parquet(engine: Engine, query: str, path: Path, width: int) -> int:
    """Returns the number of rows."""
    group_rows = max(2_048, min(122_880, 2_500_000 // max(width, 1)))  # A group is held in memory.
    options = f"FORMAT parquet, PARQUET_VERSION v2, ROW_GROUP_SIZE {group_rows}"
    copy = f"COPY ({query}) TO {literal(str(path))} ({options})"
    return int(engine.execute(copy).fetchall()[0][0])


def _listed(values: Iterable[str]) -> str:
    return f"({', '.join(map(literal, sorted(values)))})"
