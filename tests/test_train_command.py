import numpy as np
import pytest
from commands import json_lines, refusal, succeed
from media import box_mask, demo_frames, f1, save_image, save_labelled_pair

from scd_edge import Detector
from scd_edge.catalogue import find_weights
from scd_edge.settings import read_recipe
from scd_edge.training import trainer
from scd_edge.training.batches import Batches
from scd_edge.training.recipe import TrainingRecipe
from scd_edge.training.scenes import find_scenes, split_scenes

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


def test_a_killed_run_resumes_to_the_very_same_weights(data, tmp_path, monkeypatch):
    start = find_weights("scd-nano")
    whole = trainer.train(QUICK, data, tmp_path / "whole", start)

    def kill(step, loss):
        if step == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "SAVE_EVERY_S", 0)
    with pytest.raises(KeyboardInterrupt):
        trainer.train(QUICK, data, tmp_path / "killed", start, kill)
    steps = []
    resumed = trainer.train(QUICK, data, tmp_path / "killed", start, lambda s, _: steps.append(s))
    assert steps == [4, 5, 6]
    assert resumed.read_bytes() == whole.read_bytes()


def test_training_from_the_hub_backbone_learns(data, tmp_path):
    losses = []
    recipe = TrainingRecipe(steps=80, batch_pairs=4, crop_px=96)
    trainer.train(recipe, data, tmp_path / "run", on_step=lambda _, loss: losses.append(loss))
    assert np.mean(losses[-20:]) < 0.7 * np.mean(losses[:10])


def test_batches_follow_the_seed(data):
    def batch(seed, step):
        return Batches(find_scenes(data), QUICK.model_copy(update={"seed": seed})).at(step)

    assert len({scene.kind for scene in find_scenes(data)}) == 4
    for step in range(40):
        before, after, masks = batch(0, step)
        assert before.shape == after.shape == (*masks.shape, 3) == (2, 64, 64, 3)
        assert set(np.unique(masks)) <= {0, 128, 255}
        np.testing.assert_array_equal(batch(0, step)[0], before)
        assert (batch(1, step)[0] != before).any()


def test_the_shipped_recipe_holds_out_every_kind_of_scene(real_data, pytestconfig):
    recipe = read_recipe(TrainingRecipe, pytestconfig.rootpath / "training/scd-nano.yaml")
    scenes, held_out = split_scenes(find_scenes(real_data / "train"), recipe.held_out)
    assert (
        {scene.kind for scene in held_out} == {scene.kind for scene in scenes} == set(recipe.shares)
    )


def test_bad_input_gets_one_line(data, tmp_path):
    def train(*arguments):
        return refusal("scd", "train", "--out", "run", "--data", *arguments)

    (tmp_path / "typo.yaml").write_text("stepz: 3")
    (tmp_path / "broken.yaml").write_text("steps: [3")
    assert "unknown key 'stepz'" in train(data, "--recipe", "typo.yaml")
    assert "not valid YAML" in train(data, "--recipe", "broken.yaml")
    assert "steps cannot be 0" in train(data, "--steps", 0)
    assert "no training data" in train(data / "pairs/t0")
