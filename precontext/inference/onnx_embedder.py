"""An exported model, run by onnxruntime. Imports neither torch nor transformers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from precontext.inference.manifest import GRAPH_FILE, TOKENIZER_FILE, Manifest, Reading
from precontext.inference.protocols import Vectors
from precontext.inference.tokens import TextReader
from precontext.schemas.errors import ModelError


def open_session(graph_file: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Memory patterns are planned for each input length, and lengths rarely repeat.
    options.enable_mem_pattern = False
    # Idle threads would otherwise spin while the database needs the cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(
        graph_file,
        options,
        providers=["CPUExecutionProvider"],
        # On a CPU, this fused kernel takes several times as long as the two that it replaces.
        disabled_optimizers=["SkipLayerNormFusion"],
    )


def open_export(
    folder: Path, threads: int
) -> tuple[Manifest, TextReader, onnxruntime.InferenceSession]:
    try:
        reader = TextReader(Tokenizer.from_file(str(folder / TOKENIZER_FILE)))
        session = open_session(folder / GRAPH_FILE, threads)
    except Exception as error:  # Neither library has a narrower base class.
        raise ModelError(
            f"The export in {folder} can't be loaded ({error}). "
            "Delete that folder, and the model is exported again."
        ) from error
    return Manifest.read(folder), reader, session


class OnnxEmbedder:
    """Runs one text at a time: on a CPU, padding costs more than batching gains."""

    def __init__(
        self, manifest: Manifest, reader: TextReader, session: onnxruntime.InferenceSession
    ) -> None:
        self.manifest = manifest
        self.dimensions = manifest.dimensions
        self.max_tokens = manifest.passage.max_tokens
        self._reader = reader
        self._session = session

    @classmethod
    def load(cls, folder: Path, threads: int) -> Self:
        return cls(*open_export(folder, threads))

    def token_starts(self, text: str) -> list[int]:
        return self._reader.token_starts(text)

    def embed_query(self, text: str) -> Vectors:
        return self._embed(text, self.manifest.query)

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        for row, text in enumerate(texts):
            vectors[row] = self._embed(text, self.manifest.passage)
        return vectors

    def _embed(self, text: str, reading: Reading) -> Vectors:
        input_ids = np.array([self._reader.input_ids(text, reading)], np.int64)
        vector: Vectors = self._session.run(None, {"input_ids": input_ids})[0][0]
        return vector
