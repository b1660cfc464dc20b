"""Finished graphs: a body at its precision, between ends in NHWC.

encoder:  image (1, height, width, 3) -> bits or vectors (1, rows, columns, channels)
comparer: differences of bits, or vectors before and after -> score (1, score_rows, score_columns)

A describing model's `score` is (1, 7, score_rows, score_columns).
"""

import copy

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from scd_edge.inference.bundle import COMPARER_INPUTS, Part, Target
from scd_edge.inference.spec import DIRECTIONS, LABELS, ModelSpec, Precision
from scd_edge.learning.export.calibration import Calibration, Ranges
from scd_edge.learning.export.chain import TO_NCHW, TO_NHWC, Chain
from scd_edge.learning.export.lint import check_for_tensorrt
from scd_edge.learning.export.precision import to_cpu_int8, to_fp16, to_tensorrt_int8
from scd_edge.learning.export.stem import FOLDED_IMAGE_SHAPE, can_fold_stem, fold_stem
from scd_edge.learning.export.tracing import BODY_INPUT, BODY_OUTPUT


def build_graph(
    body: onnx.ModelProto,
    part: Part,
    spec: ModelSpec,
    target: Target,
    precision: Precision,
    calibration: Calibration | None,
) -> bytes:
    ranges = calibration.ranges[part] if calibration and precision == "int8" else None
    part = "encoder" if part == "before_encoder" else part  # their ends are the same
    if ranges and target == "cpu":
        model = _all_integer(body, part, spec, ranges)
    else:
        if ranges:
            model = to_tensorrt_int8(body, ranges)
        else:
            model = to_fp16(body) if precision == "fp16" else copy.deepcopy(body)
        _add_float_front(model.graph, part, spec)
        _add_float_back(model.graph, part, spec)
    _declare_ends(model.graph, part, spec)
    onnx.checker.check_model(model, full_check=True)
    if target == "tensorrt":
        check_for_tensorrt(model)
    return model.SerializeToString()


def _add_float_front(graph: onnx.GraphProto, part: Part, spec: ModelSpec) -> None:
    # TensorRT allows nothing on uint8 but a cast from or to a float.
    if part == "encoder":
        front = Chain(graph, "image").add("Cast", to=TensorProto.FLOAT)
        front.add("Sub", np.array(spec.pixel_mean, np.float32))
        front.add("Div", np.array(spec.pixel_std, np.float32))
    elif spec.signature == "bits":
        front = Chain(graph, "differences").add("Cast", to=TensorProto.FLOAT)
    else:
        return
    front.add("Transpose", perm=TO_NCHW).insert(BODY_INPUT)


def _add_float_back(graph: onnx.GraphProto, part: Part, spec: ModelSpec) -> None:
    back = Chain(graph, BODY_OUTPUT)
    if (part, spec.signature) == ("encoder", "bits"):
        back.add("Greater", np.array(0, np.float32)).add("Cast", to=TensorProto.FLOAT)
        back.add("Transpose", perm=TO_NHWC).add("Cast", to=TensorProto.UINT8).insert("bits")
    else:
        back.add("Identity").insert("vectors" if part == "encoder" else "score")


def _all_integer(
    body: onnx.ModelProto, part: Part, spec: ModelSpec, ranges: Ranges
) -> onnx.ModelProto:
    """INT8 for a CPU, with no pass over the image or the bits in floating point."""
    mean, std = (spec.pixel_mean, spec.pixel_std) if part == "encoder" else (0, 1)
    if (part, spec.signature, body.graph.node[0].op_type) == ("comparer", "bits", "Conv"):
        # At a scale of 1, OpenVINO drops the quantiser and runs this layer in floats.
        body, std = _with_first_filters_times(body, 255), 255
    ends_in_integers = body.graph.node[-1].op_type == "Conv"
    gives_bits = (part, spec.signature) == ("encoder", "bits") and ends_in_integers
    # With this range the input's quantised form is the caller's own bytes.
    ranges = ranges | {BODY_INPUT: (-mean / std, (255 - mean) / std)}
    if gives_bits:
        ranges[BODY_OUTPUT] = (0, 0.1)  # only the sign matters: negatives become 0
    model = to_cpu_int8(body, ranges)
    graph = model.graph

    quantisers = (node for node in graph.node if node.op_type == "QuantizeLinear")
    if quantise := next((node for node in quantisers if BODY_INPUT in node.input), None):
        scaling = {t.name: t for t in graph.initializer if t.name in quantise.input}
        front = Chain(graph, "image" if part == "encoder" else "differences")
        if part == "encoder" and can_fold_stem(graph):
            fold_stem(graph)
            front.add("Reshape", FOLDED_IMAGE_SHAPE)
        # This only undoes the quantiser, but without that OpenVINO runs the first layer in floats.
        scale, zero_point = (numpy_helper.to_array(scaling[name]) for name in quantise.input[1:])
        front.add("Transpose", perm=TO_NCHW).add("DequantizeLinear", scale, zero_point)
        front.insert(BODY_INPUT)
    else:
        _add_float_front(graph, part, spec)
    if gives_bits:
        dequantise = next(node for node in graph.node if BODY_OUTPUT in node.output)
        graph.node.remove(dequantise)
        back = Chain(graph, dequantise.input[0]).add("Transpose", perm=TO_NHWC)
        back.add("Clip", np.array(0, np.uint8), np.array(1, np.uint8)).insert("bits")
    else:
        _add_float_back(graph, part, spec)
    return model


def _with_first_filters_times(body: onnx.ModelProto, factor: float) -> onnx.ModelProto:
    model = copy.deepcopy(body)
    filters = next(t for t in model.graph.initializer if t.name == model.graph.node[0].input[1])
    filters.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(filters) * factor, filters.name))
    return model


def _declare_ends(graph: onnx.GraphProto, part: Part, spec: ModelSpec) -> None:
    value = helper.make_tensor_value_info
    element = TensorProto.UINT8 if spec.signature == "bits" else TensorProto.FLOAT
    grid: list[int | str] = [1, "rows", "columns", spec.channels]
    if part == "encoder":
        inputs = [value("image", TensorProto.UINT8, [1, "height", "width", 3])]
        output = value(spec.signature, element, grid)
    else:
        inputs = [value(name, element, grid) for name in COMPARER_INPUTS[spec.signature]]
        maps = [1 + len(DIRECTIONS) + len(LABELS)] if spec.confidence else []
        output = value("score", TensorProto.FLOAT, [1, *maps, "score_rows", "score_columns"])
    for declared, wanted in zip([*graph.input, *graph.output], [*inputs, output], strict=True):
        declared.CopyFrom(wanted)
