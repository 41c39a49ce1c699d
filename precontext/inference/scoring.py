"""The reranker and the compressor, around a network that onnxruntime or torch runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Encoding

from precontext.inference.manifest import Manifest, Reading
from precontext.inference.onnx_embedder import open_export
from precontext.inference.protocols import TokenWorth, Vectors
from precontext.inference.tokens import TextReader

Feed = dict[str, NDArray[np.int64]]
Network = Callable[[Feed], Vectors]
"""From one unpadded text to its scores."""


def feed_of(encoding: Encoding) -> Feed:
    return {
        "input_ids": np.array([encoding.ids], np.int64),
        "token_type_ids": np.array([encoding.type_ids], np.int64),
    }


def pair_feeds(
    reader: TextReader, reading: Reading, query: str, passages: Sequence[str]
) -> list[Feed]:
    prompted = reading.prompt + reader.ends(query, reading.max_tokens)
    return [feed_of(reader.pair(prompted, text, reading.max_total_tokens)) for text in passages]


def run_by(session: onnxruntime.InferenceSession) -> Network:
    return lambda feed: session.run(None, feed)[0][0]


@dataclass(frozen=True)
class _Scorer:
    manifest: Manifest
    reader: TextReader
    network: Network

    @classmethod
    def load(cls, folder: Path, threads: int) -> Self:
        manifest, reader, session = open_export(folder, threads)
        return cls(manifest, reader, run_by(session))

    def knows(self, text: str) -> bool:
        return self.reader.knows(text)


class PairScorer(_Scorer):
    def score(self, query: str, passages: Sequence[str]) -> Vectors:
        feeds = pair_feeds(self.reader, self.manifest.query, query, passages)
        return np.array([self.network(feed)[0] for feed in feeds], np.float32)


class TokenScorer(_Scorer):
    def weigh(self, text: str) -> list[TokenWorth]:
        return [
            TokenWorth(start, end, worth)
            for window in self.windows(text)
            for (start, end), worth in zip(
                window.offsets, self.network(feed_of(window)).tolist(), strict=True
            )
            if start < end  # Special tokens cover no text.
        ]

    def windows(self, text: str) -> list[Encoding]:
        return self.reader.windows(text, self.manifest.passage.max_total_tokens)
