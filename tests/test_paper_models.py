"""HashSCD, DR-TANet and SimSaC through the commands that their users type."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
import torch
from commands import json_lines, new_changes, refusal, succeed
from media import BOX, box_mask, demo_frames, f1, save_labelled_pair, save_video

from scd_edge import Detector, InputError
from scd_edge.inference.catalogue import find_weights
from scd_edge.inference.known_answer import overlap
from scd_edge.learning.models.checkpoint import load_checkpoint

pytestmark = pytest.mark.slow


@pytest.fixture
def pairs(tmp_path, empty_yard, yard_with_box):
    for name in "abc":
        save_labelled_pair(tmp_path / "pairs", name, empty_yard, yard_with_box, box_mask())
    return tmp_path / "pairs"


@pytest.fixture
def unlabelled(pairs, tmp_path):
    return shutil.copytree(pairs, tmp_path / "unlabelled", ignore=shutil.ignore_patterns("mask"))


def train(data, out, *arguments, **recipe):
    settings = [part for key, value in recipe.items() for part in ("--set", f"{key}={value}")]
    result = succeed("scd", "train", "--data", data, "--out", out, *arguments, *settings)
    return Path(result.stdout.strip())


def watch_the_box_arrive(*command):
    clip = save_video(demo_frames(), Path("yard.mp4"))
    (event,) = new_changes(succeed(*command, "--camera", clip, "--dwell", 2, "--fps", 2))
    x0, y0, x1, y1 = event["box"]
    assert x0 < (BOX[0] + BOX[2]) / 2 < x1 and y0 < (BOX[1] + BOX[3]) / 2 < y1


def trained_and_exported(model, pairs, photos):
    """PyTorch's answer for the photos, which the bundle `b` gives too on every back end."""
    weights = train(pairs, "run", "--model", model, steps=120, batch_pairs=2, crop_px=128)
    succeed(
        "scd-export", "--weights", weights, "--precision", "int8", "--data", pairs, "--out", "b"
    )
    expected = Detector(weights).compare(*photos)
    for backend in ("onnxruntime", "openvino", "tensorrt"):
        found = Detector("b", backend).compare(*photos)
        assert overlap(found.score, expected.score) > 0.8, backend
    assert json_lines(succeed("scd", "compare", *photos, "--model", "b"))[0]["verdict"] == "changed"
    return expected


def test_simsac_trains_exports_and_finds_the_box(pairs, photos, gpu):
    assert f1(trained_and_exported("simsac", pairs, photos).mask, box_mask()) > 0.5
    watch_the_box_arrive("scd-run", "--model", "b")


def test_dr_tanet_trains_exports_and_keeps_its_dates_apart(pairs, photos, gpu):
    """So short a run on one drawn pair does not teach it the box."""
    trained_and_exported("dr-tanet", pairs, photos)
    clip = save_video(demo_frames(4), Path("yard.mp4"))
    assert "dr-tanet (int8)" in succeed("scd-run", "--model", "b", "--camera", clip).stderr

    detector = Detector("b", "onnxruntime")
    before, after = map(detector.encode, photos)
    with pytest.raises(InputError, match="date='after'"):
        detector.compare(before, after)
    later = detector.encode(photos[1], date="after")
    assert (later.codes != after.codes).mean() > 0.1
    assert (detector.compare(before, later).score == detector.compare(*photos).score).all()


def test_hashscd_exports_as_typed_and_runs():
    watch_the_box_arrive(*shlex.split(succeed("scd-export", "--model", "hashscd").stdout)[:3])


def test_hashscd_keeps_its_f1_in_int8(real_data, pytestconfig):
    recipe = pytestconfig.rootpath / "export/hashscd.yaml"
    assert "as shipped" in succeed("scd-export", "--recipe", recipe).stderr
    arguments = [real_data / "test/tsunami", "--model", "hashscd", "--json"]
    assert json_lines(succeed("scd", "eval", *arguments))[0]["mean_f1"] >= 0.68


@pytest.mark.parametrize(("backbone", "bits", "cell_px"), [("vgg16", 16, 32), ("dinov2", 32, 16)])
def test_hashscd_learns_from_pairs_with_no_masks(backbone, bits, cell_px, unlabelled):
    options = {"options.backbone": backbone, "options.bits": bits}
    weights = train(unlabelled, "run", "--model", "hashscd", steps=2, crop_px=64, **options)
    spec = load_checkpoint(weights).spec
    assert (spec.channels, spec.cell_px, weights.stat().st_size < 50_000) == (bits, cell_px, True)


def test_simsac_adapts_to_unlabelled_pairs(pairs, unlabelled):
    quick = {"steps": 2, "batch_pairs": 2, "crop_px": 64}
    start = train(pairs, "start", "--model", "simsac", **quick)
    train(pairs, "adapted", "--weights", start, "--unlabelled", unlabelled, **quick)
    state, key = torch.load("adapted/state.pt"), "finer.2.corrections.0.weight"
    first = load_checkpoint(start).network.state_dict()[key]
    student, teacher = state["network"][key], state["aids"][f"teacher.{key}"]
    assert 0 < (teacher - first).norm() < 0.01 * (student - first).norm()
    key = "finer.2.dense.0.1.running_mean"
    first = load_checkpoint(start).network.state_dict()[key]
    assert not torch.equal(state["aids"][f"teacher.{key}"], first)
    arguments = ["--data", pairs, "--out", "x", "--unlabelled", unlabelled]
    assert "use simsac" in refusal("scd", "train", *arguments)


def test_pretraining_needs_no_masks_and_gives_no_detector(unlabelled, photos):
    recipe = {"pretraining": "sscd", "imagenet": False, "steps": 2, "batch_pairs": 4, "crop_px": 64}
    weights = train(unlabelled, "run", **recipe)
    encoders = load_checkpoint(weights).network.backbone
    torch.testing.assert_close(encoders["before"].state_dict(), encoders["after"].state_dict())
    assert encoders["before"].resnet.bn1.num_batches_tracked == 4
    assert "train it with" in refusal("scd", "compare", *photos, "--model", weights)


def test_one_command_compares_the_starts_and_plots_them(pairs):
    Path("study.yaml").write_text(
        "fractions: [0.5]\n"
        "starts: [{imagenet: true}, {pretraining: d-sscd, second_encoder: momentum}]\n"
        "pretrain: {steps: 2, batch_pairs: 4, crop_px: 64}\n"
        "fine_tune: {steps: 2, batch_pairs: 2, crop_px: 64}\n"
    )
    arguments = ["--data", pairs, "--test", pairs, "--out", "study", "--recipe", "study.yaml"]
    result = succeed("scd", "label-study", *arguments)
    rows = json.loads(Path("study/study.json").read_text())
    assert [row["start"] for row in rows] == ["imagenet", "imagenet+d-sscd-momentum"]
    assert f"{rows[1]['per-pair']:.3f}" in result.stdout
    tuned = load_checkpoint(Path("study/imagenet+d-sscd-momentum-0.5-seed0/weights.safetensors"))
    assert "pretrained on" in tuned.spec.origin
    assert "1 scenes to train on" in result.stderr
    assert Path("study/study.png").stat().st_size > 5000


def test_two_processes_under_torchrun_learn_as_one_and_resume(pairs):
    start = ["--data", pairs, "--weights", "scd-nano", "--steps", 4, "--set", "crop_px=64"]
    start += ["--set", "validate_every=2", "--set", "patience=3"]
    launcher = ["torchrun", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"]
    command = [*launcher, "-m", "scd_edge", "train", *start, "--out", "both"]
    assert succeed(*command).stdout == "both/weights.safetensors\n"
    assert succeed(*command).stderr.count("resuming at step 4") == 2
    succeed("scd", "train", *start, "--out", "alone")
    both, alone, first = (
        load_checkpoint(find_weights(name)).network.decoder[0][0].weight
        for name in ("both/weights.safetensors", "alone/weights.safetensors", "scd-nano")
    )
    # The second process's own pairs have reached the first one's weights.
    assert (both - alone).norm() > 0.2 * (alone - first).norm() > 0
