"""Adding operators to an ONNX graph."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

TO_NCHW, TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]


class Chain:
    """Operators that each feed the next, starting from the tensor `source`."""

    def __init__(self, graph: onnx.GraphProto, source: str) -> None:
        self._graph, self._source = graph, source
        self._nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *constants: np.ndarray, **attributes: int | list[int]) -> "Chain":
        name = f"{self._source}_{len(self._nodes)}_{operator}"
        tensors = [numpy_helper.from_array(c, f"{name}_{i}") for i, c in enumerate(constants)]
        self._graph.initializer.extend(tensors)
        previous = self._nodes[-1].output[0] if self._nodes else self._source
        node = helper.make_node(operator, [previous, *(t.name for t in tensors)], [name], name)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self._nodes.append(node)
        return self

    def insert(self, result: str) -> None:
        """Name the last output, and place the operators straight after what they read."""
        self._nodes[-1].output[0] = result
        makers = [i for i, node in enumerate(self._graph.node) if self._source in node.output]
        for node in reversed(self._nodes):
            self._graph.node.insert(makers[0] + 1 if makers else 0, node)
