"""PyTorch -> the bodies of the two graphs: FP32, NCHW, any height and width."""

import logging
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import onnx
import torch
from torch import Tensor, nn

from scd_edge.bundle import Part
from scd_edge.images import MAX_SIDE, MIN_SIDE, SIDE_STEP
from scd_edge.models import ChangeModel

OPSET = 19  # the newest that TensorRT 10.3 reads without silent errors
BODY_INPUT, BODY_OUTPUT = "body_input", "body_output"


def trace(network: ChangeModel) -> dict[Part, onnx.ModelProto]:
    cells_per_step = SIDE_STEP // network.cell_px
    return {
        "encoder": _trace(_Method(network, network.code_logits), 3, SIDE_STEP),
        "comparer": _trace(_Method(network, network.scores), network.code_bits, cells_per_step),
    }


class _Method(nn.Module):
    def __init__(self, network: ChangeModel, method: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.network, self._name = network, method.__name__

    def forward(self, values: Tensor) -> Tensor:
        return getattr(self.network, self._name)(values)


def _trace(module: nn.Module, channels: int, step: int) -> onnx.ModelProto:
    rows, columns = (
        torch.export.Dim(name, min=MIN_SIDE // SIDE_STEP, max=MAX_SIDE // SIDE_STEP)
        for name in ("rows", "columns")
    )
    with _quiet():
        program = torch.onnx.export(
            module.eval(),
            (torch.zeros(1, channels, 3 * step, 5 * step),),
            input_names=[BODY_INPUT],
            output_names=[BODY_OUTPUT],
            opset_version=OPSET,
            dynamic_shapes=({2: step * rows, 3: step * columns},),
            verbose=False,
        )
    assert program is not None
    return _tidied(program.model_proto)


def _tidied(model: onnx.ModelProto) -> onnx.ModelProto:
    """Name tensors by their place, so that stored INT8 ranges outlive a PyTorch upgrade.

    The exporter's notes go too: they hold source paths.
    """
    graph, counts, names = model.graph, Counter[str](), {}
    for node in graph.node:
        counts[node.op_type] += 1
        node.name = f"{node.op_type}{counts[node.op_type]}"
        if node.output[0] != BODY_OUTPUT:
            names[node.output[0]] = f"{node.name}_out"
            node.output[0] = f"{node.name}_out"
        node.input[:] = [names.get(name, name) for name in node.input]
    for item in (*graph.node, *graph.input, *graph.output, *graph.initializer):
        item.ClearField("metadata_props")
    graph.ClearField("metadata_props")
    graph.ClearField("value_info")
    model.ir_version = 9  # opset 19's own
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, which a user can do nothing about."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logger.setLevel(level)
