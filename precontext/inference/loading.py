"""Choosing how a model runs, and loading it once a process."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from precontext.inference.cache import ensure_export, resolve_name
from precontext.inference.manifest import Manifest, Role
from precontext.inference.protocols import Compressor, Embedder, Reranker
from precontext.settings import Settings

Model = TypeVar("Model")
_REMOTE = "api:"

# A session's threads don't survive a fork, so a child loads its own. It keeps its parent's
# entries, because freeing one would wait for those threads.
_loaded: dict[tuple[int, str, Role, Path, str, int], Any] = {}
_locks: dict[tuple[int, str], threading.Lock] = {}


def prepare_embedder(name: str, settings: Settings) -> None:
    """Download and export the model, unless that is cached. Loads nothing into this process."""
    if name.startswith(_REMOTE):
        load_embedder(name, settings).embed_query("Is the server there?")
    else:
        _prepare(name, "embedder", settings)


def prepare_models(settings: Settings) -> None:
    """The same for every model that the settings name."""
    prepare_embedder(settings.embedder, settings)
    if settings.reranker:
        _prepare(settings.reranker, "reranker", settings)
    if settings.compressor:
        _prepare(settings.compressor, "compressor", settings)


def load_embedder(name: str, settings: Settings) -> Embedder:
    """The sentence-transformers model of this name or folder, shared within the process."""
    if name.startswith(_REMOTE):
        from precontext.inference.language.loading import load_remote_embedder

        return load_remote_embedder(name.removeprefix(_REMOTE), settings)
    return _shared(name, "embedder", settings, _load_embedder)


def load_reranker(name: str, settings: Settings) -> Reranker:
    """The CrossEncoder of this name or folder, shared within the process."""
    return _shared(name, "reranker", settings, _load_reranker)


def load_compressor(name: str, settings: Settings) -> Compressor:
    """The token classifier of this name or folder, shared within the process."""
    return _shared(name, "compressor", settings, _load_compressor)


def _prepare(name: str, role: Role, settings: Settings) -> Path | None:
    """The export's folder, or None if the model runs in torch."""
    name = resolve_name(name, role)
    if settings.device != "cpu":
        return None
    folder = ensure_export(name, settings.cache_dir, settings.threads, role)
    return None if Manifest.read(folder).runtime == "torch" else folder


def _shared(
    name: str, role: Role, settings: Settings, load: Callable[[str, Settings], Model]
) -> Model:
    key = (os.getpid(), name, role, settings.cache_dir, settings.device, settings.threads)
    if key not in _loaded:
        with _locks.setdefault(key[:2], threading.Lock()):
            if key not in _loaded:
                _loaded[key] = load(name, settings)
    model: Model = _loaded[key]
    return model


def _load_embedder(name: str, settings: Settings) -> Embedder:
    if folder := _prepare(name, "embedder", settings):
        from precontext.inference.onnx_embedder import OnnxEmbedder

        return OnnxEmbedder.load(folder, settings.threads)

    from precontext.inference.torch_embedder import TorchEmbedder, load_model

    return TorchEmbedder(load_model(resolve_name(name), settings.device, settings.threads))


def _load_reranker(name: str, settings: Settings) -> Reranker:
    if folder := _prepare(name, "reranker", settings):
        from precontext.inference.scoring import PairScorer

        return PairScorer.load(folder, settings.threads)

    from precontext.inference.torch_scoring import TorchReranker, load_cross_encoder

    model = load_cross_encoder(resolve_name(name), settings.device, settings.threads)
    return TorchReranker(name, model)


def _load_compressor(name: str, settings: Settings) -> Compressor:
    if folder := _prepare(name, "compressor", settings):
        from precontext.inference.scoring import TokenScorer

        return TokenScorer.load(folder, settings.threads)

    from precontext.inference.torch_scoring import load_token_classifier

    return load_token_classifier(resolve_name(name), settings.device, settings.threads).scorer()
