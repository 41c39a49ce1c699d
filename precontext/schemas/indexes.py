"""How a namespace is indexed."""

from dataclasses import dataclass

from precontext.schemas.results import JobStatus


@dataclass(frozen=True, slots=True)
class IndexSettings:
    embedder: str
    chunk_tokens: int
    chunk_overlap_tokens: int

    def __str__(self) -> str:
        return (
            f"{self.embedder}, in chunks of {self.chunk_tokens} tokens "
            f"that overlap by {self.chunk_overlap_tokens}"
        )


@dataclass(frozen=True, slots=True)
class Reindexing:
    """A reindex that has neither switched nor been cancelled."""

    settings: IndexSettings
    status: JobStatus
    error: str | None
    sources: int | None
    """Documents, messages and memories at its start. None until a worker has counted them."""
    sources_left: int


@dataclass(frozen=True, slots=True)
class IndexStatus:
    settings: IndexSettings | None
    """Those that reads use. None until something has been indexed."""
    reindexing: Reindexing | None
