"""Usage: python -m precontext.inference.export MODEL FOLDER THREADS"""

import sys
from pathlib import Path

from precontext.inference.export.tracing import trace
from precontext.inference.manifest import (
    EXIT_MODEL_ERROR,
    GRAPH_FILE,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    Manifest,
)
from precontext.inference.torch_embedder import TorchEmbedder, load_model
from precontext.schemas.errors import ModelError

name, folder = sys.argv[1], Path(sys.argv[2])
try:
    model = load_model(name, "cpu", int(sys.argv[3]))
except ModelError as error:
    print(error)
    sys.exit(EXIT_MODEL_ERROR)
original = TorchEmbedder(model)
import onnx_ir as ir  # noqa: E402

ir.save(trace(model), folder / GRAPH_FILE, external_data=WEIGHTS_FILE)
original.tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)
Manifest(name, "float32", original.dimensions, original.query, original.passage).write(folder)
