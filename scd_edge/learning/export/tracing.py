"""PyTorch -> the bodies of the two graphs: FP32, for any height and width."""

import logging
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from scd_edge.inference.bundle import COMPARER_INPUTS, Part
from scd_edge.io.images import MAX_SIDE, MIN_SIDE, SIDE_STEP
from scd_edge.learning.models.base import ChangeModel, DescribingModel, HashModel

OPSET = 19  # the newest that TensorRT 10.3 reads without silent errors
BODY_INPUT, BODY_OUTPUT = "body_input", "body_output"
HEAVY_OPERATORS = ("Conv", "MatMul")
EXAMPLE_SIZES = (3, 5)  # in steps of 32 pixels


def trace(network: ChangeModel) -> dict[Part, onnx.ModelProto]:
    rows, columns = (
        torch.export.Dim(name, min=MIN_SIDE // SIDE_STEP, max=MAX_SIDE // SIDE_STEP)
        for name in ("rows", "columns")
    )
    step, channels = SIDE_STEP // network.cell_px, network.channels
    pixels = [1, 3, SIDE_STEP * rows, SIDE_STEP * columns]
    bodies: dict[Part, onnx.ModelProto] = {
        "encoder": _trace(_Method(network, network.features), [BODY_INPUT], pixels)
    }
    if network.dated:
        earlier = _Method(network, network.before_features)
        bodies["before_encoder"] = _trace(earlier, [BODY_INPUT], pixels)
    if isinstance(network, HashModel):
        grid = [1, channels, step * rows, step * columns]
        bodies["comparer"] = _trace(_Method(network, network.scores), [BODY_INPUT], grid)
    else:
        grid, names = [1, step * rows, step * columns, channels], COMPARER_INPUTS["vectors"]
        method = network.describe if isinstance(network, DescribingModel) else network.compare
        bodies["comparer"] = _trace(_Method(network, method), names, grid)
    return bodies


def element_types(model: onnx.ModelProto) -> dict[str, int]:
    """Each tensor's type, as a TensorProto constant."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    values = (*graph.input, *graph.value_info, *graph.output)
    types: dict[str, int] = {value.name: value.type.tensor_type.elem_type for value in values}
    return types | {tensor.name: tensor.data_type for tensor in graph.initializer}


def exact_nodes(body: onnx.ModelProto) -> set[str]:
    """The nodes that stay FP32: they cost next to nothing, and a low precision harms them.

    These are the norms and distances after the last convolution or matrix product, and a warp
    with the arithmetic of its coordinates.
    """
    exact, feeds_heavy, feeds_grid = set(), set[str](), set[str]()
    for node in reversed(body.graph.node):
        is_heavy = node.op_type in HEAVY_OPERATORS
        makes_grid = not is_heavy and feeds_grid.intersection(node.output)
        if makes_grid or node.op_type == "GridSample":
            feeds_grid.update(node.input if makes_grid else node.input[1:])
            exact.add(node.name)
        if is_heavy or feeds_heavy.intersection(node.output):
            feeds_heavy.update(node.input)
        else:
            exact.add(node.name)
    return exact


class _Method(nn.Module):
    def __init__(self, network: ChangeModel, method: Callable[..., Tensor]) -> None:
        super().__init__()
        self.network, self._name = network, method.__name__

    def forward(self, *values: Tensor) -> Tensor:
        return getattr(self.network, self._name)(*values)


def _trace(module: nn.Module, names: Sequence[str], shape: list[Any]) -> onnx.ModelProto:
    """Each input has `shape`, whose entries are numbers or free sizes."""
    free = {axis: size for axis, size in enumerate(shape) if not isinstance(size, int)}
    examples = iter(EXAMPLE_SIZES)
    example = [size.fn(next(examples)) if axis in free else size for axis, size in enumerate(shape)]
    with _quiet():
        program = torch.onnx.export(
            module.eval(),
            tuple(torch.zeros(example) for _ in names),
            input_names=list(names),
            output_names=[BODY_OUTPUT],
            opset_version=OPSET,
            dynamic_shapes=(tuple(free for _ in names),),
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
        for index, name in enumerate(node.output):
            if name != BODY_OUTPUT:
                names[name] = node.output[index] = f"{node.name}_out{index or ''}"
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
