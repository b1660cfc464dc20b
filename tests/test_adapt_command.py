import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import new_changes, refusal, succeed
from media import demo_frames, drawn_place, save_image, save_video

from scd_edge import Detector
from scd_edge.inference.catalogue import find_weights
from scd_edge.learning.data.footage import read_footage
from scd_edge.learning.models.checkpoint import load_checkpoint
from scd_edge.learning.training import site


def with_screen(yard, seed):
    """A screen that always shows something else: no lasting change, though it looks like one."""
    picture = yard.copy()
    picture[40:130, 60:220] = drawn_place(seed, (160, 90))
    return picture


@pytest.fixture
def footage(tmp_path, empty_yard):
    for seed in range(12):
        save_image(with_screen(empty_yard, seed), tmp_path / f"site/{seed}.png")
    return tmp_path / "site"


@pytest.mark.slow
def test_a_site_is_learned_and_a_box_is_still_found(footage, empty_yard, yard_with_box):
    result = succeed("scd", "adapt", footage, "--out", "mine", "--steps", 150)
    report = json.loads(Path("mine/adaptation.json").read_text())
    assert report["kept"] == "fine_tuned"
    assert report["fine_tuned"]["flagged"] < report["before"]["flagged"] / 2

    assert "non-commercial" in Detector("mine", "onnxruntime").spec.terms

    unseen = with_screen(empty_yard, 50), with_screen(empty_yard, 51)
    shipped, adapted = (Detector(m, "onnxruntime", verify=False) for m in ("scd-nano", "mine"))
    assert adapted.compare(*unseen).area < shipped.compare(*unseen).area / 2
    verified = Detector("mine", "onnxruntime")
    assert verified.compare(*unseen).verdict in ("no change", adapted.compare(*unseen).verdict)
    assert verified.compare(empty_yard, yard_with_box).regions[0].direction == "appeared"
    assert (adapted.backend.precision, adapted.threshold) == (
        "int8",
        report["fine_tuned"]["threshold"],
    )
    clip = save_video(demo_frames(), Path("yard.mp4"))
    assert (
        len(new_changes(succeed(*shlex.split(result.stdout)[:3], "--camera", clip, "--dwell", 2)))
        == 1
    )


@pytest.mark.slow
def test_the_old_weights_stay_when_the_new_are_no_better(footage, tmp_path, monkeypatch):
    monkeypatch.setitem(site.RECIPE, "head_rate", 1.0)  # which wrecks it
    start = load_checkpoint(find_weights("scd-nano"))
    outcome = site.adapt(
        start, footage, tmp_path / "mine", site.SiteRecipe(steps=3), lambda *_: None
    )
    kept = load_checkpoint(tmp_path / "mine/weights.safetensors")
    assert (outcome.kept, kept.spec.threshold) == ("new_threshold", outcome.new_threshold.threshold)
    torch.testing.assert_close(kept.network.state_dict(), start.network.state_dict())


def test_walkers_drop_out_of_a_videos_pictures(tmp_path, empty_yard):
    frames = [empty_yard.copy() for _ in range(25)]
    for second, frame in enumerate(frames):
        frame[150:250, 24 * second : 24 * second + 30] = 255
    (view,) = read_footage(save_video(frames, tmp_path / "site.mp4", fps=1), tmp_path / "scratch")
    assert (len(view.learned), len(view.held_out)) == (4, 1)
    pair = view.held_out_pair(np.random.default_rng(0))
    assert np.abs(pair.before.astype(int) - pair.after).max() < 80


@pytest.mark.slow
def test_bad_footage_gets_one_line(footage):
    assert "does not exist" in refusal("scd", "adapt", "nowhere", "--out", "mine")
    save_image(drawn_place(7), footage / "5.png")
    assert "4.png and 5.png" in refusal("scd", "adapt", footage, "--out", "mine")
    assert not Path("mine").exists()
