"""Settings, from keyword arguments or PRECONTEXT_* environment variables."""

import json
import os
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import Field, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from precontext.schemas.errors import InvalidInput, Unavailable
from precontext.schemas.validation import checking
from precontext.schemas.window import WindowPolicy

DEFAULT_EMBEDDER = "ibm-granite/granite-embedding-97m-multilingual-r2"


def _default_home() -> Path:
    # Root's servers run as `nobody`, so their data belongs in a system folder.
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        return Path("/var/lib/precontext")
    return platformdirs.user_data_path("precontext")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PRECONTEXT_", env_ignore_empty=True, frozen=True)

    namespace: str = "default"
    home: Path = Field(default_factory=_default_home)
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("precontext"))
    database_url: str | None = Field(default=None, repr=False)
    redis_url: str | None = Field(default=None, repr=False)
    replica_url: str | None = Field(default=None, repr=False)
    blob_url: str | None = Field(default=None, pattern=r"^s3://[\w.-]+(/[\w.=/-]*)?$")
    blob_endpoint: str | None = None
    blob_region: str | None = None
    blob_access_key: str | None = Field(default=None, repr=False)
    blob_secret_key: str | None = Field(default=None, repr=False)
    metrics_key: str | None = Field(default=None, repr=False, min_length=32)
    requests_per_second: float = Field(default=2_000, gt=0)
    models_file: Path | None = None

    embedder: str = DEFAULT_EMBEDDER
    device: str = "cpu"
    threads: int = Field(default=1, ge=1)
    chunk_tokens: int = Field(default=500, ge=32, le=2000)
    chunk_overlap_tokens: int = Field(default=100, ge=0)

    window_messages: int = Field(default=6, ge=1, le=100)
    checkpoint_messages: int = Field(default=24, ge=1, le=100)
    checkpoint_tokens: int = Field(default=1_600, ge=1)

    fusion_k: float = Field(default=5, gt=0)
    vector_weight: float | None = Field(default=None, ge=0, le=1)
    reranker: str | None = None
    rerank_candidates: int = Field(default=20, ge=1, le=200)
    compressor: str | None = None
    compression_threshold: float = Field(default=0.5, gt=0, le=1)
    cache_megabytes: int = Field(default=16, ge=0)
    cache_seconds: float = Field(default=300, gt=0)

    dataset_query_seconds: float = Field(default=10, gt=0)
    dataset_memory_mb: int = Field(default=1_000, ge=50)
    dataset_cache_mb: int = Field(default=5_000, ge=0)
    llm_url: str | None = None
    llm_model: str | None = None
    llm_key: str | None = Field(default=None, repr=False)
    llm_timeout_seconds: float = Field(default=60, gt=0)
    llm_concurrency: int = Field(default=4, ge=1, le=64)
    llm_reply_tokens: int = Field(default=2_000, ge=1)
    llm_options: dict[str, Any] = Field(default_factory=dict, repr=False)
    embedding_url: str | None = None
    embedding_key: str | None = Field(default=None, repr=False)
    embedding_batch: int = Field(default=64, ge=1, le=2_048)
    embedding_tokens: int = Field(default=2_048, ge=64, le=32_768)

    workers: int = Field(default_factory=lambda: min(os.cpu_count() or 1, 4), ge=1)
    lease_seconds: float = Field(default=10, ge=1)
    job_deadline_seconds: float = Field(default=600, gt=0)
    job_attempts: int = Field(default=5, ge=1)
    retry_seconds: float = Field(default=1, gt=0)

    backlog_jobs: int = Field(default=250_000, ge=1, le=10**12)
    chat_backlog_jobs: int = Field(default=1_000_000, ge=1, le=10**12)
    keep_jobs_days: float = Field(default=7, gt=0, le=36_500)
    keep_usage_days: float = Field(default=400, gt=0, le=36_500)
    keep_event_ids_days: float | None = Field(default=None, gt=0, le=36_500)
    keep_dead_letters_days: float = Field(default=14, gt=0, le=36_500)
    keep_dead_letters: int = Field(default=10_000, ge=1, le=10**9)
    rewrite_redis_log: bool | None = None

    @field_validator("home", "cache_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().resolve()

    @field_validator("embedder", "reranker", "compressor", mode="before")
    @classmethod
    def _same_model_everywhere(cls, name: Any) -> Any:
        # Workers and readers start in other folders.
        return (
            str(Path(name).resolve())
            if isinstance(name, Path) or str(name).startswith(".")
            else name
        )

    @field_validator("llm_url", "embedding_url", "blob_endpoint")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url.strip())
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if not is_web or "@" in parts.netloc or parts.query:
            raise ValueError("should look like https://host/v1, with any key in its own setting")
        return parts.geturl()

    @field_validator("llm_key", "embedding_key", "blob_access_key", "blob_secret_key")
    @classmethod
    def _fits_a_header(cls, key: str | None) -> str | None:
        key = key and key.strip()
        if key and not (key.isascii() and key.isprintable()):
            raise ValueError("has a character that no key has; copy it again")
        return key

    @model_validator(mode="after")
    def _model_is_whole(self) -> Self:
        if bool(self.llm_url) != bool(self.llm_model):
            raise ValueError("llm_url and llm_model go together; set both or neither")
        return self

    @model_validator(mode="after")
    def _blob_keys_are_whole(self) -> Self:
        if bool(self.blob_access_key) != bool(self.blob_secret_key):
            raise ValueError("blob_access_key and blob_secret_key go together; set both or neither")
        return self

    @model_validator(mode="after")
    def _overlap_leaves_room(self) -> Self:
        if self.chunk_overlap_tokens > self.chunk_tokens // 2:
            raise ValueError(
                "chunk_overlap_tokens can be at most half of chunk_tokens, but is "
                f"{self.chunk_overlap_tokens}. Set it to {self.chunk_tokens // 2} or less"
            )
        return self

    @property
    def window(self) -> WindowPolicy:
        return WindowPolicy(self.window_messages, self.checkpoint_messages, self.checkpoint_tokens)

    @property
    def addresses_file(self) -> Path:
        """Where `precontext up` records the embedded stack's `database_url` and `redis_url`."""
        return self.home / "addresses.json"

    def find_database(self) -> str:
        return self.database_url or self._embedded_address("database_url")

    def find_redis(self) -> str:
        return self.redis_url or self._embedded_address("redis_url")

    def _embedded_address(self, name: str) -> str:
        try:
            return str(json.loads(self.addresses_file.read_bytes())[name])
        except (OSError, ValueError, LookupError):
            raise Unavailable(
                f"No stack of yours is set up in {self.home}. Start one with "
                f"`precontext up --detach`, or set PRECONTEXT_{name.upper()} to your own server."
            ) from None


def load_settings(**overrides: Any) -> Settings:
    """The environment's settings, with the overrides that aren't None."""
    with checking("setting (arguments and PRECONTEXT_* variables)"):
        try:
            return Settings(**{key: value for key, value in overrides.items() if value is not None})
        except SettingsError as error:
            raise InvalidInput(f"Invalid setting, which should be JSON: {error}.") from None
