"""The arguments and the stack that the end-to-end benchmarks share."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.data import RetrievalSet
from precontext import Precontext
from precontext.inference.loading import prepare_embedder
from precontext.local import stack
from precontext.settings import Settings, load_settings
from precontext.storage.database import connect, scalar


def parser(description: str) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder of public data")
    arguments.add_argument("--home", type=Path, help="keep the stack here, and load data only once")
    return arguments


@contextmanager
def running_stack(home: Path | None, workers: int = 1) -> Iterator[Settings]:
    """Each worker has one thread for the model."""
    settings = load_settings(home=home or tempfile.mkdtemp(prefix="precontext-"), workers=workers)
    prepare_embedder(settings.embedder, settings)
    was_running = stack.status(settings).running
    try:
        stack.start(settings)
        with Precontext("warm-up", home=settings.home) as pc:
            pc.add_messages("chat", [{"role": "user", "content": "Hello. 你好。"}]).wait()
        yield settings
    finally:
        if not was_running:
            stack.stop(settings)
        if home is None:
            shutil.rmtree(settings.home)


def load(data: RetrievalSet, settings: Settings) -> tuple[Precontext, float | None]:
    """A client on the set's namespace, and the documents per second if they had to be loaded."""
    pc = Precontext(data.name, home=settings.home)
    was_loaded = bool(pc.list_documents())
    started = time.perf_counter()
    pc.add_documents(data.documents)
    pc.wait(timeout=None)
    return pc, None if was_loaded else len(data.documents) / (time.perf_counter() - started)


def other_database(settings: Settings, name: str, *, emptied: bool = False) -> str:
    """The URL of another database on the stack's server."""
    with connect(settings.find_database()) as connection:
        if emptied:
            connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        if not scalar(connection, "SELECT true FROM pg_database WHERE datname = %s", [name]):
            connection.execute(f"CREATE DATABASE {name}")
    return settings.find_database().replace("/precontext?", f"/{name}?")
