"""An exact rewrite that halves the time of an INT8 encoder's first convolution on a CPU.

ONNX Runtime's fast kernels need a multiple of four channels, and an image has three. But four
RGB pixels in a row are, in memory, one pixel of twelve channels, from which a wider filter makes
two output pixels at once.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from scd_edge.learning.export.chain import TO_NCHW, TO_NHWC, Chain

FOLDED_IMAGE_SHAPE = np.array([0, 0, -1, 12])


def can_fold_stem(graph: onnx.GraphProto) -> bool:
    """Only if the image goes to one convolution, as a second would get the folded image too."""
    conv = next(node for node in graph.node if node.op_type == "Conv")
    if sum(conv.input[0] in node.input for node in graph.node) > 1:
        return False
    attributes = {a.name: helper.get_attribute_value(a) for a in conv.attribute}
    return (attributes["strides"], attributes["pads"]) == ([2, 2], [1, 1, 1, 1])


def fold_stem(graph: onnx.GraphProto) -> None:
    """Make a Q/DQ graph's first convolution, 3x3 at stride 2, read the folded image."""
    conv = next(node for node in graph.node if node.op_type == "Conv")
    makers = {node.output[0]: node for node in graph.node}
    parameters = {name for operand in conv.input[1:] for name in makers[operand].input}
    for tensor in graph.initializer:
        if tensor.name in parameters:
            values = numpy_helper.to_array(tensor)
            folded = _folded_filters(values) if values.ndim == 4 else np.tile(values, 2)
            tensor.CopyFrom(numpy_helper.from_array(folded, tensor.name))
    conv.ClearField("attribute")
    conv.attribute.append(helper.make_attribute("strides", [2, 1]))
    conv.attribute.append(helper.make_attribute("pads", [1, 1, 1, 0]))

    quantise = next(node for node in graph.node if conv.output[0] in node.input)
    result, quantise.output[0] = quantise.output[0], "folded_stem"
    bias = next(t for t in graph.initializer if t.name == makers[conv.input[2]].input[0])
    # ONNX Runtime removes this round trip. Without it, OpenVINO runs the next layer in floats.
    scaling = [
        numpy_helper.to_array(next(t for t in graph.initializer if t.name == name))
        for name in quantise.input[1:]
    ]
    unfolded = Chain(graph, "folded_stem").add("DequantizeLinear", *scaling)
    unfolded.add("Transpose", perm=TO_NHWC).add("Reshape", np.array([0, 0, -1, bias.dims[0] // 2]))
    unfolded.add("Transpose", perm=TO_NCHW).add("QuantizeLinear", *scaling).insert(result)


def _folded_filters(filters: np.ndarray) -> np.ndarray:
    # Over two folded pixels, which are eight real ones, the outputs read columns 3-5 and 5-7.
    wide = np.concatenate([np.pad(filters, [(0, 0)] * 3 + [(left, 5 - left)]) for left in (3, 5)])
    # (filter, colour, row, folded pixel, place in it) -> (filter, place and colour, row, pixel)
    return wide.reshape(-1, 3, 3, 2, 4).transpose(0, 4, 1, 2, 3).reshape(-1, 12, 3, 2)
