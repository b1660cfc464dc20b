"""Our own parse-and-build code on NVIDIA's TensorRT-RTX, which builds without a GPU."""

from itertools import product

import pytest

from scd_edge import ModelError
from scd_edge.inference.backends.engines import Profile, build_plan
from scd_edge.inference.bundle import Bundle
from scd_edge.inference.catalogue import SHIPPED
from scd_edge.learning.export.calibration import calibrate
from scd_edge.learning.export.graphs import build_graph
from scd_edge.learning.export.samples import drawn_pairs
from scd_edge.learning.export.tracing import trace
from scd_edge.learning.models import MODELS
from scd_edge.learning.models.checkpoint import untrained_checkpoint

trt = pytest.importorskip("tensorrt_rtx_bindings", reason="TensorRT-RTX is for x86-64 Linux")
SIZES = (384, 672), (128, 224)
OTHER_FORMS = [
    ("hashscd", {"backbone": "vgg16", "bits": 16}),
    ("hashscd", {"backbone": "dinov2"}),
    ("dr-tanet", {"scope": 3, "chva": False, "pixels": "imagenet"}),
]
LOGGER = trt.Logger(trt.Logger.ERROR)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # RTX has no timing cache


def build(graph, part, folder, channels=128, cell_px=8):
    if part != "comparer":
        profile = Profile(*((1, *size, 3) for size in SIZES))
    else:
        profile = Profile(*((1, h // cell_px, w // cell_px, channels) for h, w in SIZES))
    return build_plan(trt, LOGGER, graph, profile, folder / "timings")


@pytest.mark.parametrize("part", ["encoder", "comparer"])
def test_the_shipped_bundle_builds(part, tmp_path):
    graph = Bundle(SHIPPED / "scd-nano").graph("tensorrt", part)
    assert len(build(graph, part, tmp_path)) > 10_000


def test_a_graph_that_cannot_be_parsed_is_reported(tmp_path):
    with pytest.raises(ModelError, match="cannot read the graph"):
        build(b"no graph", "encoder", tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "options"), [*((name, {}) for name in MODELS), *OTHER_FORMS], ids=str
)
def test_every_model_builds_in_fp16_and_int8(model, options, tmp_path):
    checkpoint = untrained_checkpoint(model, options)
    bodies, spec = trace(checkpoint.network), checkpoint.spec
    calibration = calibrate(checkpoint, bodies, drawn_pairs(96)[:1])
    for precision, part in product(("fp16", "int8"), bodies):
        graph = build_graph(bodies[part], part, spec, "tensorrt", precision, calibration)
        assert len(build(graph, part, tmp_path, spec.channels, spec.cell_px)) > 1000, (
            precision,
            part,
        )
        if precision == "int8":
            build_graph(bodies[part], part, spec, "cpu", precision, calibration)
