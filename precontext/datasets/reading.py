"""From a file of any format to a Parquet part."""

import codecs
import shutil
from contextlib import suppress
from pathlib import Path

import duckdb

from precontext.datasets.columns import Part, Schema
from precontext.datasets.conversion import Conversion
from precontext.datasets.delimited import DelimitedFile
from precontext.datasets.engine import Engine, first_line
from precontext.datasets.parquet import add_parquet
from precontext.datasets.records import cells_of_json, cells_of_json_lines
from precontext.datasets.workbooks import cells_of_workbook
from precontext.schemas.errors import InvalidInput
from precontext.text.decoding import detect_encoding

_BLOCK_BYTES = 262_144


def read_file(engine: Engine, path: Path, schema: Schema, folder: Path) -> Part:
    """Fills an empty schema from the file that its source describes."""
    try:
        part = _read(engine, path, schema, folder)
    except UnicodeError as error:
        raise InvalidInput(
            f"The file is not valid {getattr(error, 'encoding', 'text')}. Pass its `encoding`."
        ) from None
    except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
        cause = first_line(error).replace(str(path), "…")
        raise InvalidInput(
            f"The file can't be read as {schema.source.format} ({cause}). Check that it is "
            "complete, or pass its real `format`."
        ) from None
    if not schema.columns:
        raise InvalidInput("The table is empty.")
    return part


def read_appended(engine: Engine, path: Path, schema: Schema, folder: Path) -> Part:
    cells = cells_of_json_lines(path, schema, folder)
    return Conversion(engine, folder, schema, cells).run(may_ask=False)


def _read(engine: Engine, path: Path, schema: Schema, folder: Path) -> Part:
    format = schema.source.format
    if format == "parquet":
        return add_parquet(engine, path, schema, folder)
    if format == "excel":
        cells = cells_of_workbook(path, schema, folder)
    elif format in ("json", "jsonl"):
        read = cells_of_json if format == "json" else cells_of_json_lines
        cells = read(_as_utf8(path, schema.source.encoding), schema, folder)
    else:
        file = DelimitedFile(_as_utf8(path, schema.source.encoding), schema)
        if direct := file.direct_cells():
            with suppress(duckdb.InvalidInputException, duckdb.ConversionException):
                return Conversion(engine, folder, schema, direct).run(may_ask=True)
        cells = file.cells(folder)
    return Conversion(engine, folder, schema, cells).run(may_ask=True)


def _as_utf8(path: Path, encoding: str | None) -> Path:
    encoding = encoding or detect_encoding(_telling_bytes(path))
    if codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig"):
        return path
    transcoded = path.with_suffix(".utf8")
    with (
        path.open(encoding=encoding, newline="") as source,
        transcoded.open("w", encoding="utf-8", newline="") as target,
    ):
        shutil.copyfileobj(source, target)
    return transcoded


def _telling_bytes(path: Path) -> bytes:
    """The first block that is more than ASCII, however late in the file it comes."""
    with path.open("rb") as file:
        first = block = file.read(_BLOCK_BYTES)
        while block and block.isascii():
            block = file.read(_BLOCK_BYTES)
        return block + file.read(_BLOCK_BYTES) if block else first
