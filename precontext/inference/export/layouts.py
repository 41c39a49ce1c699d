"""Removing the copies that reshaping and splitting token states would make."""

import math

import onnx_ir as ir

from precontext.inference.export.graphs import (
    Builder,
    constant_of,
    has_token_rows,
    operand,
    replace,
    tidy,
    weights_of,
)


def remove_copies(model: ir.Model) -> None:
    """Drops reshapes that cancel out, and gives each part of a split layer its own weights."""
    graph, build = model.graph, Builder(model.graph)
    for value in [value for node in graph for value in node.outputs]:
        if not has_token_rows(value, graph) or len(_row_shape(value)) != 1:
            continue
        source, start = value, 0
        while step := _step_back(source, graph):
            source, start = step[0], start + step[1]
        if source is value or len(_row_shape(source)) != 1:
            continue
        end = start + _row_shape(value)[0]
        layer = source.producer()
        if _row_shape(source) == _row_shape(value):
            replace(value, source)
        elif layer and (weights := weights_of(layer)) is not None:
            replace(value, build("MatMul", operand(layer), weights[:, start:end]))
        else:
            replace(value, build("Slice", source, [start], [end], [2]))
    tidy(model)


def _step_back(value: ir.Value, graph: ir.Graph) -> tuple[ir.Value, int] | None:
    """The states that these were copied from, and the column at which they start there."""
    node = value.producer()
    if node is None or not node.inputs:
        return None
    source = operand(node)
    if node.op_type == "Transpose":
        first = source.producer()
        if first and first.op_type == "Transpose" and _swaps_heads(first) and _swaps_heads(node):
            return operand(first), 0
        return None
    if not has_token_rows(source, graph) or not (row := _row_shape(source)):
        return None
    stride, token_axes = math.prod(row[1:]), (2, -len(row))
    if node.op_type in ("Reshape", "Squeeze"):
        return source, 0
    if node.op_type == "Split" and node.attributes.get_int("axis") in token_axes:
        return source, stride * sum(_row_shape(part)[0] for part in node.outputs[: value.index()])
    if node.op_type == "Slice" and len(node.inputs) == 4:
        starts, axes = constant_of(node.inputs[1]), constant_of(node.inputs[3])
        if starts is not None and axes is not None and axes.size == 1 and axes[0] in token_axes:
            return source, stride * (int(starts[0]) % row[0])
    return None


def _swaps_heads(transpose: ir.Node) -> bool:
    return tuple(transpose.attributes.get_ints("perm") or ()) == (0, 2, 1, 3)


def _row_shape(value: ir.Value) -> list[int]:
    """The shape of one token's state; empty unless it is fixed."""
    sizes = value.shape[2:] if value.shape else ()
    fixed = [size for size in sizes if isinstance(size, int)]
    return fixed if len(fixed) == len(sizes) else []
