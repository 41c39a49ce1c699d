"""A worker's two tasks: loading a dataset, and appending to one."""

from pathlib import Path

from precontext.confinement import SHARE_OF_A_DEADLINE, Allowance, confined
from precontext.datasets.columns import Schema
from precontext.datasets.engine import open_engine
from precontext.datasets.exported import read_exported
from precontext.datasets.reading import read_appended, read_file
from precontext.datasets.snapshots import copy_table
from precontext.datasets.state import Fetch, State, Update
from precontext.schemas.datasets import Source
from precontext.schemas.errors import InvalidInput
from precontext.settings import Settings

# Beside DuckDB's own memory: workbooks and JSON documents are parsed whole.
_MEGABYTES, _MEGABYTES_PER_MB, _MOST_MEGABYTES = 500, 20, 4_000


def load(source: Source, path: Path, folder: Path, settings: Settings) -> State:
    """Leaves the state's parts in the folder."""
    if source.url:
        return _load(source, path, folder, settings)
    parsing = min(_MEGABYTES + _MEGABYTES_PER_MB * path.stat().st_size // 10**6, _MOST_MEGABYTES)
    remedy = "Split it, and add the later parts with append_rows."
    if source.format == "excel":
        remedy = "Clear any cells far below or beside the table, or save the sheet as CSV."
    allowance = Allowance(
        "Reading the table",
        remedy,
        settings.dataset_memory_mb + parsing,
        settings.job_deadline_seconds * SHARE_OF_A_DEADLINE,
    )
    return confined(allowance, _load, source, path, folder, settings)


def _load(source: Source, path: Path, folder: Path, settings: Settings) -> State:
    state = State(table=Schema(source=source))
    seconds = settings.job_deadline_seconds
    with open_engine(folder, settings, seconds) as engine:
        if source.exported_table:
            read_exported(engine, path, state, folder)
            return state
        if source.url:
            rows = copy_table(engine, state.table, folder, seconds)
        else:
            rows = read_file(engine, path, state.table, folder).rows
        Update(engine, folder, state, lambda files: None).run()
    state.profile.rows = rows
    if source.url:
        state.table.parts = []  # The rows stay where they are.
    return state


def append(
    state: State | None, path: Path, folder: Path, settings: Settings, fetch: Fetch
) -> State:
    """The path has JSON Lines. Whatever they hold fits in, so no batch can hold up later ones."""
    state = state or State(table=Schema(source=Source(format="jsonl")))
    if state.table.source.url:
        raise InvalidInput("The dataset is a table in your database. Insert the rows there.")
    with open_engine(folder, settings, settings.job_deadline_seconds) as engine:
        read_appended(engine, path, state.table, folder)
        Update(engine, folder, state, fetch).run()
    return state
