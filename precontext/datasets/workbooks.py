"""Excel and OpenDocument workbooks."""

import zipfile
from collections import defaultdict
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from precontext.datasets.columns import Schema
from precontext.datasets.conversion import Cells
from precontext.datasets.engine import first_line
from precontext.datasets.formatting import clipped, number
from precontext.datasets.grids import Repeats, cells_of_grid
from precontext.datasets.spellings import BLANKS
from precontext.schemas.errors import InvalidInput

_MAX_CELLS = 30_000_000
_MAX_UNPACKED_BYTES = 2_000_000_000


def cells_of_workbook(path: Path, schema: Schema, folder: Path) -> Cells:
    _check_unpacked_size(path)
    try:
        with path.open("rb") as file:
            sheet = _sheet(CalamineWorkbook.from_filelike(file), schema)
            rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        if "Cell limit exceeded" in str(error):
            raise _too_many_cells() from None
        raise InvalidInput(
            f"The workbook can't be read ({first_line(error)}). Save it again as .xlsx, without a "
            "password, or pass its real `format`."
        ) from None
    texts = ([_text(value) for value in row] for row in rows)
    cells = cells_of_grid(texts, schema, folder, _merged_downwards(sheet, rows, schema))
    cells.real_numbers = {
        at for row in rows for at, value in enumerate(row) if type(value) is float and value % 1
    }
    return cells


def _check_unpacked_size(path: Path) -> None:
    # An .xls file is no archive, and calamine names the damage of one that is.
    size = 0
    with (
        suppress(zipfile.BadZipFile, NotImplementedError, ValueError),
        zipfile.ZipFile(path) as file,
    ):
        size = sum(entry.file_size for entry in file.infolist())
    if size > _MAX_UNPACKED_BYTES:
        raise InvalidInput(
            f"The workbook unpacks to more than {_MAX_UNPACKED_BYTES:,} bytes. Save it as CSV."
        )


def _sheet(workbook: CalamineWorkbook, schema: Schema) -> CalamineSheet:
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if wanted := schema.source.sheet:
        if wanted not in names:
            raise InvalidInput(f"There is no sheet {wanted!r}. The sheets are: {', '.join(names)}.")
        names = [wanted]
    else:
        names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    read = (workbook.get_sheet_by_name(name) for name in names)
    filled = [sheet for sheet in read if sheet.height]
    if not filled:
        raise InvalidInput("The workbook has no cells with values.")
    # A cover sheet has a column of text, and no table.
    sheet = next((each for each in filled if each.width > 1 and each.height > 1), filled[0])
    if others := [each.name for each in filled if each is not sheet]:
        schema.note(f"This is the sheet {sheet.name}. Not read: {clipped(', '.join(others), 120)}")
    if (sheet.total_height + 1) * (sheet.total_width + 1) > _MAX_CELLS:
        raise _too_many_cells()
    return sheet


def _too_many_cells() -> InvalidInput:
    return InvalidInput(
        f"The sheet spans more than {_MAX_CELLS:,} cells. Clear any cells far below or beside "
        "the table, or save it as CSV."
    )


def _merged_downwards(sheet: CalamineSheet, rows: list[list[Any]], schema: Schema) -> Repeats:
    """A merged label holds for each of its rows. A merged amount must not be added twice."""
    try:
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return {}
    first_column = sheet.start[1] if sheet.start else 0
    repeats = defaultdict(list)
    for (top, at), (bottom, _) in ranges:
        if top == bottom or top >= len(rows) or at >= len(rows[top]):
            continue
        if at == first_column or not isinstance(rows[top][at], int | float):
            for row_number in range(top + 2, min(bottom + 1, len(rows)) + 1):
                repeats[row_number].append(at)
        else:
            schema.note("A number that is merged over several rows counts in the first of them.")
    return repeats


def _text(value: Any) -> str:
    if isinstance(value, float):
        return number(value)  # A spreadsheet shows 15 digits, too.
    return value.isoformat() if isinstance(value, date) else str(value).strip(BLANKS)
