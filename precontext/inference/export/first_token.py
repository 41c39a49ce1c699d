"""Under CLS pooling, the last layers are needed only for the tokens that the first can see."""

import onnx_ir as ir

from precontext.inference.export.graphs import (
    Builder,
    constant_of,
    has_token_rows,
    operand,
    reach_of,
    replace,
    weights_of,
)
from precontext.inference.export.rows import Kept, Rows

_PER_TOKEN = {"Add", "Div", "Erf", "Gelu", "LayerNormalization", "Mul", "Relu", "Sigmoid", "Tanh"}

_Use = tuple[ir.Node, int]


def pools_first_token(model: ir.Model) -> bool:
    """Whether nothing but each text's first token leaves the last layer."""
    first = [node for node in model.graph if _takes_first_token(node, model.graph)]
    return len(first) == 1 and len(operand(first[0]).uses()) == 1


def skip_unpooled_tokens(model: ir.Model, rows: Rows) -> None:
    """Walks back from the pooling, and cuts the states where other tokens stop mattering.

    Each sliding window on the way adds its reach, and a layer that sees everything ends the walk.
    """
    graph, build = model.graph, Builder(model.graph)
    poolings = [node for node in graph if _takes_first_token(node, graph)]
    needed: dict[_Use, Kept] = {(node, 0): 1 for node in poolings}
    kept: dict[ir.Node | None, int] = {}
    for node in reversed(graph):
        wants = [needed.get(use) for use in node.outputs[0].uses()]
        if wants and all(wants) and (own := _needs(node, most := max(filter(None, wants)), graph)):
            needed |= {(node, index): tokens for index, tokens in own.items()}
            kept[node] = most

    for (node, index), tokens in needed.items():
        value = operand(node, index)
        node.replace_input_with(index, rows.cut(value, kept.get(value.producer()), tokens))
        node.outputs[0].shape = None
        if node.op_type == "Attention" and index == 1:
            mask = rows.mask(rows.places(kept[node]), rows.places(tokens), reach_of(node))
            node.resize_inputs(4)
            node.replace_input_with(3, mask)
    for node in poolings:
        replace(node.outputs[0], build("Squeeze", operand(node), [0]))


def _takes_first_token(node: ir.Node, graph: ir.Graph) -> bool:
    if node.op_type != "Gather" or node.attributes.get_int("axis") != 1:
        return False
    index = constant_of(node.inputs[1])
    is_zero = index is not None and index.shape == () and not index
    return is_zero and has_token_rows(node.inputs[0], graph)


def _needs(node: ir.Node, tokens: int, graph: ir.Graph) -> dict[int, Kept]:
    """How many tokens of each input it takes to make so many of the output."""
    if not has_token_rows(node.outputs[0], graph):
        return {}
    if node.op_type == "Attention":
        seen = None if (reach := reach_of(node)) is None else tokens + reach
        return {0: tokens, 1: seen, 2: seen}
    if node.op_type == "RotaryEmbedding":
        return {0: tokens, 3: tokens}
    if node.op_type in _PER_TOKEN or weights_of(node) is not None:
        return {i: tokens for i, value in enumerate(node.inputs) if has_token_rows(value, graph)}
    return {}
