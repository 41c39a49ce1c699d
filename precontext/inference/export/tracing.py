"""Tracing a model, from one unpadded text's token ids to its result."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import onnx_ir as ir
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling
from torch import Tensor
from transformers import AttentionInterface, PreTrainedModel

from precontext.inference.export.graphs import REACH

# The first with operators for attention and rotary positions.
_OPSET = 23


def trace(
    network: torch.nn.Module, encoder: PreTrainedModel | None, input_names: list[str], fused: bool
) -> ir.Model:
    """`fused` relies on conventions that a model may not follow, so check the result."""
    input_ids = torch.arange(5, 18)[None]
    with _fused_operators(encoder) if fused else contextlib.nullcontext():
        program = torch.onnx.export(
            network.eval(),
            (input_ids, torch.zeros_like(input_ids))[: len(input_names)],
            input_names=input_names,
            dynamic_shapes=({1: torch.export.Dim.DYNAMIC},) * len(input_names),
            opset_version=_OPSET if fused else 21,
            verbose=False,
        )
    assert program is not None
    return program.model


class EmbeddingNetwork(torch.nn.Module):
    """From token ids to a unit vector."""

    def __init__(self, model: SentenceTransformer) -> None:
        super().__init__()
        stages = list(model.children())
        # `forward` ends by normalising anyway.
        self.stages = torch.nn.ModuleList(stages[:-1] if type(stages[-1]) is Normalize else stages)
        self.kept_dimensions = model.truncate_dim

    def forward(self, input_ids: Tensor) -> Tensor:
        features = {"input_ids": input_ids}
        for stage in self.stages:
            if isinstance(stage, Pooling):
                # Pooling would look the first token up in a mask; a plain index can be optimised.
                features["cls_token_embeddings"] = features["token_embeddings"][:, 0]
            features = stage(features)
        vector = features["sentence_embedding"][:, : self.kept_dimensions]
        return torch.nn.functional.normalize(vector, dim=-1)


@contextlib.contextmanager
def _fused_operators(encoder: PreTrainedModel | None) -> Iterator[None]:
    """Puts one ONNX operator in place of each attention and each rotation of positions."""
    if encoder is None:
        raise NotImplementedError("the model has no transformer")
    AttentionInterface.register("precontext", _attention)
    # transformers builds no mask for an implementation that it has no mask function for.
    with contextlib.ExitStack() as stack:
        stack.callback(encoder.set_attn_implementation, encoder.config._attn_implementation)
        encoder.set_attn_implementation("precontext")
        source = sys.modules[type(encoder).__module__]
        if hasattr(source, "apply_rotary_pos_emb"):
            stack.enter_context(mock.patch.object(source, "apply_rotary_pos_emb", _rotate_both))
        yield


def _attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    sliding_window: int | None = None,
    is_causal: bool | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    causal = getattr(module, "is_causal", False) if is_causal is None else is_causal
    if attention_mask is not None or (causal and sliding_window):
        raise NotImplementedError("the attention needs a mask")
    heads, head_size = query.shape[1], query.shape[3]
    output = torch.onnx.ops.symbolic(
        "Attention",
        [_join_heads(query), _join_heads(key), _join_heads(value)],
        {
            "q_num_heads": heads,
            "kv_num_heads": key.shape[1],
            "scale": scaling or head_size**-0.5,
            "is_causal": int(causal),
        },
        dtype=query.dtype,
        shape=(1, query.shape[2], heads * value.shape[3]),
        version=_OPSET,
        metadata_props={REACH: str(sliding_window - 1)} if sliding_window else None,
    )
    return torch.unflatten(output, 2, (heads, -1)), None


def _rotate_both(
    query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, *_: Any, **__: Any
) -> tuple[Tensor, Tensor]:
    return _rotate(query, cos, sin), _rotate(key, cos, sin)


def _rotate(states: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    heads, rotated_size = states.shape[1], cos.shape[-1]
    joined = _join_heads(states)
    rotated = torch.onnx.ops.symbolic(
        "RotaryEmbedding",
        [joined, cos[..., : rotated_size // 2], sin[..., : rotated_size // 2]],
        {"num_heads": heads, "rotary_embedding_dim": rotated_size},
        dtype=joined.dtype,
        shape=joined.shape,
        version=_OPSET,
    )
    return torch.unflatten(rotated, 2, (heads, -1)).transpose(1, 2)


def _join_heads(states: Tensor) -> Tensor:
    """(1, heads, tokens, size) to (1, tokens, width), which undoes the model's own reshaping."""
    return states.transpose(1, 2).flatten(2)
