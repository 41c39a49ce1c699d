"""Attention that never holds a score for every pair of tokens."""

import functools
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from precontext.inference.export.graphs import REACH, Builder, replace, tidy

# Smaller blocks score fewer keys that are out of reach, but copy each key more often.
_BLOCK_TOKENS = 64


class _Blocks(NamedTuple):
    query_positions: ir.Value  # (blocks, block size)
    key_positions: ir.Value  # (blocks, span)
    mask: ir.Value  # (blocks, 1, block size, span)


def attend_in_blocks(model: ir.Model) -> None:
    """Makes a sliding window's cost grow with the length, not with its square.

    Each block of queries becomes one item of a batch, with the keys that it can reach.
    """
    graph, build = model.graph, Builder(model.graph)
    tokens = build("Shape", graph.inputs[0], start=1)
    plan = functools.cache(functools.partial(_plan_blocks, build, tokens))
    for node in [node for node in graph if REACH in node.metadata_props]:
        blocks = plan(int(node.metadata_props[REACH]))
        positions = (blocks.query_positions, blocks.key_positions, blocks.key_positions)
        query, key, value = (
            build("Gather", build("Squeeze", states, [0]), rows)
            for states, rows in zip(node.inputs, positions, strict=True)
        )
        attended = build("Attention", query, key, value, blocks.mask, **node.attributes)
        joined = build("Unsqueeze", build("Flatten", attended, axis=2), [0])
        replace(node.outputs[0], build("Slice", joined, [0], tokens, [1]))
    tidy(model)


def use_flash_kernel(model: ir.Model) -> None:
    """onnxruntime's own operator works in tiles, if it has no mask and no shared heads."""
    build = Builder(model.graph)
    for node in list(model.graph):
        if node.op_type != "Attention" or len(node.inputs) > 3:
            continue
        given = {name: attribute.value for name, attribute in node.attributes.items()}
        if given["q_num_heads"] == given["kv_num_heads"] and not given["is_causal"]:
            kept = {"num_heads": given["q_num_heads"], "scale": given["scale"]}
            tiled = build("com.microsoft::MultiHeadAttention", *node.inputs, **kept)
            replace(node.outputs[0], tiled)


def _plan_blocks(build: Builder, tokens: ir.Value, reach: int) -> _Blocks:
    def divide_up(dividend: ir.Value, divisor: ir.Value | int) -> ir.Value:
        return build("Add", build("Div", build("Sub", dividend, 1), divisor), 1)

    def count_to(limit: ir.Value) -> ir.Value:
        return build("Range", 0, build("Squeeze", limit), 1)

    # Up to this length, the copies cost more than the blocks save.
    is_short = build("LessOrEqual", tokens, 2 * (reach + _BLOCK_TOKENS))
    size = build("Where", is_short, tokens, _BLOCK_TOKENS)
    count = divide_up(tokens, size)
    span = build("Min", build("Add", size, 2 * reach), tokens)

    starts = build("Unsqueeze", build("Mul", count_to(count), size), [1])
    # The last block repeats the last token to fill up, and the outer spans shift inwards.
    queries = build("Min", build("Add", starts, count_to(size)), build("Sub", tokens, 1))
    key_starts = build("Max", build("Sub", starts, reach), 0)
    keys = build("Add", build("Min", key_starts, build("Sub", tokens, span)), count_to(span))

    offsets = build("Sub", build("Unsqueeze", queries, [1, 3]), build("Unsqueeze", keys, [1, 2]))
    in_reach = build("LessOrEqual", build("Abs", offsets), reach)
    return _Blocks(queries, keys, build("Where", in_reach, np.float32(0), np.float32(-1e30)))
