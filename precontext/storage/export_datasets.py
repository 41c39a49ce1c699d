"""A namespace's datasets, as the records of an export."""

import json
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import UUID

from sqlalchemy.engine import URL, make_url

from precontext.schemas import exports
from precontext.schemas.datasets import Source
from precontext.schemas.exports import Record
from precontext.settings import Settings
from precontext.storage import dataset_files, datasets, job_records
from precontext.storage.database import Connection, rows, scalar
from precontext.storage.export_sources import each_row, pages
from precontext.storage.job_records import LAST_ID

NO_FILE = bytes(32)
"""The fingerprint of a dataset that no known file started."""

_Content = Generator[Record, None, dict[str, Any]]
"""Yields the pieces, and returns the fields that describe them."""

_PIECE_BYTES = 750_000
_BATCHES_IN_A_RECORD = 5_000

_BATCHES = """
    SELECT DISTINCT ON (id) id, fingerprint, input_id FROM precontext.dataset_batches
    WHERE dataset_key = %(key)s::bigint AND input_id > %(after)s::bigint
        AND input_id < %(before)s::bigint
    ORDER BY id, input_id DESC
"""


def records(
    connection: Connection, namespace: str, settings: Settings, folder: Path, *, incoming: bool
) -> Iterator[Record]:
    """The rows that readers see or else the first file; or the files that are to replace them."""
    query = "SELECT key, id, fingerprint, load_job FROM precontext.datasets WHERE namespace = %s"
    for key, id, fingerprint, load_job in each_row(connection, query + " ORDER BY id", [namespace]):
        dataset = _Dataset(connection, settings, folder / "content", key, id)
        yield from dataset.records(fingerprint, load_job, incoming)


@dataclass(frozen=True)
class _Dataset:
    connection: Connection
    settings: Settings
    path: Path
    key: int
    id: str

    def records(
        self, fingerprint: bytes | None, load_job: int | None, incoming: bool
    ) -> Iterator[Record]:
        query = "SELECT layout::json->'table' FROM precontext.datasets WHERE key = %s::bigint"
        schema = scalar(self.connection, query, (self.key,))
        query = """
            SELECT id, source, file FROM precontext.dataset_inputs
            WHERE dataset_key = %s::bigint AND source IS NOT NULL
        """
        loads = rows(self.connection, query, (self.key,))
        if loads and job_records.is_overtaken_load(self.connection, load_job):
            loads, fingerprint = [], None
        load_id, source_json, file = loads[0] if loads else (LAST_ID, None, None)
        source = Source.model_validate_json(source_json) if loads else None
        external = source if source and source.url else None
        if schema and schema["source"]["url"]:
            external, schema = external or (None if source else Source(**schema["source"])), None
        if external and not incoming:
            yield self._external(external)
        has_file = source is not None and not external
        earlier = scalar(
            self.connection, f"SELECT count(*) FROM ({_BATCHES}) batch", self._range(0, load_id)
        )
        has_rows = bool(schema or earlier)
        shared: dict[str, Any] = {"id": self.id, "fingerprint": (fingerprint or NO_FILE).hex()}
        if has_rows and not incoming:
            content = (yield from self._parts(schema)) if schema else {}
            yield from self._appends(0, load_id)
            yield exports.Dataset(**shared, **content, stage="outgoing" if has_file else "only")
        if source and has_file and has_rows == incoming:
            content = yield from self._file(source, file)
            yield from self._appends(load_id, LAST_ID)
            stage: exports.Stage = "incoming" if incoming else "only"
            yield exports.Dataset(**shared, **content, stage=stage, outgoing_batches=earlier)

    def _external(self, source: Source) -> exports.ExternalTable:
        # A user's name and the query may hold secrets too.
        url = make_url(source.url or "")
        place = URL.create(url.drivername, host=url.host, port=url.port, database=url.database)
        return exports.ExternalTable(id=self.id, address=str(place), table=source.table or "")

    def _parts(self, schema: dict[str, Any]) -> _Content:
        parts = []
        for part in schema["parts"]:
            dataset_files.download_part(
                self.connection, self.settings, UUID(part["file"]), self.path
            )
            size = self.path.stat().st_size
            parts.append(exports.TablePart(size=size, rows=part["rows"], stored=part["stored"]))
            yield from self._pieces()
        columns = [
            exports.TableColumn(**{name: column[name] for name in exports.TableColumn.model_fields})
            for column in schema["columns"]
        ]
        samples = json.loads(datasets.state_of(self.connection, self.key) or "")["profile"][
            "samples"
        ]
        table = exports.Table(columns=columns, parts=parts, notes=schema["notes"], samples=samples)
        return _described(Source(**schema["source"]), sum(part.size for part in parts), table)

    def _file(self, source: Source, file: UUID) -> _Content:
        self._download_input(file)
        yield from self._pieces()
        described = source.exported_table
        table = exports.Table.model_validate_json(described) if described else None
        return _described(source, self.path.stat().st_size, table)

    def _pieces(self) -> Iterator[Record]:
        with self.path.open("rb") as content:
            while piece := content.read(_PIECE_BYTES):
                yield exports.Piece(data=piece)

    def _appends(self, after: int, before: int) -> Iterator[Record]:
        between = self._range(after, before)
        query = f"""
            SELECT id, fingerprint FROM ({_BATCHES}) batch
            WHERE NOT EXISTS (SELECT FROM precontext.dataset_inputs WHERE id = input_id)
        """
        for page in pages(self.connection, query, between, _BATCHES_IN_A_RECORD):
            yield exports.Batches(fingerprints={id: digest.hex() for id, digest in page})
        query = f"""
            SELECT batch.id, fingerprint, file FROM ({_BATCHES}) batch
            JOIN precontext.dataset_inputs input ON input.id = input_id ORDER BY input_id
        """
        for id, fingerprint, file in each_row(self.connection, query, between):
            self._download_input(file)
            waiting = list(map(json.loads, self.path.read_bytes().splitlines()))
            yield exports.Rows(batch_id=id, fingerprint=fingerprint.hex(), rows=waiting)

    def _download_input(self, file: UUID) -> None:
        self.path.unlink(missing_ok=True)
        dataset_files.download(self.connection, file, self.path, is_compressed=True)

    def _range(self, after: int, before: int) -> dict[str, int]:
        return {"key": self.key, "after": after, "before": before}


def _described(source: Source, size: int, table: exports.Table | None) -> dict[str, Any]:
    options = source.model_dump(include=set(exports.TableOptions.model_fields))
    return {"size": size, "options": options, "table": table}
