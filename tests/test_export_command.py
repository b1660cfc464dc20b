import hashlib
import shlex

import numpy as np
import onnx
import pytest
from commands import new_changes, refusal, succeed
from media import demo_frames, f1, save_video

from scd_edge import Detector, ModelError
from scd_edge.bundle import PARTS, Bundle
from scd_edge.catalogue import SHIPPED, find_weights
from scd_edge.export import exporter, graphs
from scd_edge.export.recipe import ExportRecipe
from scd_edge.models.checkpoint import load_checkpoint


@pytest.fixture(scope="module", params=["shipped", "fp32", "fp16", "int8"])
def bundle(request, tmp_path_factory):
    if request.param == "shipped":
        return Bundle(SHIPPED / "scd-nano")
    folder = tmp_path_factory.mktemp(request.param)
    succeed("scd-export", "--model", "scd-nano", "--precision", request.param, "--out", folder)
    bundle = Bundle(folder)
    assert bundle.manifest.precision == {"cpu": request.param, "tensorrt": request.param}
    return bundle


def test_a_bundle_gives_pytorchs_masks_at_any_shape(bundle, empty_yard, yard_with_box):
    exported, original = Detector(bundle.folder), Detector(backend="torch")
    for turns in (0, 1):
        pair = np.rot90(empty_yard, turns), np.rot90(yard_with_box, turns)
        assert f1(exported.compare(*pair).mask, original.compare(*pair).mask) > 0.97


@pytest.mark.parametrize("part", PARTS)
def test_tensorrt_builds_an_engine(bundle, part):
    trt = pytest.importorskip("tensorrt_rtx_bindings", reason="TensorRT-RTX is for x86-64 Linux")
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    assert parser.parse(bundle.graph("tensorrt", part)), parser.get_error(0)

    shape = (1, 384, 672, 3) if part == "encoder" else (1, 48, 84, 128)
    profile, config = builder.create_optimization_profile(), builder.create_builder_config()
    profile.set_shape(network.get_input(0).name, shape, shape, shape)
    config.add_optimization_profile(profile)
    assert builder.build_serialized_network(network, config).nbytes > 10_000


@pytest.mark.parametrize("part", PARTS)
def test_tensorrt_graphs_have_the_stated_precision(bundle, part):
    """TensorRT builds some wrong graphs with only a warning, so a build alone is not enough."""
    content = bundle.graph("tensorrt", part)
    model = onnx.load_from_string(content)
    assert [(entry.domain, entry.version) for entry in model.opset_import] == [("", 19)]
    assert b"site-packages" not in content
    tensors = {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer}
    makers = {node.output[0]: node for node in model.graph.node}
    precision = bundle.manifest.precision["tensorrt"]
    for conv in (node for node in model.graph.node if node.op_type == "Conv"):
        if precision != "int8":
            assert tensors[conv.input[1]].dtype == precision.replace("fp", "float")
            continue
        for dequantise in (makers[name] for name in conv.input[:2]):
            scale, zero_point = (tensors[name] for name in dequantise.input[1:])
            assert zero_point.dtype == np.int8
            assert not zero_point.any()
            assert (scale > 0).all()


def test_the_shipped_bundle_is_small_and_made_of_the_shipped_weights():
    manifest = Bundle(SHIPPED / "scd-nano").manifest
    assert manifest.precision == {"cpu": "int8", "tensorrt": "fp16"}
    weights = find_weights("scd-nano").read_bytes()
    assert manifest.model.weights_sha256 == hashlib.sha256(weights).hexdigest()
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) <= 10e6


def test_the_printed_command_runs_a_bundle_calibrated_on_video(tmp_path):
    clip = save_video(demo_frames(), tmp_path / "site.mp4")
    result = succeed("scd-export", "--precision", "int8", "--data", clip, "--imgsz", 384)
    run = succeed(*shlex.split(result.stdout))
    assert "scd-nano (int8)" in run.stderr
    assert len(new_changes(run)) == 1
    assert Detector("scd-nano-int8").encode(np.zeros((9, 9, 3), np.uint8)).codes.shape[0] == 48


def test_graphs_that_disagree_with_pytorch_are_not_written(tmp_path, monkeypatch):
    true_fp16 = graphs.to_fp16

    def faulty_fp16(body):
        model = true_fp16(body)
        next(node for node in model.graph.node if node.op_type == "Relu").op_type = "Abs"
        return model

    monkeypatch.setattr(graphs, "to_fp16", faulty_fp16)
    checkpoint = load_checkpoint(find_weights("scd-nano"))
    with pytest.raises(ModelError, match="disagree with PyTorch"):
        exporter.export(checkpoint, ExportRecipe(), tmp_path / "out", data=None)
    assert not (tmp_path / "out").exists()


def test_bad_input_gets_one_line(tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    assert "'fp16'" in refusal("scd-export", "--precision", "fp8")
    assert "scd-nano" in refusal("scd-export", "--model", "scd-mega")
    assert "holds no scd-edge weights" in refusal("scd-export", "--weights", "manifest.json")
    assert "not a bundle" in refusal("scd-export", "--out", tmp_path)
