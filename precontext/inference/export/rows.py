"""Which token each row of the states is, when texts share a run or only their starts are kept."""

import functools

import numpy as np
import onnx_ir as ir

from precontext.inference.export.graphs import Builder
from precontext.inference.manifest import POSITIONS

# Further than any two tokens of one text are apart.
_TEXT_SPAN = 1 << 20

Kept = int | None
"""How many tokens from the start of each text have a row. None stands for all."""


class Rows:
    """With `packed`, texts follow each other in a run, and a second input says where they start."""

    def __init__(self, graph: ir.Graph, packed: bool) -> None:
        self.packed = packed
        build = Builder(graph)
        self._node = functools.cache(build)  # Layers share what they need alike.
        self.count = build("Shape", graph.inputs[0], start=1)
        numbers = build("Unsqueeze", build("Range", 0, build("Squeeze", self.count), 1), [0])
        self.positions = self._places = numbers
        if packed:
            self.positions = ir.val(POSITIONS, ir.DataType.INT64, graph.inputs[0].shape)
            graph.inputs.append(self.positions)
            starts = build("Sub", numbers, self.positions)
            self._places = build("Add", build("Mul", starts, 2 * _TEXT_SPAN), self.positions)
        self.positions.shape = graph.inputs[0].shape

    def cut(self, states: ir.Value, kept: Kept, to: Kept) -> ir.Value:
        if to is None or to == kept:
            return states
        wanted = self._node("Less", self.cut(self.positions, None, kept), to)
        return self._node("Compress", states, self._node("Reshape", wanted, (-1,)), axis=1)

    def places(self, kept: Kept) -> ir.Value:
        """Positions on a line on which the texts lie far apart, of shape (1, rows)."""
        return self.cut(self._places, None, kept)

    def mask(self, queries: ir.Value, keys: ir.Value, reach: int | None) -> ir.Value | None:
        """Between places of shape (blocks, rows). None if every query may see every key."""
        if reach is None and not self.packed:
            return None
        node = self._node
        offsets = node("Sub", node("Unsqueeze", queries, (1, 3)), node("Unsqueeze", keys, (1, 2)))
        seen = node("LessOrEqual", node("Abs", offsets), _TEXT_SPAN if reach is None else reach)
        return node("Where", seen, np.float32(0), np.float32(-1e30))
