"""The facade's methods for tables and series."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import PositiveInt, TypeAdapter

from precontext.datasets.urls import parse_url
from precontext.facade.base import ClientBase
from precontext.files import read_file
from precontext.job import Job
from precontext.schemas.datasets import (
    MAX_TABLE_BYTES,
    TABLE_FORMAT_OF_SUFFIX,
    Chart,
    ChartRequest,
    DatasetFile,
    DatasetInfo,
    NewDataset,
    RowBatch,
    SqlDataset,
    TableFormat,
)
from precontext.schemas.errors import InvalidInput
from precontext.schemas.validation import checking
from precontext.schemas.values import check_id
from precontext.storage import dataset_cache, dataset_writes, datasets

if TYPE_CHECKING:
    from precontext.retrieval.dataset_reads import DatasetReader

_STREAMED_FROM_BYTES = 1_000_000
_TOKENS = TypeAdapter(PositiveInt)


class DatasetMethods(ClientBase):
    def add_dataset(
        self,
        id: str,
        path: str | os.PathLike[str] | None = None,
        *,
        data: bytes | None = None,
        format: TableFormat | None = None,
        rows: Iterable[Mapping[str, Any]] | None = None,
        url: str | None = None,
        table: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        sheet: str | None = None,
        header_row: int | None = None,
        records: str | None = None,
        decimal: Literal[".", ","] | None = None,
        day_first: bool | None = None,
        timezone: str | None = None,
        missing: Sequence[str | int] | None = None,
        time_column: str | None = None,
    ) -> Job:
        """Add or replace a table, from a `path`, `data`, `rows`, or a `table` at a SQL `url`."""
        fields = _given(
            **{"id": id, "data": data, "format": format, "rows": rows, "url": url, "table": table},
            **{"encoding": encoding, "delimiter": delimiter, "sheet": sheet, "records": records},
            **{"header_row": header_row, "decimal": decimal, "day_first": day_first},
            **{"timezone": timezone, "missing": missing, "time_column": time_column},
        )
        if path is not None:
            return self._add_file(path, fields)
        if url is None and table is None:
            with checking("dataset"):
                dataset = NewDataset.model_validate(fields)
            return self._write(dataset_writes.put, dataset)
        if url is not None:
            fields["url"] = parse_url(url).render_as_string(hide_password=False)
        with checking("dataset in a database"):
            external = SqlDataset.model_validate(fields)
        return self._write(dataset_writes.put_sql, external)

    def append_rows(
        self, id: str, rows: Iterable[Mapping[str, Any]], batch_id: str | None = None
    ) -> Job:
        """Creates the dataset if need be. A batch with a `batch_id` counts once however often it
        is sent; one without counts every time, as equal rows may be different events."""
        with checking("rows"):
            batch = RowBatch.model_validate(_given(id=id, rows=rows, batch_id=batch_id))
        return self._write(dataset_writes.append, batch)

    def delete_dataset(self, id: str) -> Job:
        job = self._submit("delete_dataset", id=id)
        self._database.read(lambda db: dataset_cache.remove_deleted(db, self.settings))
        return job

    def list_datasets(self) -> list[DatasetInfo]:
        return self._database.read_replica(lambda db: datasets.list_all(db, self.namespace))

    def profile(self, id: str, max_tokens: int = 1_200) -> str:
        """The table's size, and each column's kind and statistics, as a prompt shows them."""
        with checking("max_tokens"):
            max_tokens = _TOKENS.validate_python(max_tokens)
        return self._reader(id).profile(max_tokens)

    def chart(
        self,
        id: str,
        max_tokens: int = 2_000,
        *,
        columns: Sequence[str] | None = None,
        time_column: str | None = None,
        by: str | None = None,
        start: str | date | None = None,
        end: str | date | None = None,
        timezone: str | None = None,
        method: Literal["largest_error", "lttb"] = "largest_error",
    ) -> Chart:
        """The shape of a dataset's series. With any of the options, it reads the rows."""
        fields = _given(
            **{"max_tokens": max_tokens, "columns": columns, "time_column": time_column, "by": by},
            **{"start": start, "end": end, "timezone": timezone, "method": method},
        )
        with checking("chart"):
            request = ChartRequest.model_validate(fields)
        return self._reader(id).chart(request)

    def _add_file(self, given: object, fields: dict[str, Any]) -> Job:
        if not isinstance(given, str | os.PathLike) or fields.keys() & {"data", "rows", "url"}:
            raise InvalidInput("Give one of path (a file's name), data, rows and url.")
        if "://" in os.fsdecode(given):
            raise InvalidInput("`path` names a local file. For a database, pass `url` and `table`.")
        path = Path(os.fsdecode(given))
        fields.setdefault("format", TABLE_FORMAT_OF_SUFFIX.get(path.suffix.lower()))
        if fields["format"] is None:
            raise InvalidInput(
                f"{path} is no kind of table that can be read. These can: "
                f"{', '.join(TABLE_FORMAT_OF_SUFFIX)}. If it is one of them, pass its `format`."
            )
        with checking("dataset"):
            dataset = DatasetFile.model_validate(fields)
        if not _is_worth_streaming(path):
            return self.add_dataset(**fields, data=read_file(str(path), MAX_TABLE_BYTES))
        with path.open("rb") as file:
            return self._write(dataset_writes.put_file, dataset, file)

    def _reader(self, id: str) -> "DatasetReader":
        from precontext.retrieval.dataset_reads import DatasetReader  # Loads DuckDB.

        id = check_id(id, "dataset id")
        return DatasetReader(self._database, self.namespace, self.settings, id)


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _is_worth_streaming(path: Path) -> bool:
    """False for all that `read_file` refuses, so that it gives the reason."""
    try:
        is_readable = path.is_file() and os.access(path, os.R_OK)
        return is_readable and _STREAMED_FROM_BYTES <= path.stat().st_size <= MAX_TABLE_BYTES
    except (OSError, ValueError):
        return False
