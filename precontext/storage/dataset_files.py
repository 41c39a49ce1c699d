"""Datasets' files, in pieces, so that neither side holds a large one twice."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast
from uuid import UUID

from precontext.settings import Settings
from precontext.storage.blob_store import BlobStore
from precontext.storage.database import Connection, column, scalar

T = TypeVar("T")

_PIECE_BYTES = 1_000_000
_THREADS = min(os.cpu_count() or 1, 4)


def put(
    connection: Connection, namespace: str, dataset_key: int, file: UUID, pieces: Iterable[bytes]
) -> None:
    columns = "file, piece, namespace, dataset_key, data"
    statement = f"COPY precontext.dataset_files ({columns}) FROM STDIN (FORMAT binary)"
    with connection.cursor().copy(statement) as copy:
        copy.set_types(["uuid", "int4", "text", "int8", "bytea"])
        for number, piece in enumerate(pieces):
            copy.write_row((file, number, namespace, dataset_key, piece))


def pieces_of(path: Path) -> list[bytes]:
    with path.open("rb") as file:
        return list(_read_pieces(file))


def put_compressed(
    connection: Connection, namespace: str, dataset_key: int, file: UUID, content: BinaryIO
) -> tuple[bytes, int]:
    """Text shrinks faster than PostgreSQL can log it. Returns the content's digest and size."""
    import zstandard

    digest, start = hashlib.sha256(), content.tell()

    def pack(piece: bytes) -> tuple[bytes, bytes]:
        return zstandard.compress(piece, level=1), hashlib.sha256(piece).digest()

    def pieces() -> Iterator[bytes]:
        for packed, piece_digest in _in_threads(pack, _read_pieces(content)):
            digest.update(piece_digest)
            yield packed

    put(connection, namespace, dataset_key, file, pieces())
    return digest.digest(), content.tell() - start


@contextmanager
def streamed(connection: Connection, query: str, parameters: Any) -> Iterator[Iterator[bytes]]:
    stream = connection.cursor().stream(query, parameters, binary=True)
    with closing(cast(Generator[tuple[bytes], None, None], stream)) as rows:
        yield (piece for (piece,) in rows)


def download(connection: Connection, file: UUID, path: Path, *, is_compressed: bool) -> bool:
    """Adds its bytes to the path's. Returns whether PostgreSQL has them. Inputs never leave it."""
    import zstandard

    query = """
        SELECT data FROM precontext.dataset_files
        WHERE file = %s AND data IS NOT NULL ORDER BY piece
    """
    with path.open("ab") as target, streamed(connection, query, (file,)) as pieces:
        start = target.tell()
        target.writelines(_in_threads(zstandard.decompress, pieces) if is_compressed else pieces)
        return target.tell() > start


def download_part(connection: Connection, settings: Settings, file: UUID, path: Path) -> bool:
    """Writes a Parquet file, wherever it is kept. Returns whether there is such a file."""
    path.unlink(missing_ok=True)
    if download(connection, file, path, is_compressed=False):
        return True
    query = "SELECT object FROM precontext.dataset_files WHERE file = %s AND piece = 0"
    if name := scalar(connection, query, (file,)):
        with path.open("wb") as target:
            BlobStore(settings).download(name, target)
    return name is not None


def delete(connection: Connection, files: Iterable[UUID]) -> None:
    query = "DELETE FROM precontext.dataset_files WHERE file = ANY(%s::uuid[])"
    connection.execute(query, (list(files),))


def existing(connection: Connection, files: Iterable[UUID]) -> set[UUID]:
    query = "SELECT file FROM precontext.dataset_files WHERE file = ANY(%s::uuid[]) AND piece = 0"
    return set(column(connection, query, (list(files),)))


def cache_name(connection: Connection) -> str:
    return str(scalar(connection, "SELECT precontext.dataset_cache_name()"))


def _read_pieces(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(_PIECE_BYTES), b"")


def _in_threads(work: Callable[[bytes], T], pieces: Iterable[bytes]) -> Iterator[T]:
    """In order, and only a few pieces ahead."""
    with ThreadPoolExecutor(_THREADS) as pool:
        running = deque[Future[T]]()
        for piece in pieces:
            running.append(pool.submit(work, piece))
            if len(running) > 2 * _THREADS:
                yield running.popleft().result()
        yield from (each.result() for each in running)
