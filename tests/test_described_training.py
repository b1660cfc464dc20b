"""Training on renders, and teaching a model what happened."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import refusal, succeed
from media import box_mask, drawn_place, save_image, save_labelled_pair

from scd_edge import Detector, InputError
from scd_edge.inference.catalogue import find_weights
from scd_edge.inference.spec import DIRECTIONS, LABELS
from scd_edge.io.settings import checked
from scd_edge.learning.data.batches import Batches
from scd_edge.learning.data.changes import UNKNOWN
from scd_edge.learning.data.scenes import by_share, find_scenes
from scd_edge.learning.models.checkpoint import load_checkpoint, untrained_checkpoint
from scd_edge.learning.training.confidence import fit_confidence
from scd_edge.learning.training.recipe import TrainingRecipe
from scd_edge.learning.training.replay import Replay


@pytest.fixture
def sequence(tmp_path):
    """A plain view, and the same with a white square that the recipe calls a person."""
    for index in range(2):
        mask = np.pad(np.full((200, 200), 255 * index, np.uint8), 156)
        save_image(np.dstack([np.maximum(mask, 30)] * 3), tmp_path / f"sequences/hall/{index}.jpg")
        save_image(mask, tmp_path / f"sequences/hall/{index}.png")
    recipe = TrainingRecipe(batch_pairs=16, crop_px=128, labels={"person": ["sequences/h*"]})
    return Batches(find_scenes(tmp_path, recipe), recipe)[0][0]


def assert_directions_follow_the_square(batch):
    seen = set()
    for before, after, mask, (directions, labels) in zip(*batch[:3], batch[4], strict=True):
        assert (directions[mask != 255] == UNKNOWN).all()
        if (person := labels == LABELS.index("person")).sum() > 500:
            came = after[person].float().mean() > before[person].float().mean()
            assert set(directions[person].tolist()) == {DIRECTIONS.index("removed") - int(came)}
            seen.add(bool(came))
    assert seen == {True, False}


def test_a_batch_says_which_way_each_change_went(sequence):
    assert_directions_follow_the_square(sequence)


def test_replayed_pairs_keep_their_masks(sequence):
    torch.manual_seed(0)
    replay = Replay(12)
    for step in range(1, 15):
        extended = replay.extended(sequence)
        assert {len(part) for part in extended} == {16 + min(step, 12)}
        assert torch.equal(extended.after[:16], sequence.after)
        assert_directions_follow_the_square(extended)


def test_cut_outs_take_their_class_from_the_listing(tmp_path):
    for folder in ("good", "bad"):
        save_image(drawn_place(0), tmp_path / folder / "photos/street/a.jpg")
        save_image(box_mask() // 255, tmp_path / folder / "photos/street/a.png")
    (tmp_path / "good/photos/street.json").write_text(json.dumps({"a": {"instances": ["bus"]}}))
    (tmp_path / "bad/photos/street.json").write_text('["bus"]')
    recipe = TrainingRecipe(batch_pairs=8, crop_px=96)
    good, bad = (Batches(find_scenes(tmp_path / name, recipe), recipe) for name in ("good", "bad"))
    labels = set(good[0][0].descriptions[:, 1].unique().tolist())
    assert LABELS.index("vehicle") in labels
    assert LABELS.index("person") not in labels
    with pytest.raises(InputError, match=r"street\.json does not list classes; "):
        bad[0]


def test_shares_take_patterns_and_refuse_typos(tmp_path):
    for name in ("a/1", "a/2", "b/1"):
        save_image(drawn_place(0, (64, 64)), tmp_path / f"photos/{name}.jpg")
    recipe = TrainingRecipe(shares={"photo": 1, "photos/a/*": 3})
    groups = by_share(find_scenes(tmp_path, recipe), recipe.shares)
    assert {key: len(group) for key, group in groups.items()} == {"photos/a/*": 2, "photo": 1}
    with pytest.raises(InputError, match="'fotos' is neither"):
        checked(TrainingRecipe, {"shares": {"fotos": 1}}, "it")


def test_a_rate_for_the_verifiers_frozen_backbone_is_refused():
    with pytest.raises(InputError, match="backbone cannot be trained"):
        checked(TrainingRecipe, {"model": "scd-base", "backbone_rate": 1e-4}, "it")


def test_calibration_finds_the_true_chances():
    rng, pairs = np.random.default_rng(0), []
    for logit in rng.uniform(0.1, 5, 8000):
        score, side = np.zeros((16, 16), np.float32), rng.integers(2, 16)
        score[:side, :side] = 1 / (1 + np.exp(-logit))
        is_real = rng.logistic() < -4 + 0.5 * logit + 0.7 * np.log(side**2)
        pairs.append((score, np.uint8(255 * is_real * (score > 0))))
    assert fit_confidence(pairs, 0.5) == pytest.approx((-4, 0.5, 0.7), rel=0.15)
    assert fit_confidence([], 0.5) == (0, 1, 0)


def test_swapping_the_pictures_swaps_appeared_and_removed():
    network = untrained_checkpoint("scd-base").network
    images = torch.tensor(np.stack([drawn_place(seed, (96, 64)) for seed in (0, 1)]))
    with torch.no_grad():
        one, other = network.encode(images).chunk(2)
        there, back = network.describe(one, other), network.describe(other, one)
    torch.testing.assert_close(there, back[:, [0, 2, 1, 3, 4, 5, 6]], atol=1e-4, rtol=0)
    assert (there[:, 1] - there[:, 2]).abs().max() > 0.01


@pytest.mark.slow
def test_the_verifier_builds_on_a_proposer_which_it_leaves_as_it_was(empty_yard, yard_with_box):
    for name in "ab":
        save_labelled_pair(Path("pairs"), name, empty_yard, yard_with_box, box_mask())
    small = "--steps", 6, "--set", "crop_px=64"
    succeed("scd", "train", "--model", "scd-base", "--data", "pairs", "--out", "run", *small)
    trained = load_checkpoint(Path("run/weights.safetensors"))
    proposer = load_checkpoint(find_weights("scd-nano"))
    torch.testing.assert_close(trained.network.base.state_dict(), proposer.network.state_dict())
    assert "dinov2" in trained.spec.origin
    assert proposer.spec.origin in trained.spec.origin
    assert proposer.spec.terms in trained.spec.terms
    assert Path("run/weights.safetensors").stat().st_size < 3e6  # without DINOv2


@pytest.mark.slow
def test_the_lines_that_a_model_without_weights_prints_make_some(photos):
    said = refusal("scd", "compare", *photos, "--model", "dr-tanet")
    render, train, export = (line.split() for line in said.split("run: ")[1].split(" && "))
    assert " ".join(train) in refusal("scd-export", "--model", "dr-tanet")
    succeed(*render, "--scenes", 3, "--width", 256)
    succeed(*train, "--steps", 30, "--set", "batch_pairs=2")
    state = torch.load("runs/dr-tanet/state.pt")
    assert state["identity"]["scenes"] == ["train/000000", "train/000002"]  # and no test pair
    name = succeed(*export, "--imgsz", 128).stdout.split()[2]
    assert "resnet18" in Detector(name, "onnxruntime").spec.origin
