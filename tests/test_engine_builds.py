"""Our own parse-and-build code on NVIDIA's TensorRT-RTX, which builds without a GPU."""

from itertools import product

import onnx
import pytest

from scd_edge import ModelError
from scd_edge.inference.backends.onnx_runtime_cuda import as_opset_18
from scd_edge.inference.backends.tensor_rt.builder import build_plan
from scd_edge.inference.bundle import Bundle, input_shape
from scd_edge.inference.catalogue import SHIPPED
from scd_edge.learning.export.calibration import calibrate
from scd_edge.learning.export.graphs import build_graph
from scd_edge.learning.export.samples import drawn_pairs
from scd_edge.learning.export.tracing import trace
from scd_edge.learning.models import MODELS, sfsl
from scd_edge.learning.models.checkpoint import untrained_checkpoint

trt = pytest.importorskip("tensorrt_rtx_bindings", reason="TensorRT-RTX is for x86-64 Linux")
OTHER_FORMS = [
    ("hashscd", {"backbone": "vgg16", "bits": 16}),
    ("hashscd", {"backbone": "dinov2"}),
    ("dr-tanet", {"scope": 3, "chva": False, "pixels": "imagenet"}),
]
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # RTX has no timing cache


def build(graph, spec, part, folder):
    return build_plan(trt, graph, input_shape(spec, part, (672, 384)), folder / "timings")


@pytest.mark.parametrize("part", ["encoder", "comparer"])
def test_the_shipped_bundle_builds(part, tmp_path):
    bundle = Bundle(SHIPPED / "scd-nano")
    assert len(build(bundle.graph("tensorrt", part), bundle.manifest.model, part, tmp_path)) > 1e4


def test_a_graph_that_cannot_be_parsed_is_reported(tmp_path):
    with pytest.raises(ModelError, match="cannot read the graph"):
        build_plan(trt, b"no graph", (1, 64, 64, 3), tmp_path / "timings")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "options"), [*((name, {}) for name in MODELS), *OTHER_FORMS], ids=str
)
def test_every_model_builds_in_fp16_and_int8(model, options, tmp_path, monkeypatch):
    if model.startswith("sfsl-"):  # only its attention differs from sfsl, which is built whole
        monkeypatch.setattr(sfsl.Sfsl, "backbone_name", "resnet14t")
        monkeypatch.setattr(sfsl, "STAGES", 1)
    checkpoint = untrained_checkpoint(model, options)
    bodies, spec = trace(checkpoint.network), checkpoint.spec
    calibration = calibrate(checkpoint, bodies, drawn_pairs(96)[:1])
    for precision, part in product(("fp16", "int8"), bodies):
        graph = build_graph(bodies[part], part, spec, "tensorrt", precision, calibration)
        assert len(build(graph, spec, part, tmp_path)) > 1000, (precision, part)
        # ONNX Runtime's CUDA provider is given the graph in this form.
        lowered = onnx.load_from_string(as_opset_18(graph))
        assert [entry.version for entry in lowered.opset_import] == [18]
        onnx.checker.check_model(lowered, full_check=True)
        if precision == "int8":
            build_graph(bodies[part], part, spec, "cpu", precision, calibration)
