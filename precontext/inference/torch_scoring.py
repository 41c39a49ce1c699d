"""The reranker and the compressor in torch: the fallback, and the reference for exports."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from sentence_transformers import CrossEncoder
from torch import Tensor
from transformers import AutoModelForTokenClassification, AutoTokenizer

from precontext.inference.manifest import Manifest, Reading
from precontext.inference.protocols import Vectors
from precontext.inference.scoring import Feed, TokenScorer
from precontext.inference.tokens import TextReader
from precontext.inference.torch_embedder import MAX_PASSAGE_TOKENS, MAX_QUERY_TOKENS
from precontext.inference.torch_loading import FULL_PRECISION, copy_tokenizer, load
from precontext.schemas.errors import ModelError


def load_cross_encoder(name: str, device: str, threads: int) -> CrossEncoder:
    return load(name, "reranker", device, threads, _open_cross_encoder)


def load_token_classifier(name: str, device: str, threads: int) -> "TokenClassifier":
    return load(name, "compressor", device, threads, TokenClassifier)


def _open_cross_encoder(name: str, **options: Any) -> CrossEncoder:
    model: CrossEncoder = CrossEncoder(
        name, device="cpu", model_kwargs=dict(FULL_PRECISION), **options
    )
    if len(model) == 1:  # Otherwise the head is a module of its own.
        _require_head(model.config, "ForSequenceClassification")
    if model.num_labels != 1:
        raise ValueError(f"it gives {model.num_labels} scores for a pair, and ranking needs one.")
    return model


def _require_head(config: Any, ending: str) -> None:
    """transformers gives any other model a head of random weights."""
    if not any(name.endswith(ending) for name in config.architectures or []):
        raise ValueError(f"it is a {config.architectures}, not a model {ending}.")


class TorchReranker:
    def __init__(self, name: str, model: CrossEncoder) -> None:
        self._model = model
        self._lock = threading.Lock()  # Each call sets its tokenizer's length limit.
        self.tokenizer = copy_tokenizer(model.tokenizer)
        self.reader = TextReader(self.tokenizer)
        total = int(min(model.max_seq_length or np.inf, MAX_QUERY_TOKENS + MAX_PASSAGE_TOKENS))
        model.max_seq_length = total
        prompt = model.prompts.get(model.default_prompt_name or "") or ""
        query = Reading(prompt, min(MAX_QUERY_TOKENS, total // 4), total)
        self.manifest = Manifest(name, "torch", 1, query, Reading("", total, total))

    def knows(self, text: str) -> bool:
        return self.reader.knows(text)

    def score(self, query: str, passages: Sequence[str]) -> Vectors:
        query = self.reader.ends(query, self.manifest.query.max_tokens)
        max_tokens = self.manifest.passage.max_tokens
        pairs = [(query, self.reader.head(passage, max_tokens)) for passage in passages]
        with self._lock:
            try:
                scores = self._model.predict(
                    pairs,
                    batch_size=1 if self._model.device.type == "cpu" else 32,
                    activation_fn=torch.nn.Identity(),
                    show_progress_bar=False,
                )
            except (RuntimeError, LookupError, TypeError, ValueError) as error:
                raise ModelError(
                    f"The reranker failed on {self._model.device}: {error!r}\nCheck that the "
                    "device has free memory, and that the model scores pairs of texts."
                ) from error
        return np.asarray(scores, np.float32)


class PairNetwork(torch.nn.Module):
    """From a pair's token ids to its log-odds."""

    def __init__(self, model: CrossEncoder) -> None:
        super().__init__()
        self.stages = torch.nn.ModuleList(model.children())
        self.has_token_types = "token_type_ids" in model.tokenizer.model_input_names

    def forward(self, input_ids: Tensor, token_type_ids: Tensor) -> Tensor:
        features = {"input_ids": input_ids}
        if self.has_token_types:
            features["token_type_ids"] = token_type_ids
        for stage in self.stages:
            features = stage(features)
        return features["scores"].reshape(1, 1)


class TokenClassifier(torch.nn.Module):
    """From a text's token ids to the chance that each is kept, which is LLMLingua-2's label 1."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__()
        self.encoder = AutoModelForTokenClassification.from_pretrained(
            name, **FULL_PRECISION, **options
        )
        config = self.encoder.config
        _require_head(config, "ForTokenClassification")
        if config.num_labels != 2:
            raise ValueError(f"it has {config.num_labels} labels, not two: drop and keep.")
        own = AutoTokenizer.from_pretrained(name, **options)
        self.tokenizer = copy_tokenizer(own)
        # RoBERTa's positions start at 2.
        total = min(own.model_max_length, config.max_position_embeddings - 2, MAX_PASSAGE_TOKENS)
        reading = Reading("", total, total)
        self.manifest = Manifest(name, "torch", 1, reading, reading)

    def forward(self, input_ids: Tensor, token_type_ids: Tensor) -> Tensor:
        chances: Tensor = self.encoder(input_ids=input_ids).logits.softmax(-1)
        return chances[..., 1]

    def scorer(self) -> TokenScorer:
        return TokenScorer(self.manifest, TextReader(self.tokenizer), self._run)

    def _run(self, feed: Feed) -> Vectors:
        inputs = {name: torch.from_numpy(ids).to(self.encoder.device) for name, ids in feed.items()}
        with torch.inference_mode():
            return np.asarray(self(**inputs)[0].cpu(), np.float32)
