"""Choosing how a model runs, and loading it once a process."""

import os
import threading
from pathlib import Path

from precontext.inference.cache import ensure_export, resolve_name
from precontext.inference.manifest import Manifest
from precontext.inference.protocols import Embedder
from precontext.settings import Settings

# A session's threads don't survive a fork, so a child loads its own. It keeps its parent's
# entries, because freeing one would wait for those threads.
_loaded: dict[tuple[int, str, Path, str, int], Embedder] = {}
_locks: dict[tuple[int, str], threading.Lock] = {}


def prepare_embedder(name: str, settings: Settings) -> None:
    """Download and export the model, unless that is cached. Loads nothing into this process."""
    if settings.device == "cpu":
        ensure_export(resolve_name(name), settings.cache_dir, settings.threads)


def load_embedder(name: str, settings: Settings) -> Embedder:
    """The sentence-transformers model of this name or folder, shared within the process."""
    key = (os.getpid(), name, settings.cache_dir, settings.device, settings.threads)
    if key not in _loaded:
        with _locks.setdefault(key[:2], threading.Lock()):
            if key not in _loaded:
                _loaded[key] = _load(resolve_name(name), settings)
    return _loaded[key]


def _load(name: str, settings: Settings) -> Embedder:
    if settings.device == "cpu":
        folder = ensure_export(name, settings.cache_dir, settings.threads)
        if Manifest.read(folder).runtime != "torch":
            from precontext.inference.onnx_embedder import OnnxEmbedder

            return OnnxEmbedder.load(folder, settings.threads)

    from precontext.inference.torch_embedder import TorchEmbedder, load_model

    return TorchEmbedder(load_model(name, settings.device, settings.threads))
