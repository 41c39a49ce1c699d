"""Under CLS pooling, the last layer is needed for the first token alone."""

import onnx_ir as ir

from precontext.inference.export.graphs import (
    REACH,
    Builder,
    constant_of,
    has_token_rows,
    weights_of,
)

_PER_TOKEN = {"Add", "Div", "Erf", "Gelu", "LayerNormalization", "Mul", "Relu", "Sigmoid", "Tanh"}

_Use = tuple[ir.Node, int]


def skip_unpooled_tokens(model: ir.Model) -> None:
    """Walks back from the pooling, and cuts the states where other tokens stop mattering."""
    graph, build = model.graph, Builder(model.graph)
    narrow_uses: set[_Use] = set()
    narrowed: list[ir.Node] = []
    for node in reversed(graph):
        if _takes_first_token(node):
            narrow_uses.add((node, 0))
        elif (inputs := _per_token_inputs(node, graph)) and all(
            use in narrow_uses for use in node.outputs[0].uses()
        ):
            narrow_uses.update((node, index) for index in inputs)
            narrowed.append(node)

    for node in narrowed:
        for index, value in enumerate(node.inputs):
            if value and (node, index) in narrow_uses and value.producer() not in narrowed:
                node.replace_input_with(index, build("Slice", value, [0], [1], [1]))
        if reach := node.metadata_props.pop(REACH, None):
            for index in (1, 2):
                seen = build("Slice", node.inputs[index], [0], [int(reach) + 1], [1])
                node.replace_input_with(index, seen)
        node.outputs[0].shape = None


def _takes_first_token(node: ir.Node) -> bool:
    if node.op_type != "Gather" or node.attributes.get_int("axis") != 1:
        return False
    index = constant_of(node.inputs[1])
    return index is not None and not index.any()


def _per_token_inputs(node: ir.Node, graph: ir.Graph) -> list[int]:
    """The inputs of which the output's first token needs only the first token."""
    if not has_token_rows(node.outputs[0], graph):
        return []
    if node.op_type in _PER_TOKEN:
        return [i for i, value in enumerate(node.inputs) if has_token_rows(value, graph)]
    if weights_of(node) is not None or (node.op_type == "Attention" and len(node.inputs) == 3):
        return [0]
    return []
