"""The embedder in float32, with its vectors kept on disk, and precontext's rankings with it."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch.utils.mkldnn import to_mkldnn

from benchmarks import harness
from benchmarks.data import RetrievalSet
from benchmarks.ours import ranked_ids
from precontext import Precontext
from precontext.inference import loading
from precontext.inference.protocols import Vectors
from precontext.inference.torch_embedder import TorchEmbedder, load_model
from precontext.settings import Settings
from precontext.storage.database import Database
from precontext.storage.jobs import Kind
from precontext.storage.schema import migrate
from precontext.workers.handlers import HANDLERS
from precontext.workers.runner import Runner
from precontext.workers.runtime import Runtime


class Unquantised(TorchEmbedder):
    def __init__(self, name: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._name = name
        self._kept = sqlite3.connect(
            folder / "vectors.sqlite", timeout=60, isolation_level=None, check_same_thread=False
        )
        self._kept.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        model = load_model(name, "cpu", threads=1)
        # The same float32 arithmetic, and on some CPUs much quicker than torch's default.
        super().__init__(to_mkldnn(model) if torch.backends.mkldnn.is_available() else model)

    def embed_query(self, text: str) -> Vectors:
        return self._once("query", text, super().embed_query)

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        embed = super().embed_passages
        return np.array([self._once("passage", each, lambda text: embed([text])) for each in texts])

    def _once(self, role: str, text: str, embed: Callable[[str], Vectors]) -> Vectors:
        key = hashlib.sha256(f"{self._name}\n{role}\n{text}".encode()).digest()
        row = self._kept.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()
        if row is None:
            row = [embed(text).tobytes()]
            self._kept.execute("REPLACE INTO vectors VALUES (?, ?)", [key, *row])
        return np.frombuffer(row[0], np.float32)


def rankings(data: RetrievalSet, model: Unquantised, settings: Settings) -> dict[str, list[str]]:
    """By question. The workers' code runs here, on a database that no worker serves."""
    url = harness.other_database(settings, "unquantised")
    migrate(url)
    # No other thread renews leases, and summaries play no part in a ranking.
    pc = Precontext(data.name, home=settings.home, database_url=url, lease_seconds=3_600)
    handlers = HANDLERS | {Kind.SUMMARISE_DOCUMENT: lambda *_: lambda _: None}
    database = Database(lambda: url)
    runner = Runner(Runtime(pc.settings, database), handlers, lambda: None)
    with pc, closing(database), mock.patch.object(loading, "_shared", lambda *_: model):
        job = pc.add_documents(data.documents)
        runner.drain()
        job.wait(timeout=0)
        return {query["text"]: ranked_ids(pc, query["text"]) for query in data.queries}
