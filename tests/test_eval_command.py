from pathlib import Path

import numpy as np
import pytest
from commands import json_lines, refusal, succeed
from media import box_mask, drawn_place, f1, save_image, save_labelled_pair

from scd_edge import InputError
from scd_edge.learning.data.masks import read_mask
from scd_edge.learning.evaluation.scoring import mean_f1, score_set


def test_f1_is_averaged_over_pairs_and_skips_unscored_pixels():
    score = np.array([[1, 1, 1, 0, 0, 1]], np.float32)
    masks = [[255, 255, 0, 255, 0, 128], [255, 255, 255, 0, 0, 255], [0, 0, 0, 0, 0, 0]]
    result = score_set([(score, np.array([mask], np.uint8)) for mask in masks], [0.5])
    assert result.f1 == pytest.approx([(2 / 3 + 1) / 2])
    assert result.flagged == pytest.approx([(1 / 2 + 0 + 4 / 6) / 3])


def test_the_other_protocols():
    score = np.array([[1, 1, 0, 0, 0]], np.float32)
    masks = [[255, 0, 0, 0, 0], [255, 255, 255, 255, 0]]
    result = score_set([(score, np.array([mask], np.uint8)) for mask in masks], [0.5])
    assert result.f1_under("pooled") == pytest.approx(6 / 9)
    assert result.iou_under("pooled") == pytest.approx(3 / 6)
    assert result.f1_under("two-class") == pytest.approx((2 / 3 + 6 / 7 + 2 / 3 + 1 / 2) / 4)
    perfect = score_set([(score, 255 * score)], [0.5])
    assert mean_f1({"a/x": result, "a/y": result, "b/x": perfect}) == pytest.approx(5 / 6)


def test_sets_are_scored_apart(tmp_path, detector, empty_yard, yard_with_box):
    save_labelled_pair(tmp_path / "box", "a", empty_yard, yard_with_box, box_mask())
    save_labelled_pair(tmp_path / "unlabelled-box", "a", empty_yard, yard_with_box, box_mask() * 0)
    found = detector.compare(empty_yard, yard_with_box).mask

    (result,) = json_lines(succeed("scd", "eval", tmp_path, "--json"))
    assert result["mean_f1"] == result["sets"]["box"]["f1"] == pytest.approx(f1(found, box_mask()))
    assert result["sets"]["unlabelled-box"]["f1"] is None
    assert result["sets"]["unlabelled-box"]["flagged"] == pytest.approx((found > 0).mean())
    _, box, unlabelled, *_ = succeed("scd", "eval", tmp_path).stdout.splitlines()
    assert f"{result['mean_f1']:.3f}" in box
    assert box.endswith("  -") and unlabelled.endswith("  1 of 1")


def test_false_alarms_are_unchanged_pairs_with_any_other_verdict(empty_yard, yard_with_box):
    blank, size = box_mask() * 0, empty_yard.shape[1::-1]
    for name, after, mask in [
        ("same", empty_yard, blank),
        ("changed", yard_with_box, blank),
        ("no-match", drawn_place(1, size), blank),
        ("labelled", yard_with_box, box_mask()),
        ("unscored", yard_with_box, box_mask() & 128),
    ]:
        save_labelled_pair(Path("pairs"), name, empty_yard, after, mask)
    (result,) = json_lines(succeed("scd", "eval", "pairs", "--json"))
    row = result["sets"]["pairs"]
    assert (row["pairs"], row["unchanged_pairs"], row["false_alarms"]) == (5, 3, 2)


def test_masks_read_the_same_however_they_were_saved(tmp_path):
    mask = box_mask()
    red = np.dstack([mask, mask * 0, mask * 0]) // 2
    for name, pixels in {
        "a.png": mask // 255,
        "b.png": mask > 0,
        "c.png": red,
        "d.jpg": mask,
        "e.png": mask.astype(np.uint16),
    }.items():
        np.testing.assert_array_equal(
            read_mask(save_image(pixels, tmp_path / name, quality=90)), mask
        )
    with pytest.raises(InputError, match="transparent"):
        read_mask(save_image(np.dstack([mask * 0, mask]), tmp_path / "alpha.png"))
    with pytest.raises(InputError, match="both 1 and 255"):
        read_mask(save_image(np.pad(mask // 255, 2, constant_values=255), tmp_path / "voc.png"))
    with pytest.raises(InputError, match="no black"):
        read_mask(save_image(np.dstack([mask | 255, ~mask, ~mask]), tmp_path / "on-white.png"))
    with pytest.raises(InputError, match="no white"):
        read_mask(save_image(mask // 50, tmp_path / "classes.png"))


def test_a_gap_in_the_data_is_an_error_and_not_a_score(tmp_path, empty_yard):
    assert "t0/, t1/ and mask/" in refusal("scd", "eval", tmp_path)
    save_labelled_pair(tmp_path, "a", empty_yard, empty_yard, box_mask()[::2])
    assert "size of its image" in refusal("scd", "eval", tmp_path)
    save_image(empty_yard, tmp_path / "t1/b.png")
    assert "b.png has no partner" in refusal("scd", "eval", tmp_path)
    (tmp_path / "mask").rename(tmp_path / "masks")
    assert "has no mask/" in refusal("scd", "eval", tmp_path)
