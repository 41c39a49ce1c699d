"""Reading and editing ONNX graphs. Token states have the shape (1, tokens, width)."""

import uuid
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes import common

from precontext.inference.manifest import GRAPH_FILE, WEIGHTS_FILE

# Marks an Attention node whose tokens see only this many neighbours on each side.
REACH = "precontext.reach"

Array = NDArray[Any]


class Builder:
    """Adds nodes and constants to a graph, in any order: `tidy` sorts them."""

    def __init__(self, graph: ir.Graph) -> None:
        self._graph = graph

    def __call__(self, op_type: str, *inputs: Any, **attributes: Any) -> ir.Value:
        return self.node(op_type, *inputs, **attributes).outputs[0]

    def node(self, op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> ir.Node:
        """Inputs are values, or arrays, lists and numbers that become constants."""
        domain, _, op_type = op_type.rpartition("::")
        if domain:
            self._graph.opset_imports[domain] = 1
        values = [x if x is None or isinstance(x, ir.Value) else self.constant(x) for x in inputs]
        results = [ir.Value(name=uuid.uuid4().hex) for _ in range(outputs)]
        node = ir.node(
            op_type, values, attributes, domain=domain, outputs=results, name=uuid.uuid4().hex
        )
        self._graph.append(node)
        return node

    def constant(self, data: Any) -> ir.Value:
        name = uuid.uuid4().hex
        array = np.asarray(data, order="C")
        tensor = ir.tensor(array, name=name)
        value = ir.val(name, tensor.dtype, array.shape, const_value=tensor)
        self._graph.register_initializer(value)
        return value


def constant_of(value: ir.Value | None) -> Array | None:
    tensor = None if value is None else ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.numpy()


def weights_of(node: ir.Node | None) -> Array | None:
    """The (inputs, outputs) matrix of a linear layer; None for any other node."""
    weights = constant_of(node.inputs[1]) if node and node.op_type == "MatMul" else None
    return weights if weights is not None and weights.ndim == 2 else None


def reach_of(attention: ir.Node) -> int | None:
    reach = attention.metadata_props.get(REACH)
    return None if reach is None else int(reach)


def operand(node: ir.Node, index: int = 0) -> ir.Value:
    value = node.inputs[index]
    assert value is not None
    return value


def has_token_rows(value: ir.Value | None, graph: ir.Graph) -> bool:
    """Whether the shape starts with (1, tokens)."""
    shape, input_shape = value and value.shape, graph.inputs[0].shape
    return bool(shape and input_shape and len(shape) > 2 and shape[:2] == input_shape[:2])


def replace(old: ir.Value, new: ir.Value) -> None:
    new.shape, new.type = old.shape, old.type
    old.replace_all_uses_with(new, replace_graph_outputs=True)


def tidy(model: ir.Model) -> None:
    model.graph.sort()
    common.RemoveUnusedNodesPass()(model)


def save(model: ir.Model, folder: Path) -> Path:
    """Weights go to a file of their own, which onnxruntime maps instead of reading."""
    tidy(model)
    model = model.clone()
    # Traced shapes don't hold for cut or packed states, and onnxruntime would trust them.
    for node in model.graph:
        for value in node.outputs:
            value.shape = None
    common.ClearMetadataAndDocStringPass()(model)
    # A session may still map the previous file, which must not change under it.
    (folder / WEIGHTS_FILE).unlink(missing_ok=True)
    ir.save(model, folder / GRAPH_FILE, external_data=WEIGHTS_FILE)
    return folder / GRAPH_FILE
