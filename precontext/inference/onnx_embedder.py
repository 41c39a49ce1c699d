"""An exported model, run by onnxruntime. Imports neither torch nor transformers."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from precontext.inference.manifest import GRAPH_FILE, POSITIONS, TOKENIZER_FILE, Manifest
from precontext.inference.protocols import Vectors
from precontext.inference.tokens import TextReader
from precontext.schemas.errors import ModelError

# Each run reads all the weights once, whatever its length, and its attention grows with the
# square of that. At most SHORT_RUN_TOKENS.
_PACK_TOKENS = 128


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


def takes_positions(session: onnxruntime.InferenceSession) -> bool:
    return any(each.name == POSITIONS for each in session.get_inputs())


def packed_feed(texts: Sequence[list[int]]) -> dict[str, NDArray[np.int64]]:
    return {
        "input_ids": np.array([[token for ids in texts for token in ids]], np.int64),
        POSITIONS: np.concatenate([np.arange(len(ids), dtype=np.int64) for ids in texts])[None],
    }


class OnnxEmbedder:
    """Never pads, which on a CPU costs more than batching gains. Short texts may share a run."""

    def __init__(
        self, manifest: Manifest, reader: TextReader, session: onnxruntime.InferenceSession
    ) -> None:
        self.manifest = manifest
        self.dimensions = manifest.dimensions
        self.max_tokens = manifest.passage.max_tokens
        self._reader = reader
        self._session = session
        self._pack_tokens = _PACK_TOKENS if takes_positions(session) else 0

    @classmethod
    def load(cls, folder: Path, threads: int) -> Self:
        return cls(*open_export(folder, threads))

    def token_starts(self, text: str) -> list[int]:
        return self._reader.token_starts(text)

    def embed_query(self, text: str) -> Vectors:
        vector: Vectors = self._run([self._reader.input_ids(text, self.manifest.query)])[0]
        return vector

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        token_ids = [self._reader.input_ids(text, self.manifest.passage) for text in texts]
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        for rows in _packs([len(ids) for ids in token_ids], self._pack_tokens):
            vectors[rows] = self._run([token_ids[row] for row in rows])
        return vectors

    def _run(self, texts: Sequence[list[int]]) -> Vectors:
        feed = packed_feed(texts) if self._pack_tokens else {"input_ids": np.array(texts, np.int64)}
        vectors: Vectors = self._session.run(None, feed)[0]
        return vectors


def _packs(lengths: Sequence[int], most_tokens: int) -> Iterator[list[int]]:
    """The texts that share each run. One that is longer than `most_tokens` runs alone."""
    pack: list[int] = []
    tokens = 0
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if pack and tokens + lengths[row] > most_tokens:
            yield pack
            pack, tokens = [], 0
        pack.append(row)
        tokens += lengths[row]
    if pack:
        yield pack
