import numpy as np
import pytest
import torch
from commands import json_lines, refusal, succeed
from media import box_mask, demo_frames, drawn_place, f1, save_image, save_labelled_pair

from scd_edge import Detector, ModelError
from scd_edge.cli.train import train
from scd_edge.errors import ScdError
from scd_edge.inference.catalogue import find_weights
from scd_edge.io.settings import read_recipe
from scd_edge.learning.data.batches import Batches
from scd_edge.learning.data.passers import passers_in
from scd_edge.learning.data.scenes import find_scenes, split_scenes
from scd_edge.learning.models import checkpoint
from scd_edge.learning.models.checkpoint import load_checkpoint
from scd_edge.learning.training import trainer
from scd_edge.learning.training.recipe import TrainingRecipe

QUICK = TrainingRecipe(steps=6, batch_pairs=2, crop_px=64)


@pytest.fixture
def data(tmp_path, empty_yard, yard_with_box):
    """Every kind of scene."""
    root = tmp_path / "data"
    for name in "ab":
        save_labelled_pair(root / "pairs", name, empty_yard, yard_with_box, box_mask())
        save_image(yard_with_box, root / f"photos/{name}.jpg")
        save_image(box_mask() // 255, root / f"photos/{name}.png")
    for index, frame in enumerate(demo_frames(2, 1)):
        save_image(frame, root / f"webcams/yard/day/{index}.jpg")
        save_image(frame, root / f"sequences/yard/{index}.jpg")
        save_image(box_mask() * 0, root / f"sequences/yard/{index}.png")
    return root


@pytest.mark.slow
def test_train_then_score_then_export_then_detect(data, tmp_path, empty_yard, yard_with_box):
    recipe = tmp_path / "recipe.yaml"
    recipe.write_bytes(b'\xef\xbb\xbfsteps: "3"\r\nbatch_pairs: 4\r\ncrop_px: 128\r\n')
    arguments = ["--data", data, "--out", "run", "--recipe", recipe, "--weights", "scd-nano"]
    weights = succeed("scd", "train", *arguments).stdout.strip()
    (scored,) = json_lines(succeed("scd", "eval", data, "--model", weights, "--json"))
    assert "on torch" in scored["model"]
    assert scored["mean_f1"] > 0.5

    export = ["--weights", weights, "--precision", "int8", "--out", "bundle"]
    assert "--data" in refusal("scd-export", *export)
    succeed("scd-export", *export, "--data", data)
    assert f1(Detector("bundle").compare(empty_yard, yard_with_box).mask, box_mask()) > 0.5
    assert "another recipe" in refusal("scd", "train", *arguments, "--seed", 1)


def kill_at_step_3(step, loss):
    if step == 3:
        raise KeyboardInterrupt


def assert_same_weights(one, other):
    tensors = (load_checkpoint(path).network.state_dict() for path in (one, other))
    torch.testing.assert_close(*tensors, rtol=0, atol=0)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_very_same_weights_and_terms(data, tmp_path, monkeypatch):
    def start():
        return load_checkpoint(find_weights("scd-nano"))

    recipe = QUICK.model_copy(update={"backbone_rate": 0})
    whole = trainer.train(recipe, data / "pairs", tmp_path / "whole", start())
    monkeypatch.setattr(trainer, "SAVE_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        trainer.train(recipe, data / "pairs", tmp_path / "killed", start(), kill_at_step_3)
    # Though --weights is now left out, the run still descends from them.
    steps = []
    resumed = trainer.train(
        recipe, data / "pairs", tmp_path / "killed", None, lambda step, _: steps.append(step)
    )
    assert steps == [4, 5, 6]
    assert resumed.read_bytes() == whole.read_bytes()


@pytest.mark.slow
def test_weights_keep_the_origin_and_terms_of_all_that_they_descend_from(data, tmp_path):
    checkpoint = load_checkpoint(find_weights("scd-nano"))
    shipped = checkpoint.spec
    for place in ("my yard", "my shop"):
        recipe = QUICK.model_copy(update={"steps": 1, "trained_on": place, "terms": "CC0"})
        checkpoint = load_checkpoint(
            trainer.train(recipe, data / "pairs", tmp_path / place, checkpoint)
        )
    assert "non-commercial" in shipped.terms
    assert checkpoint.spec.terms == f"{shipped.terms} | Also: CC0"
    assert checkpoint.spec.origin == (
        f"{shipped.origin}; then trained on my yard; then trained on my shop"
    )


@pytest.mark.slow
def test_a_run_goes_on_with_the_options_that_it_began_with(data, tmp_path, monkeypatch):
    recipe = QUICK.model_copy(update={"steps": 4, "imagenet": False, "options": {"layout": "deep"}})
    monkeypatch.setattr(trainer, "SAVE_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        trainer.train(recipe, data / "pairs", tmp_path / "run", on_step=kill_at_step_3)
    # As if that layout had been the default in the release that began the run.
    state = torch.load(tmp_path / "run/state.pt")
    state["identity"]["recipe"]["options"] = {}
    torch.save(state, tmp_path / "run/state.pt")
    recipe = recipe.model_copy(update={"options": {}})
    trained = load_checkpoint(trainer.train(recipe, data / "pairs", tmp_path / "run"))
    assert trained.network.options.layout == "deep"
    assert trained.spec.origin == "random weights, trained on the user's own data"


def test_the_shipped_recipe_resumes_to_the_very_same_weights(
    data, tmp_path, monkeypatch, pytestconfig
):
    small = {"steps": 6, "batch_pairs": 4, "crop_px": 64, "compiled": False}
    scenes = {"held_out": ["pairs/a"], "traffic": ["webcams/*"]}
    path = pytestconfig.rootpath / "training/scd-nano.yaml"
    recipe = read_recipe(TrainingRecipe, path, **small, **scenes)
    whole = trainer.train(recipe, data, tmp_path / "whole")
    monkeypatch.setattr(trainer, "SAVE_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        trainer.train(recipe, data, tmp_path / "killed", on_step=kill_at_step_3)
    halfway = torch.load(tmp_path / "killed/state.pt")["network"]["to_code.1.0.weight"]
    assert_same_weights(trainer.train(recipe, data, tmp_path / "killed"), whole)
    last = load_checkpoint(whole).network.to_code[1][0].weight
    assert (last - halfway).abs().max() > 2e-4  # more than storing it in FP16 would move it


def test_a_passer_is_left_unscored_and_a_change_of_light_is_not():
    place = drawn_place(0)
    busy = (place * 0.6).astype(np.uint8)
    busy[100:160, 200:300] = drawn_place(1, (400, 240))[::4, ::4]
    found = passers_in(busy, [place, place[..., ::-1].copy()])
    assert found[100:160, 200:300].mean() > 0.8
    assert found.mean() < 0.06


@pytest.mark.slow
def test_training_from_the_hub_backbone_learns(data, tmp_path):
    losses = []
    recipe = TrainingRecipe(steps=80, batch_pairs=4, crop_px=96)
    trainer.train(recipe, data, tmp_path / "run", on_step=lambda _, loss: losses.append(loss))
    assert np.mean(losses[-20:]) < 0.7 * np.mean(losses[:10])


@pytest.mark.slow
def test_the_papers_recipe_trains_the_backbone_too(data, tmp_path, pytestconfig):
    path = pytestconfig.rootpath / "training/lswvanet-hl-paper.yaml"
    recipe = read_recipe(TrainingRecipe, path, steps=2, crop_px=64)
    start = load_checkpoint(find_weights("lswvanet-hl"))
    stem = start.network.backbone.conv1.weight.clone()
    trainer.train(recipe, data / "pairs", tmp_path / "run", start)
    assert not torch.equal(start.network.backbone.conv1.weight, stem)
    assert not load_checkpoint(tmp_path / "run/weights.safetensors").has_hub_backbone


def test_a_frozen_backbone_is_left_out_and_checked_when_fetched(data, tmp_path, monkeypatch):
    recipe = QUICK.model_copy(update={"backbone_rate": 0, "storage": "int8"})
    weights = trainer.train(recipe, data / "pairs", tmp_path / "run")
    assert weights.stat().st_size < 400_000
    trained = torch.load(tmp_path / "run/state.pt")["network"]
    torch.testing.assert_close(
        load_checkpoint(weights).network.state_dict(), trained, atol=0.01, rtol=0
    )
    monkeypatch.setattr(checkpoint, "backbone_sha256", lambda network: "another")
    with pytest.raises(ModelError, match="not the backbone"):
        load_checkpoint(weights)


@pytest.mark.slow
def test_a_run_stops_when_patience_runs_out_and_keeps_its_best(data, tmp_path, monkeypatch):
    f1s, seen = iter([0.3, 0.6, 0.5, 0.6, 0.6]), []

    def validate(self, network):
        seen.append(network.decoder[-2].bias.clone())
        return 0.5, {"labelled": next(f1s)}

    monkeypatch.setattr(trainer.Validation, "run", validate)
    recipe = QUICK.model_copy(update={"validate_every": 1, "patience": 2})
    weights = trainer.train(
        recipe, data, tmp_path / "run", load_checkpoint(find_weights("scd-nano"))
    )
    assert torch.load(tmp_path / "run/state.pt")["step"] == 4
    assert torch.equal(load_checkpoint(weights).network.decoder[-2].bias, seen[1])
    assert not torch.equal(seen[1], seen[3])


def test_batches_follow_the_seed(data):
    scenes = find_scenes(data, QUICK)

    def batch(seed, step):
        return Batches(scenes, QUICK.model_copy(update={"seed": seed}))[step][0]

    assert len({scene.kind for scene in find_scenes(data, QUICK)}) == 4
    for step in range(40):
        before, after, masks, *_ = batch(0, step)
        assert before.shape == after.shape == (*masks.shape, 3) == (2, 64, 64, 3)
        assert set(np.unique(masks)) <= {0, 128, 255}
        np.testing.assert_array_equal(batch(0, step)[0], before)
        assert (batch(1, step)[0] != before).any()


def test_the_shipped_recipe_holds_out_every_kind_of_scene(real_data, pytestconfig):
    recipe = read_recipe(TrainingRecipe, pytestconfig.rootpath / "training/scd-nano.yaml")
    scenes, held_out = split_scenes(find_scenes(real_data / "train", recipe), recipe.held_out)
    assert (
        {scene.kind for scene in held_out} == {scene.kind for scene in scenes} == set(recipe.shares)
    )


def test_bad_input_gets_one_line(data, tmp_path):
    def complaint(data, **options):
        with pytest.raises(ScdError, match=r"\A.*; .*\Z") as caught:
            train(data, tmp_path / "run", **options)
        return str(caught.value)

    (tmp_path / "typo.yaml").write_text("stepz: 3")
    (tmp_path / "broken.yaml").write_text("steps: [3")
    assert "unknown key 'stepz'" in complaint(data, recipe=tmp_path / "typo.yaml")
    assert "not valid YAML" in complaint(data, recipe=tmp_path / "broken.yaml")
    assert "steps cannot be 0" in complaint(data, steps=0)
    assert "not sfsl" in complaint(data, model="sfsl", weights="scd-nano")
    assert "no training data" in complaint(data / "pairs/t0")
    (tmp_path / "run").mkdir()
    torch.save([1, 2], tmp_path / "run/state.pt")
    assert "state.pt is damaged" in complaint(data)
    typed = ["--data", data, "--out", "other", "--model", "hashscd", "--set", "options.bits=7"]
    assert "bits cannot be" in refusal("scd", "train", *typed)
