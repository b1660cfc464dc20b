"""What TensorRT 10.3 refuses, or worse, reads wrongly without a word."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from scd_edge.errors import ModelError
from scd_edge.learning.export.tracing import OPSET, element_types

UNSUPPORTED = {
    *("BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor"),
    *("ConvInteger", "DynamicQuantizeLinear", "MatMulInteger", "QLinearConv", "QLinearMatMul"),
}
FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16)
QUANTISERS = ("QuantizeLinear", "DequantizeLinear")


def check_for_tensorrt(model: onnx.ModelProto) -> None:
    if fault := next(_faults(model), None):
        raise ModelError(f"TensorRT 10.3 would not run this graph correctly: {fault}; change that")


def _faults(model: onnx.ModelProto) -> Iterator[str]:
    for entry in model.opset_import:
        # From opset 20, GridSample's "linear" is silently read as "nearest".
        if entry.domain == "" and entry.version > OPSET:
            yield f"its opset is {entry.version}, above {OPSET}"
    graph, types = model.graph, element_types(model)
    if any(tensor.data_location == TensorProto.EXTERNAL for tensor in graph.initializer):
        yield "its weights are in another file"
    constants = {tensor.name: tensor for tensor in graph.initializer}
    ends = {value.name for value in (*graph.input, *graph.output)}
    for node in graph.node:
        faults = [*_operator_faults(node, types), *_byte_faults(node, types, ends)]
        if node.op_type in QUANTISERS:
            faults = [*_quantiser_faults(node, types, constants), *faults]
        yield from (f"{node.op_type} {node.name!r} {fault}" for fault in faults)


def _operator_faults(node: onnx.NodeProto, types: dict[str, int]) -> Iterator[str]:
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    if node.domain or node.op_type in UNSUPPORTED:
        yield "is not supported"
    if node.op_type == "Resize" and (
        attributes.get("antialias") or attributes.get("mode") == b"cubic"
    ):
        yield "is cubic or antialiased"
    if node.op_type == "GridSample":
        if attributes.get("mode", b"bilinear") not in (b"bilinear", b"nearest", b"bicubic"):
            yield "has a mode that would be read as nearest"
        if types.get(node.input[0]) != types.get(node.input[1]):
            yield "has data and a grid of different types"
    if any(types.get(name) == TensorProto.DOUBLE for name in (*node.input, *node.output)):
        yield "computes in FP64"


def _byte_faults(node: onnx.NodeProto, types: dict[str, int], ends: set[str]) -> Iterator[str]:
    names = [name for name in (*node.input, *node.output) if name]
    for name in (name for name in names if types.get(name) == TensorProto.UINT8):
        is_float_cast = node.op_type == "Cast" and any(types.get(n) in FLOATS for n in names)
        if not (is_float_cast and name in ends):
            yield "uses uint8, other than to cast a graph's input or output from or to floats"


def _quantiser_faults(
    node: onnx.NodeProto, types: dict[str, int], constants: dict[str, TensorProto]
) -> Iterator[str]:
    if len(node.input) < 3 or not set(node.input[1:]) <= set(constants):
        yield "needs a constant scale and zero point"
        return
    scale, zero_point = (numpy_helper.to_array(constants[name]) for name in node.input[1:])
    # uint8 builds with only a warning, and loses half of its range.
    if zero_point.dtype != np.int8 or zero_point.any():
        yield "is not signed INT8 with a zero point of 0"
    if not (np.isfinite(scale) & (scale > 0)).all():
        yield "has a scale that is not positive"
    if node.op_type == "QuantizeLinear":
        if scale.size > 1 and node.input[0] not in constants:
            yield "quantises activations by channel"
        if types.get(node.input[0]) != types.get(node.input[1]):
            yield "has data and a scale of different types"
