"""Usage: python -m precontext.inference.export MODEL FOLDER THREADS ROLE"""

import sys
from collections.abc import Callable
from pathlib import Path

import torch

from precontext.inference.export.exporting import Exporter
from precontext.inference.manifest import EXIT_MODEL_ERROR
from precontext.inference.torch_embedder import load_model
from precontext.inference.torch_scoring import load_cross_encoder, load_token_classifier
from precontext.schemas.errors import ModelError

_LOADERS: dict[str, Callable[[str, str, int], torch.nn.Module]] = {
    "embedder": load_model,
    "reranker": load_cross_encoder,
    "compressor": load_token_classifier,
}


def main(name: str, folder: Path, threads: int, role: str) -> None:
    try:
        Exporter(name, _LOADERS[role](name, "cpu", threads), folder, threads).export()
    except ModelError as error:
        print(error)
        sys.exit(EXIT_MODEL_ERROR)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
