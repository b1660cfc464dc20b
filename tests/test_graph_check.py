import onnx
import pytest

from scd_edge import ModelError
from scd_edge.learning.export.lint import check_for_tensorrt

QUANTISED = "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)"


def graph(nodes, constants="", kind="float", opset=19):
    return onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}]>'
        f"g ({kind}[1,2,2,2] x) => (float y) {constants and f'<{constants}>'} {{ {nodes} }}"
    )


@pytest.mark.parametrize(
    "model",
    [
        graph(QUANTISED, "float s = {0.1}, int8 z = {0}"),
        graph("y = Cast<to=1>(x)", kind="uint8"),
        graph('y = GridSample<mode="bilinear">(x, x)'),
    ],
)
def test_sound_graphs_pass(model):
    assert check_for_tensorrt(model) is None


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (graph("y = GridSample(x, x)", opset=20), "opset is 20"),
        (graph('y = GridSample<mode="linear">(x, x)'), "read as nearest"),
        (graph("h = Cast<to=10>(x) g = GridSample(h, x) y = Cast<to=1>(g)"), "different types"),
        (graph("b = BitwiseXor(x, x) y = Cast<to=1>(b)", kind="int32"), "not supported"),
        (graph("t = Transpose(x) y = Cast<to=1>(t)", kind="uint8"), "uses uint8"),
        (graph("b = Cast<to=9>(x) y = Cast<to=1>(b)", kind="uint8"), "uses uint8"),
        (graph("b = Cast<to=2>(x) y = Cast<to=1>(b)"), "uses uint8"),
        (graph("d = Cast<to=11>(x) y = Cast<to=1>(d)"), "FP64"),
        (graph("y = Resize<antialias=1>(x,, s)", "float[4] s = {1,1,2,2}"), "antialiased"),
        (graph(QUANTISED, "float s = {0.1}, uint8 z = {0}"), "not signed INT8"),
        (graph(QUANTISED, "float s = {0.1}, int8 z = {3}"), "not signed INT8"),
        (graph(QUANTISED, "float s = {0.0}, int8 z = {0}"), "not positive"),
        (graph(QUANTISED, "float[2] s = {1,1}, int8[2] z = {0,0}"), "by channel"),
        (
            graph("y = DequantizeLinear(b, s, z)", "int32 b = {1}, float s = {1}, int32 z = {0}"),
            "INT8",
        ),
    ],
)
def test_what_tensorrt_refuses_or_misreads_is_rejected(model, fault):
    with pytest.raises(ModelError, match=fault):
        check_for_tensorrt(model)
