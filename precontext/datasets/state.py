"""All that workers derive from a dataset's rows, and how new rows join it."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import TypeVar
from uuid import UUID, uuid4

from pydantic import BaseModel

from precontext.datasets.columns import Column, Part, Schema
from precontext.datasets.conversion import write_parquet
from precontext.datasets.engine import Engine, path_of, rows_of
from precontext.datasets.formatting import cell, in_zone
from precontext.datasets.profiles import SAMPLE_ROWS, Profile
from precontext.datasets.series import Plan, Series, default_plan, read_series
from precontext.datasets.sketches import Sketch, sketch_of
from precontext.datasets.tables import ParquetTable, shown_sql

A = TypeVar("A")
B = TypeVar("B")
Fetch = Callable[[list[UUID]], None]

_THREADS = min(os.cpu_count() or 1, 4)
_LARGEST_MERGED_ROWS = 500_000
_DIGITS_OF_A_DOUBLE = 10**13


class Layout(BaseModel):
    """What a query needs to know."""

    table: Schema
    plan: Plan | None = None


class State(Layout):
    profile: Profile = Profile()
    series: dict[str, Series] = {}


class Update:
    """Brings a state up to date with the newest part of its schema.

    `fetch` puts older parts into the folder. They are read only when a column's type or the
    chart's columns change, and to merge small ones.
    """

    def __init__(self, engine: Engine, folder: Path, state: State, fetch: Fetch) -> None:
        self._engine, self._folder, self._state, self._fetch = engine, folder, state, fetch
        self._schema = state.table

    def run(self) -> None:
        part = self._schema.parts[-1]
        self._update_profile(part)
        self._update_series(part)
        self._merge_small_parts()

    def _rows(self, parts: list[Part]) -> str:
        self._fetch([part.file for part in parts])
        return rows_of(self._schema, parts, self._folder)

    def _update_profile(self, part: Part) -> None:
        profile, columns = self._state.profile, self._schema.columns
        # A column's first text, or its first number after N/A, changes what older values are.
        changed = {
            column.position
            for column in columns
            for sketch in [profile.sketch(column)]
            if sketch.filled
            and (column.has_text, bool(column.type)) != (bool(sketch.texts), bool(sketch.numbers))
        }
        new_rows = self._rows([part])
        all_rows = self._rows(self._schema.parts) if changed else ""

        def updated(cursor: Engine, column: Column) -> Sketch:
            if column.position in changed:
                return sketch_of(cursor, all_rows, column)
            if not column.stored.keys() & part.stored.keys():
                return profile.sketch(column)
            # Binding a query takes longer the more columns it names.
            alone = self._schema.model_copy(update={"columns": [column]})
            rows = rows_of(alone, [part], self._folder)
            return profile.sketch(column).merged(sketch_of(cursor, rows, column))

        for column, sketch in zip(columns, self._in_threads(updated, columns), strict=True):
            profile.sketches[column.position] = sketch
            if column.is_number and (numbers := sketch.numbers):
                column.is_long = max(-numbers.low, numbers.high) > _DIGITS_OF_A_DOUBLE
        profile.rows += part.rows
        profile.rows_sketched += part.rows
        if wanted := SAMPLE_ROWS - len(profile.samples):
            query = f"SELECT {', '.join(map(shown_sql, columns))} FROM ({new_rows}) LIMIT {wanted}"
            for row in self._engine.execute(query).fetchall():
                profile.samples.append(
                    {each.position: self._shown(each, row[at]) for at, each in enumerate(columns)}
                )

    def _shown(self, column: Column, value: object) -> str:
        if column.is_zoned and isinstance(value, datetime):
            value = in_zone(value, self._schema.zone)
        return cell(value, 40)

    def _update_series(self, part: Part) -> None:
        state = self._state
        plan = default_plan(self._schema, state.profile)
        parts = [part]
        if plan != state.plan:
            state.plan, state.series, parts = plan, {}, self._schema.parts
        if plan is None:
            return
        rows = self._rows(parts)

        def read(cursor: Engine, name: str) -> dict[str, Series]:
            table = ParquetTable(cursor, self._schema, rows)
            return read_series(table, plan.model_copy(update={"values": [name]}))

        for found in self._in_threads(read, plan.values):
            for name, new in found.items():
                state.series[name] = state.series[name].merged(new) if name in state.series else new

    def _in_threads(self, work: Callable[[Engine, A], B], items: list[A]) -> list[B]:
        def run(item: A) -> B:
            with self._engine.cursor() as cursor:
                return work(cursor, item)

        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(run, items))

    def _merge_small_parts(self) -> None:
        """Each part stays more than twice the size of the next, so there are few of them."""
        parts = self._schema.parts
        start, rows = len(parts) - 1, parts[-1].rows
        while start and parts[start - 1].rows <= min(2 * rows, _LARGEST_MERGED_ROWS):
            start -= 1
            rows += parts[start].rows
        if start < len(parts) - 1:
            merged = Part(file=uuid4(), rows=rows, stored=self._schema.stored)
            path = path_of(merged, self._folder)
            write_parquet(self._engine, self._rows(parts[start:]), path, len(merged.stored))
            parts[start:] = [merged]
