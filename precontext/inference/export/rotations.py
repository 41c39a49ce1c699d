"""Rotary positions, from tables that are worked out once."""

import functools

import numpy as np
import onnx_ir as ir
import onnxruntime

from precontext.inference.export.graphs import Array, Builder, operand, weights_of


def rotations_of(model: ir.Model) -> list[ir.Node]:
    return [node for node in model.graph if node.op_type == "RotaryEmbedding"]


def tabulate_rotations(model: ir.Model, positions: ir.Value, max_tokens: int) -> None:
    build, rotations = Builder(model.graph), rotations_of(model)
    # A head's share of a row is too short for the kernel to get up to speed. If each channel
    # stands beside the one that it is rotated with, a whole row can pass as one head.
    whole_rows = all(map(_can_pair_channels, rotations))

    @functools.cache
    def table(angles: ir.Value, heads: int) -> ir.Value:
        return build.constant(np.tile(_evaluate(model, angles, max_tokens)[0], heads))

    for node in rotations:
        heads = _make_one_head(build, node) if whole_rows else 1
        node.resize_inputs(4)
        node.replace_input_with(1, table(operand(node, 1), heads))
        node.replace_input_with(2, table(operand(node, 2), heads))
        node.replace_input_with(3, positions)


def _can_pair_channels(rotation: ir.Node) -> bool:
    weights, given = weights_of(operand(rotation).producer()), rotation.attributes
    rotated = given["num_heads"].as_int() * given["rotary_embedding_dim"].as_int()
    return weights is not None and weights.shape[1] == rotated


def _make_one_head(build: Builder, rotation: ir.Node) -> int:
    """Reordering a query's channels and a key's alike changes no score. Returns the old count."""
    layer, heads = operand(rotation).producer(), rotation.attributes["num_heads"].as_int()
    weights = weights_of(layer)
    assert layer is not None
    assert weights is not None
    paired = weights.reshape(len(weights), heads, 2, -1).swapaxes(2, 3).reshape(weights.shape)
    layer.replace_input_with(1, build.constant(paired))
    rotation.attributes.clear()
    rotation.attributes.update(
        {name: ir.AttrInt64(name, 1) for name in ("num_heads", "interleaved")}
    )
    return heads


def _evaluate(model: ir.Model, angles: ir.Value, tokens: int) -> Array:
    """The angles depend on nothing but the text's length."""
    inputs = list(model.graph.inputs)
    part = ir.convenience.extract(model.graph, inputs, [angles])
    probe = ir.to_proto(ir.Model(part, ir_version=model.ir_version)).SerializeToString()
    feed = {value.name: np.zeros((1, tokens), np.int64) for value in inputs}
    result: Array = onnxruntime.InferenceSession(probe).run(None, feed)[0]
    return result
