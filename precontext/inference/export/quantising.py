"""Int8 linear layers, after SmoothQuant (Xiao et al., 2022).

A few channels of a transformer's activations are far larger than the rest, and would take the
whole int8 range. Dividing each channel by a factor, and multiplying its weights by the same,
changes no result and moves part of that spread into the weights, which have a scale a column.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx_ir as ir

from precontext.inference.export.graphs import (
    Array,
    Builder,
    constant_of,
    operand,
    replace,
    save,
    tidy,
    weights_of,
)
from precontext.inference.onnx_embedder import open_session, packed_feed, takes_positions
from precontext.inference.scoring import Feed

# The share of the spread that moves into the weights.
_ALPHA = 0.6
# Some models put values a thousand times the usual size in one channel, which no factor can
# even out. Keeping those few in float32 cuts the default model's error to a third.
_MASSIVE_RATIO = 50
_MOST_MASSIVE_CHANNELS = 8


def shrink_token_table(model: ir.Model) -> None:
    """Stores the token embeddings, most of a multilingual model's size, as int8 rows."""
    build, input_ids = Builder(model.graph), model.graph.inputs[0]
    for node in list(model.graph):
        table = constant_of(node.inputs[0]) if node.op_type == "Gather" else None
        if table is not None and node.inputs[1] is input_ids:
            rounded, scales = _rounded(table, bits=8, axis=1)
            rows = build("Cast", build("Gather", rounded, input_ids), to=ir.DataType.FLOAT)
            replace(node.outputs[0], build("Mul", rows, build("Gather", scales, input_ids)))


def smooth(model: ir.Model, samples: Iterable[Feed], folder: Path, threads: int) -> None:
    """Evens out the channels that linear layers read, as they are on the samples' token ids."""
    build = Builder(model.graph)
    peaks = _measure_peaks(model, samples, folder, threads)
    # From the last layer back, since each step replaces what later layers read.
    for states, layers in reversed(_layers_by_input(model.graph).items()):
        matrices = [weights for layer in layers if (weights := weights_of(layer)) is not None]
        weight_peaks = np.abs(np.hstack(matrices)).max(axis=1)
        factors = _floored(peaks[states]) ** _ALPHA / _floored(weight_peaks) ** (1 - _ALPHA)
        massive = _massive_channels(peaks[states])
        factors[massive] = 1000 * peaks[states][massive]  # Too small to affect the int8 range.
        folded = len(states.uses()) == len(layers) and _divide_at_source(build, states, factors)
        smoothed = states if folded else build("Mul", states, 1 / factors)
        for layer, weights in zip(layers, matrices, strict=True):
            product = _multiply(build, smoothed, weights * factors[:, None], massive)
            replace(layer.outputs[0], product)
    tidy(model)


def quantise(model: ir.Model, weight_bits: int) -> None:
    """Activations get their range from each text as it runs, so nothing is ever clipped."""
    build = Builder(model.graph)
    for states, layers in _layers_by_input(model.graph).items():
        levels, scale, zero = build.node("DynamicQuantizeLinear", states, outputs=3).outputs
        for layer in layers:
            weights = weights_of(layer)
            assert weights is not None
            rounded, (scales,) = _rounded(weights, weight_bits, axis=0)
            output, bias = _with_bias(layer.outputs[0], len(scales))
            inputs = (levels, rounded, scale, scales, zero, None, bias)
            replace(output, build("com.microsoft::MatMulIntegerToFloat", *inputs))


def _rounded(matrix: Array, bits: int, axis: int) -> tuple[Array, Array]:
    """Whole numbers, and the scale that those along the axis share."""
    peaks = np.abs(matrix).max(axis=axis, keepdims=True)
    scales = np.maximum(peaks, 1e-12) / (2 ** (bits - 1) - 1)
    return np.round(matrix / scales).astype(np.int8), scales


def _layers_by_input(graph: ir.Graph) -> dict[ir.Value, list[ir.Node]]:
    layers: dict[ir.Value, list[ir.Node]] = {}
    for node in graph:
        if weights_of(node) is not None:
            layers.setdefault(operand(node), []).append(node)
    return layers


def _measure_peaks(
    model: ir.Model, samples: Iterable[Feed], folder: Path, threads: int
) -> dict[ir.Value, Array]:
    """The largest magnitude in each channel of each linear layer's input."""
    tidy(model)
    probe = model.clone()
    build = Builder(probe.graph)
    probe.graph.outputs.clear()
    for states in _layers_by_input(probe.graph):
        peak = build("ReduceMax", build("Flatten", build("Abs", states), axis=-1), [0], keepdims=0)
        peak.dtype = ir.DataType.FLOAT
        probe.graph.outputs.append(peak)
    inputs = list(_layers_by_input(model.graph))
    session = open_session(save(probe, folder), threads)
    if takes_positions(session):
        samples = [packed_feed(feed["input_ids"].tolist()) for feed in samples]
    runs = [session.run(None, feed) for feed in samples]
    return {states: np.max([run[i] for run in runs], axis=0) for i, states in enumerate(inputs)}


def _floored(peaks: Array) -> Array:
    """A channel that the samples left quiet may be loud on other text, so it is not magnified."""
    floored: Array = np.maximum(peaks, np.median(peaks) + 1e-8)
    return floored


def _massive_channels(peaks: Array) -> Array:
    largest = np.argsort(peaks)[-_MOST_MASSIVE_CHANNELS:]
    massive: Array = largest[peaks[largest] > _MASSIVE_RATIO * np.median(peaks)]
    return massive


def _multiply(build: Builder, states: ir.Value, weights: Array, massive: Array) -> ir.Value:
    """The product, with the massive channels' part in a form that `quantise` leaves alone."""
    if not massive.size:
        return build("MatMul", states, weights)
    ordinary = weights.copy()
    ordinary[massive] = 0
    exact = build("Gather", states, massive, axis=-1)
    exact = build("com.microsoft::FusedMatMul", exact, weights[massive])
    return build("Add", build("MatMul", states, ordinary), exact)


def _divide_at_source(build: Builder, states: ir.Value, factors: Array) -> bool:
    """Folds the division into the weights that make these states, if there are such."""
    node = states.producer()
    if node is None:
        return False
    if node.op_type == "Mul":
        return any(
            value.shape == states.shape
            and len(value.uses()) == 1
            and _divide_at_source(build, value, factors)
            for value in (operand(node, 0), operand(node, 1))
        )
    if node.op_type in ("Attention", "If"):
        # Attention only mixes tokens, so each of its channels follows the same one of its values.
        readers = len(node.attributes) if node.op_type == "If" else 1
        attention = node.attributes["then_branch"].as_graph()[-1] if readers > 1 else node
        values = operand(attention, 2)
        return (
            len(values.uses()) == readers
            and (weights := weights_of(values.producer())) is not None
            and weights.shape[1] == len(factors)
            and _divide_at_source(build, values, factors)
        )
    if node.op_type not in ("LayerNormalization", "MatMul"):
        return False
    parameters = [constant_of(value) for value in node.inputs[1:]]
    divided = [parameter / factors for parameter in parameters if parameter is not None]
    if len(divided) < len(parameters):
        return False
    for index, parameter in enumerate(divided, start=1):
        node.replace_input_with(index, build.constant(parameter))
    return True


def _with_bias(output: ir.Value, width: int) -> tuple[ir.Value, Array | None]:
    """A linear layer's result after its bias, and that bias."""
    if len(output.uses()) == 1 and (add := output.consumers()[0]).op_type == "Add":
        bias = constant_of(add.inputs[1])
        if bias is not None and bias.shape == (width,):
            return add.outputs[0], bias
    return output, None
