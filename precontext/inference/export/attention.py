"""Attention that is one operator for a short run, and holds few scores at once for a long text."""

import functools
import uuid
from typing import NamedTuple

import onnx_ir as ir

from precontext.inference.export.graphs import Builder, reach_of, replace, tidy
from precontext.inference.export.rows import Rows
from precontext.inference.manifest import SHORT_RUN_TOKENS

# Smaller blocks score fewer keys that are out of reach, but copy each key more often.
_BLOCK_TOKENS = 64


class _Blocks(NamedTuple):
    query_positions: ir.Value  # (blocks, block size)
    key_positions: ir.Value  # (blocks, span)
    mask: ir.Value | None  # (blocks, 1, block size, span)


def attend_by_length(model: ir.Model, rows: Rows) -> None:
    """Gives each attention that has no mask yet a branch for short runs and one for long texts."""
    graph, build = model.graph, Builder(model.graph)
    is_short = build("LessOrEqual", rows.count, SHORT_RUN_TOKENS)
    # Layers share their masks, which are therefore made outside the branches: keep them empty
    # for the branch that isn't taken.
    places = build("Slice", rows.places(None), [0], build("Where", is_short, rows.count, 0), [1])
    plan = functools.cache(functools.partial(_plan_blocks, build, rows, is_short))
    for node in [node for node in graph if node.op_type == "Attention" and len(node.inputs) == 3]:
        reach = reach_of(node)
        short, long = _branch(graph), _branch(graph)
        mask = rows.mask(places, places, reach)
        short.outputs.append(Builder(short)("Attention", *node.inputs, mask, **node.attributes))
        if reach is None:
            long.outputs.append(_in_tiles(Builder(long), node))
        else:
            long.outputs.append(_in_blocks(Builder(long), node, plan(reach), rows.count))
        replace(node.outputs[0], build("If", is_short, then_branch=short, else_branch=long))
    tidy(model)


def _branch(graph: ir.Graph) -> ir.Graph:
    graph.opset_imports["com.microsoft"] = 1
    return ir.Graph([], [], nodes=[], name=uuid.uuid4().hex)


def _in_tiles(build: Builder, node: ir.Node) -> ir.Value:
    """onnxruntime's own operator works in tiles, if it has no mask and no shared heads."""
    given = {name: attribute.value for name, attribute in node.attributes.items()}
    if given["q_num_heads"] != given["kv_num_heads"] or given["is_causal"]:
        return build("Attention", *node.inputs, **given)
    kept = {"num_heads": given["q_num_heads"], "scale": given["scale"]}
    return build("com.microsoft::MultiHeadAttention", *node.inputs, **kept)


def _in_blocks(build: Builder, node: ir.Node, blocks: _Blocks, tokens: ir.Value) -> ir.Value:
    """Makes a sliding window's cost grow with the length, not with its square.

    Each block of queries becomes one item of a batch, with the keys that it can reach.
    """
    positions = (blocks.query_positions, blocks.key_positions, blocks.key_positions)
    query, key, value = (
        build("Squeeze", build("Gather", states, rows, axis=1), [0])
        for states, rows in zip(node.inputs, positions, strict=True)
    )
    attended = build("Attention", query, key, value, blocks.mask, **node.attributes)
    joined = build("Unsqueeze", build("Flatten", attended, axis=2), [0])
    return build("Slice", joined, [0], tokens, [1])


def _plan_blocks(build: Builder, rows: Rows, is_short: ir.Value, reach: int) -> _Blocks:
    def divide_up(dividend: ir.Value, divisor: ir.Value | int) -> ir.Value:
        return build("Add", build("Div", build("Sub", dividend, 1), divisor), 1)

    def count_to(limit: ir.Value) -> ir.Value:
        return build("Range", 0, build("Squeeze", limit), 1)

    tokens = build("Where", is_short, 1, rows.count)
    count = divide_up(tokens, _BLOCK_TOKENS)
    size = divide_up(tokens, count)
    span = build("Min", build("Add", size, 2 * reach), tokens)

    starts = build("Unsqueeze", build("Mul", count_to(count), size), [1])
    # The last block repeats the last token to fill up, and the outer spans shift inwards.
    queries = build("Min", build("Add", starts, count_to(size)), build("Sub", tokens, 1))
    key_starts = build("Max", build("Sub", starts, reach), 0)
    keys = build("Add", build("Min", key_starts, build("Sub", tokens, span)), count_to(span))
    return _Blocks(queries, keys, rows.mask(queries, keys, reach))
