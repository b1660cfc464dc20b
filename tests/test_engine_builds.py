"""Our own parse-and-build code on NVIDIA's TensorRT-RTX, which builds without a GPU."""

from itertools import product

import pytest

from scd_edge import ModelError
from scd_edge.backends.engines import Profile, build_plan
from scd_edge.bundle import PARTS, Bundle
from scd_edge.catalogue import SHIPPED
from scd_edge.export.calibration import calibrate
from scd_edge.export.graphs import build_graph
from scd_edge.export.samples import drawn_pairs
from scd_edge.export.tracing import trace
from scd_edge.models import MODELS
from scd_edge.models.checkpoint import untrained_checkpoint

trt = pytest.importorskip("tensorrt_rtx_bindings", reason="TensorRT-RTX is for x86-64 Linux")
LOGGER = trt.Logger(trt.Logger.ERROR)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # RTX has no timing cache


def build(graph, part, channels, folder):
    if part == "encoder":
        profile = Profile((1, 384, 672, 3), (1, 128, 224, 3))
    else:
        profile = Profile((1, 48, 84, channels), (1, 16, 28, channels))
    return build_plan(trt, LOGGER, graph, profile, folder / "timings")


@pytest.mark.parametrize("part", PARTS)
def test_the_shipped_bundle_builds(part, tmp_path):
    graph = Bundle(SHIPPED / "scd-nano").graph("tensorrt", part)
    assert len(build(graph, part, 128, tmp_path)) > 10_000


def test_a_graph_that_cannot_be_parsed_is_reported(tmp_path):
    with pytest.raises(ModelError, match="cannot read the graph"):
        build(b"no graph", "encoder", 128, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_every_model_builds_in_fp16_and_int8(model, tmp_path):
    checkpoint = untrained_checkpoint(model)
    bodies, spec = trace(checkpoint.network), checkpoint.spec
    calibration = calibrate(checkpoint, bodies, drawn_pairs(96)[:1])
    for precision, part in product(("fp16", "int8"), PARTS):
        graph = build_graph(bodies[part], part, spec, "tensorrt", precision, calibration)
        assert len(build(graph, part, spec.channels, tmp_path)) > 1000, (precision, part)
