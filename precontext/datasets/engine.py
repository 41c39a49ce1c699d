"""DuckDB, shut into one folder and kept within limits of time and memory."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from precontext.datasets.columns import Part, Schema
from precontext.schemas.errors import InvalidInput
from precontext.settings import Settings

Engine = duckdb.DuckDBPyConnection

# DuckDB would start a thread for each core, whatever its memory, and spill until the disk is full.
_MEGABYTES_PER_THREAD = 125
_SPILL_PER_MEMORY = 20


@contextmanager
def open_engine(folder: Path, settings: Settings, seconds: float) -> Iterator[Engine]:
    megabytes = settings.dataset_memory_mb
    config = {
        "autoinstall_known_extensions": "false",
        "autoload_known_extensions": "false",
        "python_enable_replacements": "false",
        "memory_limit": f"{megabytes}MB",
        "threads": str(max(1, min(os.cpu_count() or 1, megabytes // _MEGABYTES_PER_THREAD))),
        "temp_directory": str(folder / "spill"),
    }
    with duckdb.connect(config=dict(config)) as engine:
        engine.execute(
            f"""
            SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';
            SET enable_progress_bar = false;
            SET max_temp_directory_size = '{_SPILL_PER_MEMORY * megabytes}MB';
            SET allowed_directories = [{literal(str(folder))}, {file_literal(folder)}];
            SET enable_external_access = false; SET lock_configuration = true
            """
        )
        finished = threading.Event()

        def interrupt_when_late() -> None:
            # Again and again, because an interrupt between two statements is forgotten.
            pause = seconds
            while not finished.wait(pause):
                engine.interrupt()
                pause = 0.005

        watchdog = threading.Thread(target=interrupt_when_late, daemon=True)
        watchdog.start()
        try:
            yield engine
        except duckdb.InterruptException:
            raise too_slow(seconds) from None
        except duckdb.OutOfMemoryException:
            raise InvalidInput(
                f"This needs more than {megabytes} MB of memory "
                "(PRECONTEXT_DATASET_MEMORY_MB). Use filters, or fewer groups or columns."
            ) from None
        finally:
            finished.set()
            watchdog.join()


def too_slow(seconds: float) -> InvalidInput:
    return InvalidInput(
        f"The query passed its limit of {seconds:g} seconds. Use filters or fewer groups."
    )


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "") + "'"


def file_literal(path: Path) -> str:
    """DuckDB takes a path as a pattern."""
    return literal("".join(f"[{char}]" if char in "*?[" else char for char in str(path)))


def to_utc(clock_reading: str, zone: str) -> str:
    if zone == "UTC":
        return clock_reading
    converted = f"timezone('UTC', timezone({literal(zone)}, {clock_reading}))"
    return f"if(year({clock_reading}) IN (1, 9999), {clock_reading}, {converted})"  # As in_zone.


def path_of(part: Part, folder: Path) -> Path:
    return folder / f"{part.file.hex}.parquet"


def read_parquet(path: Path) -> str:
    return f"read_parquet({file_literal(path)}, hive_partitioning = false)"


def rows_of(schema: Schema, parts: Sequence[Part], folder: Path) -> str:
    """A query for the parts' rows, each with all the schema's columns in their present types."""

    def value(part: Part, name: str, wanted: str) -> str:
        if part.stored.get(name) == wanted:
            return name
        cast = f"CAST({name if name in part.stored else 'NULL'} AS {wanted})"
        return f"{to_utc(cast, schema.zone) if part.stored.get(name) == 'DATE' else cast} AS {name}"

    stored = schema.stored.items()
    return " UNION ALL ".join(
        f"SELECT {', '.join(value(part, *each) for each in stored) or 'NULL AS nothing'} "
        f"FROM {read_parquet(path_of(part, folder))}"
        for part in parts
    )


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:300]
