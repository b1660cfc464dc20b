"""Finished graphs: a body at its precision, between ends that take and give bytes in NHWC.

encoder:  image (1, height, width, 3)          -> bits (1, rows, columns, bits)
comparer: differences (1, rows, columns, bits) -> score (1, score_rows, score_columns)
"""

import copy

import numpy as np
import onnx
from onnx import TensorProto, helper

from scd_edge.bundle import Part, Target
from scd_edge.export.calibration import Calibration, Ranges
from scd_edge.export.chain import TO_NCHW, TO_NHWC, Chain
from scd_edge.export.precision import to_cpu_int8, to_fp16, to_tensorrt_int8
from scd_edge.export.stem import FOLDED_IMAGE_SHAPE, fold_stem
from scd_edge.export.tracing import BODY_INPUT, BODY_OUTPUT
from scd_edge.spec import ModelSpec, Precision


def build_graph(
    body: onnx.ModelProto,
    part: Part,
    spec: ModelSpec,
    target: Target,
    precision: Precision,
    calibration: Calibration | None,
) -> bytes:
    mean, std = (spec.pixel_mean, spec.pixel_std) if part == "encoder" else (0, 1)
    if precision != "int8":
        model = to_fp16(body) if precision == "fp16" else copy.deepcopy(body)
        _add_float_ends(model.graph, part, mean, std)
    else:
        assert calibration is not None
        if target == "tensorrt":
            model = to_tensorrt_int8(body, calibration.ranges[part])
            _add_float_ends(model.graph, part, mean, std)
        else:
            model = _all_integer(body, part, calibration.ranges[part], mean, std)
    _declare_ends(model.graph, part, spec.code_bits)
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()


def _add_float_ends(graph: onnx.GraphProto, part: Part, mean: int, std: int) -> None:
    # TensorRT allows nothing on uint8 but a cast from or to a float.
    float_type = graph.input[0].type.tensor_type.elem_type
    dtype = helper.tensor_dtype_to_np_dtype(float_type)
    front = Chain(graph, "image" if part == "encoder" else "differences").add("Cast", to=float_type)
    if part == "encoder":
        front.add("Sub", np.array(mean, dtype)).add("Div", np.array(std, dtype))
    front.add("Transpose", perm=TO_NCHW).insert(BODY_INPUT)

    back = Chain(graph, BODY_OUTPUT)
    if part == "encoder":
        back.add("Greater", np.array(0, dtype)).add("Cast", to=float_type)
        back.add("Transpose", perm=TO_NHWC).add("Cast", to=TensorProto.UINT8).insert("bits")
    else:
        back.add("Cast", to=TensorProto.FLOAT).insert("score")


def _all_integer(
    body: onnx.ModelProto, part: Part, ranges: Ranges, mean: int, std: int
) -> onnx.ModelProto:
    """INT8 for a CPU, with no pass over the image or the bits in floating point."""
    # With this range the input's quantised form is the caller's own bytes.
    ranges = ranges | {BODY_INPUT: (-mean / std, (255 - mean) / std)}
    if part == "encoder":
        ranges[BODY_OUTPUT] = (0, 0.1)  # only the sign matters: negatives become 0
    model = to_cpu_int8(body, ranges)
    graph = model.graph

    quantise = next(node for node in graph.node if BODY_INPUT in node.input)
    graph.node.remove(quantise)
    if part == "encoder":
        fold_stem(graph)
        front = Chain(graph, "image").add("Reshape", FOLDED_IMAGE_SHAPE)
        front.add("Transpose", perm=TO_NCHW).insert(quantise.output[0])
        dequantise = next(node for node in graph.node if BODY_OUTPUT in node.output)
        graph.node.remove(dequantise)
        back = Chain(graph, dequantise.input[0]).add("Transpose", perm=TO_NHWC)
        back.add("Clip", np.array(0, np.uint8), np.array(1, np.uint8)).insert("bits")
    else:
        Chain(graph, "differences").add("Transpose", perm=TO_NCHW).insert(quantise.output[0])
        Chain(graph, BODY_OUTPUT).add("Identity").insert("score")
    return model


def _declare_ends(graph: onnx.GraphProto, part: Part, code_bits: int) -> None:
    value = helper.make_tensor_value_info
    grid: list[int | str] = [1, "rows", "columns", code_bits]
    if part == "encoder":
        graph.input[0].CopyFrom(value("image", TensorProto.UINT8, [1, "height", "width", 3]))
        graph.output[0].CopyFrom(value("bits", TensorProto.UINT8, grid))
    else:
        graph.input[0].CopyFrom(value("differences", TensorProto.UINT8, grid))
        graph.output[0].CopyFrom(
            value("score", TensorProto.FLOAT, [1, "score_rows", "score_columns"])
        )
