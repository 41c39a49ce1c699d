"""The facade's methods that change how a namespace is indexed."""

import os
from dataclasses import asdict
from pathlib import Path

from precontext.facade.base import ClientBase
from precontext.inference.loading import load_embedder
from precontext.job import Job
from precontext.schemas.errors import InvalidInput
from precontext.schemas.indexes import IndexStatus
from precontext.settings import load_settings
from precontext.storage import generations, scopes


class IndexMethods(ClientBase):
    def reindex(
        self,
        *,
        embedder: str | Path | None = None,
        chunk_tokens: int | None = None,
        chunk_overlap_tokens: int | None = None,
    ) -> Job:
        """Change the namespace's embedder or chunking. What isn't given stays as it is.

        Reads use the old index until the job is done. A repeat joins the reindex that is under
        way, and resumes one that has failed. Raises ModelError if the embedder doesn't load.
        """
        if isinstance(embedder, str) and os.path.isdir(embedder):  # noqa: PTH112
            embedder = Path(embedder)  # Workers and readers start in other folders.
        given = {
            "embedder": embedder,
            "chunk_tokens": chunk_tokens,
            "chunk_overlap_tokens": chunk_overlap_tokens,
        }
        status = self.index_status()
        latest = status.reindexing.settings if status.reindexing else status.settings
        wanted = load_settings(
            **asdict(latest or scopes.index_settings(self.settings))
            | {name: value for name, value in given.items() if value is not None}
        )
        if not wanted.embedder.isprintable():
            raise InvalidInput(f"The embedder {wanted.embedder!r} is no model's name or folder.")
        if status.settings is None or wanted.embedder != status.settings.embedder:
            load_embedder(wanted.embedder, self.settings).embed_query("Does it run?")
        self._has_own_index_settings = False  # These arguments overrule them.
        return self._write(generations.begin, wanted)

    def cancel_reindex(self) -> Job:
        """End the reindex that is under way, if any. The job drops what it had built."""
        return self._write(generations.cancel)

    def index_status(self) -> IndexStatus:
        """The embedder and chunking that reads use, and how far a reindex has come."""
        return self._database.read(lambda db: generations.status(db, self.namespace))
