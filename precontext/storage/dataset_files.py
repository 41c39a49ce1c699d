"""Datasets' files, in pieces, so that neither side holds a large one twice."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import UUID

from precontext.storage.database import Connection, column, scalar

_PIECE_BYTES = 4_000_000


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
        return list(iter(lambda: file.read(_PIECE_BYTES), b""))


def compressed(data: bytes) -> Iterator[bytes]:
    """Text shrinks faster than PostgreSQL can log it."""
    import zstandard

    def compress(start: int) -> bytes:
        return zstandard.compress(memoryview(data)[start : start + _PIECE_BYTES], level=1)

    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(compress, range(0, len(data), _PIECE_BYTES))


def download(connection: Connection, file: UUID, path: Path, *, is_compressed: bool) -> bool:
    """Returns whether there is such a file."""
    import zstandard

    query = "SELECT data FROM precontext.dataset_files WHERE file = %s ORDER BY piece"
    with path.open("ab") as target:
        start = target.tell()
        for (piece,) in connection.cursor().stream(query, (file,), binary=True):
            target.write(zstandard.decompress(piece) if is_compressed else piece)
        return target.tell() > start


def delete(connection: Connection, files: Iterable[UUID]) -> None:
    query = "DELETE FROM precontext.dataset_files WHERE file = ANY(%s::uuid[])"
    connection.execute(query, (list(files),))


def existing(connection: Connection, files: Iterable[UUID]) -> set[UUID]:
    query = "SELECT file FROM precontext.dataset_files WHERE file = ANY(%s::uuid[]) AND piece = 0"
    return set(column(connection, query, (list(files),)))


def cache_name(connection: Connection) -> str:
    return str(scalar(connection, "SELECT name FROM precontext.dataset_cache_name"))
