"""An FP32 body -> FP16, or explicit INT8 in the form that each target wants."""

import copy

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationMethod, QDQQuantizer, QuantType
from onnxruntime.quantization.calibrate import TensorsData

from scd_edge.export.calibration import Ranges


def to_fp16(body: onnx.ModelProto) -> onnx.ModelProto:
    model = copy.deepcopy(body)
    # ONNX fixes the type of Resize's scales.
    keep = {
        name for node in model.graph.node if node.op_type == "Resize" for name in node.input[1:]
    }
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and tensor.name not in keep:
            halved = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(halved, tensor.name))
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    return model


def to_cpu_int8(body: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """Unsigned activations and quantised outputs, so that whole chains run as integers."""
    return _quantised(
        body,
        ranges,
        QuantType.QUInt8,
        ["Conv", "Relu", "Add", "Resize"],
        # With 8-bit weights, x86 CPUs without VNNI overflow their 16-bit sums.
        seven_bit_weights=True,
        options={},
    )


def to_tensorrt_int8(body: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """Signed and symmetric, on the inputs of convolutions only. TensorRT refuses anything else."""
    return _quantised(
        body,
        ranges,
        QuantType.QInt8,
        ["Conv"],
        seven_bit_weights=False,
        options={
            "ActivationSymmetric": True,
            "QuantizeBias": False,
            "AddQDQPairToWeight": True,
            "OpTypesToExcludeOutputQuantization": ["Conv"],
        },
    )


def _quantised(
    body: onnx.ModelProto,
    ranges: Ranges,
    activations: QuantType,
    operators: list[str],
    seven_bit_weights: bool,
    options: dict[str, object],
) -> onnx.ModelProto:
    limits = {
        name: (np.array(low, np.float32), np.array(high, np.float32))
        for name, (low, high) in ranges.items()
    }
    quantiser = QDQQuantizer(
        onnx.shape_inference.infer_shapes(body),
        per_channel=True,
        reduce_range=seven_bit_weights,
        weight_qType=QuantType.QInt8,
        activation_qType=activations,
        tensors_range=TensorsData(CalibrationMethod.MinMax, limits),
        nodes_to_quantize=[],
        nodes_to_exclude=[],
        op_types_to_quantize=operators,
        extra_options={"WeightSymmetric": True, **options},
    )
    quantiser.quantize_model()
    quantiser.model.topological_sort()
    model = quantiser.model.model
    model.graph.ClearField("value_info")
    return model
