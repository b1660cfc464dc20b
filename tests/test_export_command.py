import hashlib
import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import json_lines, new_changes, refusal, succeed
from media import BOX, box_mask, demo_frames, f1, save_labelled_pair, save_video

from scd_edge import Detector, InputError, ModelError
from scd_edge.inference.bundle import Bundle
from scd_edge.inference.catalogue import SHIPPED, find_weights, shipped_weights
from scd_edge.inference.spec import CodeLimits
from scd_edge.io.settings import read_recipe
from scd_edge.learning.export import exporter, graphs
from scd_edge.learning.export.recipe import ExportRecipe
from scd_edge.learning.export.tracing import element_types
from scd_edge.learning.models.checkpoint import load_checkpoint

PARTS = ("encoder", "comparer")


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
    exported, original = (
        Detector(bundle.folder, "onnxruntime", verify=False),
        Detector(backend="torch", verify=False),
    )
    assert exported.spec.code_limits == CodeLimits()  # fitted to the weights that they came from
    for turns in (0, 1):
        pair = np.rot90(empty_yard, turns), np.rot90(yard_with_box, turns)
        assert f1(exported.compare(*pair).mask, original.compare(*pair).mask) > 0.97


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
    assert sum(path.stat().st_size for path in SHIPPED.glob("scd-nano*/**/*")) <= 3e6
    assert len(weights) <= 1.5e6
    assert find_weights("lswvanet-hl").stat().st_size < 25e6


@pytest.mark.slow
def test_the_printed_command_runs_a_bundle_calibrated_on_video(tmp_path):
    clip = save_video(demo_frames(), tmp_path / "site.mp4")
    result = succeed("scd-export", "--precision", "int8", "--data", clip, "--imgsz", 384)
    run = succeed(*shlex.split(result.stdout))
    assert "scd-nano (int8)" in run.stderr
    succeed("scd-export", "--precision", "int8", "--data", clip, "--out", "recalibrated")
    signature = Detector().encode(demo_frames(1)[0])
    with pytest.raises(InputError, match="another model"):
        Detector("recalibrated").compare(signature, signature)
    assert len(new_changes(run)) == 1
    assert Detector("scd-nano-int8").encode(np.zeros((9, 9, 3), np.uint8)).codes.shape[0] == 48


@pytest.mark.slow
def test_lswvanet_exports_as_typed_and_runs_by_its_name(lswvanet_export, monkeypatch, tmp_path):
    result, folder = lswvanet_export
    assert "run: scd-export --model lswvanet-hl" in refusal(*shlex.split(result.stdout))
    assert result.stdout.startswith("scd-run --model lswvanet-hl ")
    for said in ("47.52M parameters", "GMAC", " MB", "score overlap", "will build the engines"):
        assert said in result.stderr

    assert "lswvanet-hl  after: scd-export" in succeed("scd", "models").stdout
    monkeypatch.setenv("XDG_DATA_HOME", str(folder.parents[2]))
    assert "lswvanet-hl  ready: fp16" in succeed("scd", "models").stdout
    clip = save_video(demo_frames(), tmp_path / "yard.mp4")
    run = succeed("scd-run", "--model", "lswvanet-hl", "--camera", clip, "--dwell", 2, "--fps", 2)
    (event,) = new_changes(run)
    assert "lswvanet-hl (fp16)" in run.stderr
    x0, y0, x1, y1 = event["box"]
    assert BOX[0] < (x0 + x1) / 2 < BOX[2] and BOX[1] < (y0 + y1) / 2 < BOX[3]


@pytest.mark.slow
def test_fp16_keeps_norms_and_distances_in_fp32(lswvanet_export):
    found = set()
    for part in PARTS:
        model = onnx.load_from_string(Bundle(lswvanet_export[1]).graph("tensorrt", part))
        types = element_types(model)
        found |= {(node.op_type, types[node.output[0]]) for node in model.graph.node}
    assert {kind for operator, kind in found if operator == "Conv"} == {onnx.TensorProto.FLOAT16}
    assert {kind for operator, kind in found if "Reduce" in operator} == {onnx.TensorProto.FLOAT}


@pytest.mark.slow
def test_lswvanet_in_int8_from_the_shipped_ranges_keeps_its_f1(real_data, pytestconfig):
    recipe = pytestconfig.rootpath / "export/cpu.yaml"
    assert "as shipped" in succeed("scd-export", "--recipe", recipe).stderr
    scores = {}
    for name in ("fixed", "relit", "tsunami"):  # not `unchanged`, which has no F1 and takes minutes
        arguments = [real_data / "test" / name, "--model", "lswvanet-hl", "--json"]
        scores[name] = json_lines(succeed("scd", "eval", *arguments))[0]["mean_f1"]
    assert sum(scores.values()) / 3 >= 0.72
    assert scores["tsunami"] >= 0.83


@pytest.mark.slow
def test_labelled_pairs_give_the_f1_that_is_lost(tmp_path, empty_yard, yard_with_box):
    save_labelled_pair(tmp_path / "pairs", "a", empty_yard, yard_with_box, box_mask())
    said = succeed("scd-export", "--precision", "int8", "--data", "pairs").stderr
    lost, kept = re.search(r"F1 lost on 1 labelled pairs: (\S+) \((\S+),", said).groups()
    assert abs(float(lost)) < 0.05
    assert float(kept) > 0.8


@pytest.mark.slow
def test_random_weights_are_exported_only_on_request_and_never_run(photos):
    assert "--timing-only" in refusal("scd-export", "--model", "sfsl-cbam")
    assert succeed("scd-export", "--timing-only", "--precision", "int8", "--out", "x").stdout == ""
    assert not Bundle(Path("x")).manifest.model.trained
    assert "timing only" in refusal("scd-run", "--camera", "demo", "--model", "x")
    assert "timing only" in refusal("scd", "compare", *photos, "--model", "x")
    assert Detector("x", timing_only=True).compare(*photos).mask.shape == (360, 640)


def test_the_recipes_are_valid(pytestconfig):
    recipes = [read_recipe(ExportRecipe, p) for p in pytestconfig.rootpath.glob("export/*.yaml")]
    assert {recipe.model for recipe in recipes} == set(shipped_weights())


@pytest.mark.slow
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


@pytest.mark.slow
def test_bad_input_gets_one_line(tmp_path):
    (tmp_path / "manifest.json").write_text("{}")
    assert "'fp16'" in refusal("scd-export", "--precision", "fp8")
    assert "scd-nano" in refusal("scd-export", "--model", "scd-mega")
    assert "holds no scd-edge weights" in refusal("scd-export", "--weights", "manifest.json")
    assert "not a bundle" in refusal("scd-export", "--out", tmp_path)
