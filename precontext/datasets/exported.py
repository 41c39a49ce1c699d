"""Rows that were read before an export, and so keep the types that they had."""

from pathlib import Path
from uuid import uuid4

import duckdb

from precontext.datasets.columns import Column, Part
from precontext.datasets.engine import Engine, first_line, path_of
from precontext.datasets.profiles import SAMPLE_ROWS
from precontext.datasets.state import State, Update
from precontext.schemas.errors import InvalidInput
from precontext.schemas.exports import Table

_PIECE_BYTES = 1_000_000


def read_exported(engine: Engine, path: Path, state: State, folder: Path) -> None:
    """Splits the file into its parts, and takes them in one by one, as appends are."""
    schema = state.table
    table = Table.model_validate_json(schema.source.exported_table or "")
    schema.source = schema.source.model_copy(update={"exported_table": None})
    schema.columns = [Column(**column.model_dump()) for column in table.columns]
    schema.notes = list(table.notes)
    with path.open("rb") as content:
        for exported in table.parts:
            part = Part(file=uuid4(), rows=exported.rows, stored=exported.stored)
            with path_of(part, folder).open("wb") as file:
                for start in range(0, exported.size, _PIECE_BYTES):
                    file.write(content.read(min(_PIECE_BYTES, exported.size - start)))
            schema.parts.append(part)
            try:
                Update(engine, folder, state, lambda files: None).run()
            except (duckdb.InvalidInputException, duckdb.BinderException) as error:
                raise InvalidInput(f"The exported rows are damaged: {first_line(error)}") from None
    state.profile.samples = table.samples[:SAMPLE_ROWS] or state.profile.samples
