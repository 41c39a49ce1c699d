"""What the export of each kind of model traces, calibrates on, and is checked against."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from onnxruntime import InferenceSession
from sentence_transformers import CrossEncoder, SentenceTransformer
from tokenizers import Tokenizer
from transformers import PreTrainedModel

from precontext.inference.export import agreement
from precontext.inference.export.tracing import EmbeddingNetwork
from precontext.inference.manifest import Manifest
from precontext.inference.onnx_embedder import OnnxEmbedder
from precontext.inference.protocols import Compressor, Reranker, Vectors
from precontext.inference.scoring import Feed, Network, PairScorer, feed_of, pair_feeds, run_by
from precontext.inference.torch_embedder import TorchEmbedder
from precontext.inference.torch_scoring import PairNetwork, TokenClassifier, TorchReranker

Examine = Callable[[InferenceSession, bool], tuple[object, bool]]
"""From an export and whether it is int8, to its agreement and whether that is enough."""

_QUOTED_CHARS = 40


@dataclass(frozen=True)
class Subject:
    manifest: Manifest
    tokenizer: Tokenizer
    network: torch.nn.Module
    encoder: PreTrainedModel | None
    samples: list[Feed]
    examine: Examine


def subject_of(name: str, model: torch.nn.Module) -> Subject:
    if isinstance(model, CrossEncoder):
        return _reranker(name, model)
    if isinstance(model, TokenClassifier):
        return _compressor(model)
    assert isinstance(model, SentenceTransformer)
    return _embedder(name, model)


def _embedder(name: str, model: SentenceTransformer) -> Subject:
    original = TorchEmbedder(model)
    examiner = agreement.Examiner(original)
    manifest = Manifest(name, "torch", original.dimensions, original.query, original.passage)

    def examine(session: InferenceSession, is_int8: bool) -> tuple[object, bool]:
        found = examiner.examine(OnnxEmbedder(manifest, original.reader, session))
        return found, found.reaches(agreement.INT8_BAR if is_int8 else agreement.FLOAT_BAR)

    samples = [
        {"input_ids": np.array([original.reader.input_ids(text, original.passage)], np.int64)}
        for text in agreement.calibration_texts()
    ]
    network, encoder = EmbeddingNetwork(model), model.transformers_model
    return Subject(manifest, original.tokenizer, network, encoder, samples, examine)


def _reranker(name: str, model: CrossEncoder) -> Subject:
    original = TorchReranker(name, model)
    manifest, reader, texts = original.manifest, original.reader, agreement.calibration_texts()
    samples = [
        pair_feeds(reader, manifest.query, query, [passage])[0]
        for query, passage in _pairs(texts[:10], texts[10:])
    ]
    examine = _by_scores(original, _pair_scores, lambda run: PairScorer(manifest, reader, run))
    network, encoder = PairNetwork(model), model.transformers_model
    return Subject(manifest, original.tokenizer, network, encoder, samples, examine)


def _compressor(model: TokenClassifier) -> Subject:
    original = model.scorer()
    windows = [each for text in agreement.calibration_texts() for each in original.windows(text)]
    samples = list(map(feed_of, windows))
    examine = _by_scores(original, _token_scores, lambda run: replace(original, network=run))
    return Subject(model.manifest, model.tokenizer, model, model.encoder, samples, examine)


def _by_scores(
    original: object, scores_of: Callable[[Any], Vectors], exported: Callable[[Network], object]
) -> Examine:
    expected = scores_of(original)

    def examine(session: InferenceSession, is_int8: bool) -> tuple[object, bool]:
        found = agreement.Deviation.between(scores_of(exported(run_by(session))), expected)
        bar = agreement.INT8_SCORE_BAR if is_int8 else agreement.FLOAT_SCORE_BAR
        return found, found.reaches(bar)

    return examine


def _pairs(queries: list[str], passages: list[str]) -> list[tuple[str, str]]:
    """Each passage with a query that is likely unrelated, and with a quote of itself."""
    return [
        (query, passage)
        for position, passage in enumerate(passages)
        for query in (queries[position % len(queries)], passage[:_QUOTED_CHARS])
    ]


def _pair_scores(reranker: Reranker) -> Vectors:
    pairs = _pairs(*agreement.held_out_texts())
    return np.concatenate([reranker.score(query, [passage]) for query, passage in pairs])


def _token_scores(compressor: Compressor) -> Vectors:
    _, passages = agreement.held_out_texts()
    # The longest is many windows of the same text.
    tokens = [token for text in passages for token in compressor.weigh(text[:3_000])]
    return np.array([token.worth for token in tokens], np.float32)
