"""Writes a namespace's sources to a file."""

from collections.abc import Iterator
from pathlib import Path

from precontext.schemas.errors import NotFound
from precontext.schemas.exports import Record
from precontext.settings import Settings
from precontext.storage import dataset_cache, export_datasets, export_sources
from precontext.storage.database import Connection, Database
from precontext.transfer import archive, whole_file
from precontext.transfer.whole_file import FileName

_COUNTED = ("document", "message", "memory", "dataset", "external_table", "usage")


def export_namespace(
    database: Database, namespace: str, settings: Settings, path: FileName
) -> dict[str, int]:
    with whole_file.writing(path) as file, dataset_cache.workspace(settings) as space:
        # A snapshot that is retried starts the file afresh.
        counts = database.read(
            lambda db: archive.write(
                file, namespace, _records(db, namespace, settings, space.folder)
            )
        )
        if not counts:  # A misspelt name must not replace a good export with an empty one.
            raise NotFound(f"The namespace {namespace!r} holds nothing. Check its name.")
    return {kind: counts[kind] for kind in _COUNTED if counts[kind]}


def _records(
    connection: Connection, namespace: str, settings: Settings, folder: Path
) -> Iterator[Record]:
    def with_files(incoming: bool) -> Iterator[Record]:
        yield from export_datasets.records(
            connection, namespace, settings, folder, incoming=incoming
        )
        yield from export_sources.documents(connection, namespace, settings, incoming=incoming)

    yield from export_sources.index(connection, namespace)
    yield from export_sources.digests(connection, namespace)
    yield from with_files(incoming=False)
    yield from export_sources.conversations(connection, namespace)
    yield from export_sources.memories(connection, namespace)
    yield from export_sources.usage(connection, namespace)
    # These come last, since their import waits until workers have the outgoing versions.
    yield from with_files(incoming=True)
