"""The configured models, shared within a process. Nothing here has a default host or key."""

import json
import os
import threading
from functools import cache

from precontext.inference.language.chat import ChatModel
from precontext.inference.language.errors import Refused
from precontext.inference.language.provider import Provider
from precontext.inference.language.remote_embedder import RemoteEmbedder
from precontext.settings import Settings

_loading = threading.Lock()


def load_chat_model(settings: Settings) -> ChatModel:
    if not (settings.llm_url and settings.llm_model):
        raise Refused(
            "No language model is configured. Set PRECONTEXT_LLM_URL and PRECONTEXT_LLM_MODEL."
        )
    with _loading:
        provider = _provider_at(settings.llm_url, settings.llm_key, settings, "PRECONTEXT_LLM")
        return _chat_model(provider, settings.llm_model, json.dumps(settings.llm_options))


def load_remote_embedder(name: str, settings: Settings) -> RemoteEmbedder:
    if not settings.embedding_url:
        raise Refused(
            f"The embedder {name!r} runs on a server. Set PRECONTEXT_EMBEDDING_URL, for workers "
            "and readers alike."
        )
    with _loading:
        provider = _provider_at(
            settings.embedding_url, settings.embedding_key, settings, "PRECONTEXT_EMBEDDING"
        )
        return _embedder(provider, name, settings.embedding_batch, settings.embedding_tokens)


def _provider_at(url: str, key: str | None, settings: Settings, prefix: str) -> Provider:
    limits = settings.llm_timeout_seconds, settings.llm_concurrency
    return _provider(os.getpid(), url, key, *limits, prefix)


@cache
def _provider(
    _process: int, url: str, key: str | None, timeout_seconds: float, concurrency: int, prefix: str
) -> Provider:
    """A forked child must not share its parent's connections."""
    return Provider(url, key, timeout_seconds, concurrency, prefix)


@cache
def _chat_model(provider: Provider, name: str, options: str) -> ChatModel:
    return ChatModel(provider, name, json.loads(options))


_embedder = cache(RemoteEmbedder)
