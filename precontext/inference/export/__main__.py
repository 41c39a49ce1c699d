"""Usage: python -m precontext.inference.export MODEL FOLDER THREADS"""

import sys
from pathlib import Path

from precontext.inference.export.exporting import Exporter
from precontext.inference.manifest import EXIT_MODEL_ERROR
from precontext.inference.torch_embedder import load_model
from precontext.schemas.errors import ModelError


def main(name: str, folder: Path, threads: int) -> None:
    try:
        Exporter(name, load_model(name, "cpu", threads), folder, threads).export()
    except ModelError as error:
        print(error)
        sys.exit(EXIT_MODEL_ERROR)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
