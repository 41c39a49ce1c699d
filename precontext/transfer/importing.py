"""Adds an export's sources to a namespace, a batch to a transaction."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from tempfile import TemporaryFile
from typing import IO, Any

from precontext.schemas import exports
from precontext.schemas.errors import PrecontextError, WaitTimeout
from precontext.schemas.exports import ImportReport, Record
from precontext.storage import import_datasets, import_messages, import_sources
from precontext.storage.database import Connection
from precontext.storage.import_sources import Outcome
from precontext.storage.jobs import Author
from precontext.transfer import archive, whole_file
from precontext.transfer.whole_file import FileName

logger = logging.getLogger(__name__)

Write = Callable[[Callable[[Connection, Author], list[int]]], object]
"""The client's way to run a write."""

_BATCH_RECORDS = 500
_BATCH_BYTES = 1_000_000
_REASONS_KEPT = 100

_STORES: dict[str, Callable[[Connection, Author, Any], Outcome]] = {
    "index": import_sources.index,
    "seen_events": import_sources.seen_events,
    "document": import_sources.put_documents,
    "usage": import_sources.put_usage,
    "tombstones": import_messages.put_tombstones,
    "conversation": import_messages.put_conversations,
    "message": import_messages.put_messages,
    "memory": import_messages.put_memories,
    "external_table": import_datasets.check_external,
}


def import_namespace(write: Write, path: FileName, timeout: float | None) -> ImportReport:
    with whole_file.reading(path) as file, TemporaryFile() as content, TemporaryFile() as appends:
        for _ in archive.read(file, str(path)):
            pass  # Nothing is written until the whole file has proved sound.
        importer = _Importer(write, timeout, content, appends)
        for batch in _batches(archive.read(file, str(path))):
            importer.add(batch)
    if left_out := importer.report.left_out.total():
        logger.warning("The import left out %d items. Its report has the reasons.", left_out)
    return importer.report


def _batches(sized: Iterable[tuple[Record, int]]) -> Iterator[list[Any]]:
    def kind(record: Record) -> tuple[str, bool]:
        return record.type, getattr(record, "stage", None) == "incoming"

    batch: list[Record] = []
    total = 0
    for record, size in sized:
        is_full = len(batch) >= _BATCH_RECORDS or total + size > _BATCH_BYTES
        if batch and (is_full or kind(record) != kind(batch[0])):
            yield batch
            batch, total = [], 0
        batch.append(record)
        total += size
    if batch:
        yield batch


@dataclass(frozen=True)
class _Importer:
    write: Write
    timeout: float | None
    content: IO[bytes]
    appends: IO[bytes]
    """The records that belong to a dataset wait on disk, so that it is stored all at once."""
    report: ImportReport = field(default_factory=ImportReport)

    def add(self, batch: list[Any]) -> None:
        match batch[0]:
            case exports.Piece():
                self.content.writelines(piece.data for piece in batch)
            case exports.Batches() | exports.Rows():
                self.appends.writelines(map(archive.to_line, batch))
            case exports.Dataset():
                for dataset in batch:
                    self._store(dataset.type, self._put_dataset, dataset)
                    for file in (self.content, self.appends):
                        file.seek(0)
                        file.truncate()
            case first:
                self._store(first.type, _STORES[first.type], batch)

    def _put_dataset(self, db: Connection, author: Author, dataset: exports.Dataset) -> Outcome:
        self.appends.seek(0)
        appends = map(archive.from_line, self.appends)
        return import_datasets.put(db, author, dataset, self.content, appends)

    def _store(self, kind: str, store: Callable[..., Outcome], records: object) -> None:
        outcome = Outcome()

        def attempt(connection: Connection, author: Author) -> list[int]:
            nonlocal outcome
            outcome = store(connection, replace(author, is_bulk=True), records)
            return outcome.job_ids

        _patiently(lambda: self.write(attempt), self.timeout)
        report = self.report
        counts = (outcome.added, outcome.unchanged, len(outcome.reasons))
        for tally, count in zip(
            (report.added, report.unchanged, report.left_out), counts, strict=True
        ):
            tally.update({kind: count} if count else {})
        new = dict.fromkeys(each for each in outcome.reasons if each not in report.reasons)
        report.reasons.extend(list(new)[: _REASONS_KEPT - len(report.reasons)])


def _patiently(write: Callable[[], object], timeout: float | None) -> None:
    """Waits out a refusal that says when to come back."""
    started = time.monotonic()
    while True:
        try:
            write()
            return
        except PrecontextError as error:
            if not (error.retryable and error.retry_after_seconds):
                raise
            seconds_left = None if timeout is None else started + timeout - time.monotonic()
            if seconds_left is not None and seconds_left <= 0:
                raise WaitTimeout(
                    f"The import waited {timeout:g} seconds for the workers. {error} Check them "
                    "with `precontext status`, and import the file again to go on."
                ) from None
            time.sleep(min(error.retry_after_seconds, seconds_left or error.retry_after_seconds))
