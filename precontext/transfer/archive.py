"""The file of an export: JSON Lines in gzip, from a header to a record that counts the rest."""

import gzip
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, BinaryIO

from pydantic import Field, TypeAdapter

from precontext.schemas import exports
from precontext.schemas.errors import InvalidInput
from precontext.schemas.exports import FORMAT, VERSION, Record
from precontext.schemas.validation import checking

_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])
_LONGEST_HEADER_BYTES = 10_000
_LONGEST_LINE_BYTES = 200_000_000  # The largest document or message takes two thirds of it.


def to_line(record: Record) -> bytes:
    return _RECORD.dump_json(record) + b"\n"


def from_line(line: bytes) -> Record:
    return _RECORD.validate_json(line)


def write(file: BinaryIO, namespace: str, records: Iterable[Record]) -> Counter[str]:
    """Replaces what the file holds. Returns the counts by type."""
    file.seek(0)
    file.truncate()
    now = datetime.now(UTC).isoformat()
    header = {"format": FORMAT, "version": VERSION, "namespace": namespace, "created_at": now}
    counts = Counter[str]()
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as lines:
        lines.write(json.dumps(header).encode() + b"\n")
        for record in records:
            lines.write(to_line(record))
            counts[record.type] += 1
        lines.write(to_line(exports.End(records=counts.total())))
    return counts


def read(file: BinaryIO, name: str) -> Iterator[tuple[Record, int]]:
    """Each record with its size in bytes. Only reading to the end proves that the file is sound."""
    file.seek(0)
    with gzip.GzipFile("", "rb", fileobj=file) as lines:
        _check_header(lines, name)
        try:
            yield from _records(lines)
        except (EOFError, gzip.BadGzipFile, zlib.error, InvalidInput) as error:
            cause = "It is cut short" if isinstance(error, EOFError) else str(error).rstrip(".")
            raise InvalidInput(f"{name} is damaged. {cause}. Copy or export it again.") from None


def _check_header(lines: gzip.GzipFile, name: str) -> None:
    header = None
    with suppress(EOFError, gzip.BadGzipFile, zlib.error, ValueError, RecursionError):
        header = json.loads(lines.readline(_LONGEST_HEADER_BYTES))
    is_ours = isinstance(header, dict) and header.get("format") == FORMAT
    version = header.get("version") if header and is_ours else None
    if not isinstance(version, int) or version < 1:
        raise InvalidInput(
            f"{name} is not a file from `precontext export`, or its start is damaged. "
            "For a file from `precontext backup`, use `precontext restore`."
        )
    if version > VERSION:
        raise InvalidInput(
            f"{name} has format {version}, and this release reads up to {VERSION}. "
            "Upgrade precontext."
        )


def _records(lines: gzip.GzipFile) -> Iterator[tuple[Record, int]]:
    content_bytes = 0
    for count, line in enumerate(iter(lambda: lines.readline(_LONGEST_LINE_BYTES), b"")):
        with checking(f"line {count + 2}"):
            record = from_line(line)
            if isinstance(record, exports.Document | exports.Message | exports.Rows):
                _ = record.as_write
        if isinstance(record, exports.End):
            # Reading past it also makes gzip compare its checksum.
            if lines.read(1) or record.records != count or content_bytes:
                raise InvalidInput("Lines were added or removed")
            return
        if isinstance(record, exports.Piece):
            content_bytes += len(record.data)
        elif isinstance(record, exports.Dataset):
            if content_bytes != record.size:
                raise InvalidInput(f"The dataset on line {count + 2} lacks some of its content")
            content_bytes = 0
        yield record, len(line)
    raise EOFError
