"""Tracing a model, from one unpadded text's token ids to its unit vector."""

import onnx_ir as ir
import torch
from sentence_transformers import SentenceTransformer


class _Pipeline(torch.nn.Module):
    def __init__(self, model: SentenceTransformer) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        vector = self.model({"input_ids": input_ids})["sentence_embedding"]
        return torch.nn.functional.normalize(vector[:, : self.model.truncate_dim], dim=-1)


def trace(model: SentenceTransformer) -> ir.Model:
    program = torch.onnx.export(
        _Pipeline(model).eval(),
        (torch.arange(5, 18)[None],),
        input_names=["input_ids"],
        dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
        opset_version=21,
        verbose=False,
    )
    assert program is not None
    return program.model
