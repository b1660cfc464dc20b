"""An FP32 body -> FP16, or explicit INT8 in the form that each target wants."""

import copy
from collections import Counter
from typing import Literal

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from scd_edge.inference.backends.onnx_runtime import import_onnxruntime
from scd_edge.learning.export.calibration import Ranges
from scd_edge.learning.export.tracing import element_types, exact_nodes
from scd_edge.learning.models.rounding import round_filters

# One of these left in floats between two convolutions costs a round trip out of INT8.
CPU_INTEGER_OPERATORS = [
    *("Conv", "Relu", "LeakyRelu", "Add", "Mul", "Sigmoid", "Resize", "MaxPool"),
    *("Concat", "Split", "Reshape", "Transpose"),
]
# Their attributes fix the type of what they give.
OWN_TYPE_OPERATORS = ("Cast", "ConstantOfShape")


def to_fp16(body: onnx.ModelProto) -> onnx.ModelProto:
    """Its inputs, its output and its exact nodes stay FP32."""
    model, types, exact = copy.deepcopy(body), element_types(body), exact_nodes(body)
    graph = model.graph
    constants = {tensor.name: tensor for tensor in body.graph.initializer}
    nodes: list[onnx.NodeProto] = []
    present = {value.name for value in graph.input}
    graph.ClearField("initializer")

    def available(name: str, half: bool) -> str:
        wanted = f"{name}_fp16" if half and types.get(name) == TensorProto.FLOAT else name
        if wanted and wanted not in present:
            present.add(wanted)
            if name in constants:
                values = numpy_helper.to_array(constants[name])
                values = values if wanted == name else values.astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(values, wanted))
            else:
                source, to = (
                    (name, TensorProto.FLOAT16) if half else (f"{name}_fp16", TensorProto.FLOAT)
                )
                nodes.append(helper.make_node("Cast", [source], [wanted], wanted, to=to))
        return wanted

    for node in map(copy.deepcopy, body.graph.node):
        half = node.name not in exact and node.op_type not in OWN_TYPE_OPERATORS
        # ONNX fixes the type of Resize's scales.
        node.input[:] = [
            available(name, half and not (node.op_type == "Resize" and index))
            for index, name in enumerate(node.input)
        ]
        if half:
            node.output[:] = [
                f"{n}_fp16" if types[n] == TensorProto.FLOAT else n for n in node.output
            ]
        present.update(node.output)
        nodes.append(node)
    available(graph.output[0].name, half=False)
    graph.ClearField("node")
    graph.node.extend(nodes)
    return model


def to_cpu_int8(body: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """Unsigned activations and quantised outputs, so that whole chains run as integers."""
    return _quantised(
        body,
        _narrowed_by_clips(body, ranges),
        "QUInt8",
        CPU_INTEGER_OPERATORS,
        # With 8-bit weights, x86 CPUs without VNNI overflow their 16-bit sums.
        seven_bit_weights=True,
        options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
    )


def to_tensorrt_int8(body: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """Signed and symmetric, on the inputs of layers with weights. TensorRT takes no other."""
    return _quantised(
        body,
        ranges,
        "QInt8",
        ["Conv"],
        seven_bit_weights=False,
        options={
            "ActivationSymmetric": True,
            "QuantizeBias": False,
            "AddQDQPairToWeight": True,
            "OpTypesToExcludeOutputQuantization": ["Conv", "MatMul"],
        },
    )


def _quantised(
    body: onnx.ModelProto,
    ranges: Ranges,
    activations: Literal["QInt8", "QUInt8"],
    operators: list[str],
    seven_bit_weights: bool,
    options: dict[str, object],
) -> onnx.ModelProto:
    import_onnxruntime()
    from onnxruntime.quantization import CalibrationMethod, QDQQuantizer, QuantType
    from onnxruntime.quantization.calibrate import TensorsData

    limits = {
        name: (np.array(low, np.float32), np.array(high, np.float32))
        for name, (low, high) in ranges.items()
    }
    quantiser = QDQQuantizer(
        onnx.shape_inference.infer_shapes(_rounded(body, 64 if seven_bit_weights else 127)),
        per_channel=True,
        reduce_range=seven_bit_weights,
        weight_qType=QuantType.QInt8,
        activation_qType=QuantType[activations],
        tensors_range=TensorsData(CalibrationMethod.MinMax, limits),
        nodes_to_quantize=[],
        nodes_to_exclude=list((exact_nodes(body) | _around_products(body)) - _linear_layers(body)),
        op_types_to_quantize=[*operators, "MatMul"],
        extra_options={"WeightSymmetric": True, **options},
    )
    quantiser.quantize_model()
    quantiser.model.topological_sort()
    model = quantiser.model.model
    model.graph.ClearField("value_info")
    return model


def _narrowed_by_clips(body: onnx.ModelProto, ranges: Ranges) -> Ranges:
    """What is only ever clipped needs no wider range than the clip leaves.

    On a wider and so coarser grid, OpenVINO would also round the clip's limits inwards.
    """
    uses = Counter(name for node in body.graph.node for name in node.input)
    clips = (n for n in body.graph.node if n.op_type == "Clip" and uses[n.input[0]] == 1)
    return ranges | {n.input[0]: ranges[n.output[0]] for n in clips if n.output[0] in ranges}


def _linear_layers(body: onnx.ModelProto) -> set[str]:
    """The products with one matrix of weights. They take integers, and give floats."""
    weights = {tensor.name for tensor in body.graph.initializer if len(tensor.dims) == 2}
    return {n.name for n in body.graph.node if n.op_type == "MatMul" and n.input[1] in weights}


def _around_products(body: onnx.ModelProto) -> set[str]:
    """What lies between a matrix product and the nearest convolutions.

    Attention and correlation run in floats, so rounding these would only cost time and precision.
    """
    found = set()
    for downstream in (True, False):
        reached = set[str]()
        for node in body.graph.node if downstream else reversed(body.graph.node):
            near, far = (node.input, node.output) if downstream else (node.output, node.input)
            if node.op_type == "MatMul" or (node.op_type != "Conv" and reached.intersection(near)):
                reached.update(far)
                found.add(node.name)
    return found


def _rounded(body: onnx.ModelProto, levels: int) -> onnx.ModelProto:
    """Weights already on the quantiser's grid, which leaves it nothing to round."""
    model = copy.deepcopy(body)
    filters = {node.input[1] for node in model.graph.node if node.op_type == "Conv"}
    for tensor in model.graph.initializer:
        if tensor.name in filters:
            integers, scale = round_filters(numpy_helper.to_array(tensor), levels)
            tensor.CopyFrom(numpy_helper.from_array(integers * scale, tensor.name))
    return model
