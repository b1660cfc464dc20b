"""Small copies of the public layouts. Each must give the score of the same pair saved plainly."""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import json_lines, refusal, succeed
from media import box_mask, f1, save_image, save_labelled_pair
from PIL import Image

from scd_edge import InputError
from scd_edge.learning.data.datasets import Selection, labelled_sets
from scd_edge.learning.data.scenes import find_scenes, keep_labels, split_scenes
from scd_edge.learning.training.recipe import TrainingRecipe

MASK = box_mask()


def painted(changed, unchanged=(0, 0, 0)):
    return np.where(MASK[..., None], changed, unchanged).astype(np.uint8)


def vl_cmu_cd(root, before, after):
    for sequence in ("000", "001", "002"):  # only the first is a test sequence
        save_image(before, root / f"raw/{sequence}/RGB/1_00.png")
        save_image(after, root / f"raw/{sequence}/RGB/2_00.png")
        mask = painted((255, 200, 180), (255, 255, 255))
        mask[:9] = 0
        save_image(mask, root / f"raw/{sequence}/GT/gt00.png")


def vl_cmu_cd_binary(root, before, after):
    for side, name in (("test", "000_1_00_0"), ("train", "001_1_00_0"), ("train", "002_1_00_1")):
        save_labelled_pair(root / side, name, before, after, MASK)
    (root / "test/mask").rename(root / "test/gt")


def pcd(root, before, after):
    for name in ("00000011", "00000002", "00000013"):
        save_image(before, root / f"TSUNAMI/t0/{name}.png")
        save_image(after, root / f"TSUNAMI/t1/{name}.png")
        save_image(~MASK, root / f"TSUNAMI/mask/{name}.bmp")


def pcd_cropped(root, before, after):
    for part, name in (("set0/test", "0"), ("set0/train", "1"), ("set0/train", "2")):
        save_labelled_pair(root / part, name, before, after, MASK)
        save_labelled_pair(root / part.replace("0", "1"), name, before, before, MASK)


def pscd(root, before, after):
    left = MASK // 85
    left[:, np.flatnonzero(MASK.any(0))[20] :] = 0
    parts = {"t0": before, "t1": after, "mask_t0": left, "mask_t1": MASK // 85 - left}
    for name in ("00000000", "00000002", "00000009"):
        for part, pixels in parts.items():
            save_image(pixels, root / part / f"{name}.png")


def changesim(root, before, after):
    for side, warehouse in (("Test", 6), ("Train", 0), ("Train", 5)):
        folder = root / f"Query_Seq_{side}/Warehouse_{warehouse}/Seq_0_dust"
        save_image(before, folder / "t0/rgb/0.png")
        save_image(after, folder / "rgb/0.png")
        save_image(painted((25, 48, 16)), folder / "change_segmentation/0.png")


LAYOUTS = {
    vl_cmu_cd: "VL-CMU-CD, raw",
    vl_cmu_cd_binary: "VL-CMU-CD, binary",
    pcd: "PCD, raw",
    pcd_cropped: "t0, t1 and mask",
    pscd: "PSCD",
    changesim: "ChangeSim",
}


@pytest.mark.parametrize("write", LAYOUTS, ids=lambda write: write.__name__)
def test_a_layout_is_scored_on_its_test_side_and_trained_on_the_other(
    write, tmp_path, detector, empty_yard, yard_with_box
):
    write(tmp_path / "data", empty_yard, yard_with_box)
    (result,) = json_lines(succeed("scd", "eval", "data", "--json"))
    (row,) = result["sets"].values()
    assert (row["pairs"], row["split"], row["layout"]) == (1, "test", LAYOUTS[write])
    assert row["f1"] == pytest.approx(f1(detector.compare(empty_yard, yard_with_box).mask, MASK))

    (tested,) = labelled_sets(Path("data"), Selection())[0].pairs
    scenes = find_scenes(Path("data"), TrainingRecipe())
    assert len(scenes) == 2
    assert all(scene.pair.after != tested.after for scene in scenes)
    assert all(np.array_equal(scene.pair.read().mask, MASK) for scene in scenes)
    assert len(labelled_sets(Path("data"), Selection(split="all"))[0].pairs) == 3

    tested.before.unlink()
    with pytest.raises(InputError, match=r"is missing|no partner|holds no images"):
        labelled_sets(Path("data"), Selection())


def test_a_fold_chooses_its_own_pairs(tmp_path, empty_yard):
    pcd(tmp_path, empty_yard, empty_yard)
    (found,) = labelled_sets(tmp_path, Selection(fold=1))
    assert [pair.name for pair in found.pairs] == ["00000002", "00000013"]
    assert "--split all" in refusal("scd", "eval", tmp_path, "--fold", 4)


def test_cdnet_scores_its_temporal_range_against_the_emptiest_frame(tmp_path, empty_yard):
    video = tmp_path / "baseline/yard"
    truth = MASK.copy()
    truth[:10], truth[10:20], truth[20:30] = 50, 85, 170
    for number, mask in enumerate([MASK * 0, truth, MASK * 0, truth], 1):
        save_image(empty_yard, video / f"input/in{number:06}.jpg")
        save_image(mask, video / f"groundtruth/gt{number:06}.png")
    (video / "temporalROI.txt").write_bytes(b"2 3\r\n")
    (found,) = labelled_sets(tmp_path, Selection())
    assert (found.name, len(found.pairs)) == ("baseline/yard", 2)
    assert found.pairs[0].before.name == "in000003.jpg"
    expected = MASK.copy()
    expected[10:30] = 128
    np.testing.assert_array_equal(found.pairs[0].read().mask, expected)


def test_a_doubtful_polarity_is_named_and_can_be_settled(tmp_path, empty_yard, yard_with_box):
    for name in "ab":
        save_labelled_pair(tmp_path, name, empty_yard, yard_with_box, ~MASK)
    assert "a.png may be inverted" in refusal("scd", "eval", tmp_path)
    (result,) = json_lines(succeed("scd", "eval", tmp_path, "--changed", "black", "--json"))
    assert result["mean_f1"] > 0.8
    save_image(MASK, tmp_path / "mask/a.png")
    assert "b.png may be inverted" in refusal("scd", "eval", tmp_path)


def test_a_palette_mask_reads_as_a_plain_one(tmp_path, empty_yard):
    save_labelled_pair(tmp_path, "a", empty_yard, empty_yard, MASK)
    image = Image.fromarray(MASK // 255).convert("P")
    image.putpalette([0, 0, 0, 0, 0, 128])
    image.save(tmp_path / "mask/a.png")
    np.testing.assert_array_equal(
        labelled_sets(tmp_path, Selection())[0].pairs[0].read().mask, MASK
    )


def test_a_sequence_is_held_out_and_keeps_its_labels_whole(tmp_path):
    tiny = np.zeros((4, 4, 3), np.uint8)
    for sequence, turn in np.ndindex(12, 3):
        save_labelled_pair(tmp_path / "train", f"{sequence:03}_1_00_{turn}", tiny, tiny, tiny)
    scenes, held_out = split_scenes(find_scenes(tmp_path, TrainingRecipe()), None)
    assert [scene.place for scene in held_out] == ["001"] * 3 + ["011"] * 3
    tenth, half = (set(keep_labels(scenes, fraction, seed=3)) for fraction in (0.1, 0.5))
    assert (len(tenth), len(half)) == (3, 15)
    assert tenth < half


def test_eval_writes_its_plot_and_the_worst_pair_first(tmp_path, empty_yard, yard_with_box):
    pytest.importorskip("matplotlib")
    save_labelled_pair(tmp_path / "a $b$", "found", empty_yard, yard_with_box, MASK)
    save_labelled_pair(tmp_path / "a $b$", "missed", empty_yard, empty_yard, MASK)
    result = succeed("scd", "eval", "a $b$", "--protocol", "pooled", "--out", "report")
    assert "over all the pixels" in result.stdout
    assert json.loads(Path("report/scores.json").read_text())["mean_f1"] > 0.55
    assert np.asarray(Image.open("report/precision-recall.png")).std() > 10
    red, green, blue = np.asarray(Image.open("report/worst.jpg"), int)[:, 960:].transpose(2, 0, 1)
    missed, found = (np.flatnonzero((more - red > 90).sum(1) > 9) for more in (blue, green))
    assert missed.min() < found.min()
