import math

import cv2
import numpy as np
import pytest
from media import box_mask, drawn_place, f1, reframed

from scd_edge import Detector
from scd_edge.io.images import read_rgb


@pytest.fixture(scope="module")
def as_they_lie():
    return Detector(backend="onnxruntime", align=False)


def with_box(picture, yard_with_box):
    return np.where(box_mask()[..., None], yard_with_box, picture)


@pytest.mark.parametrize("seed", range(8))
def test_a_photo_from_another_spot_is_aligned(seed, detector, as_they_lie, yard_with_box):
    before = reframed(drawn_place(seed), np.random.default_rng(seed))
    after = with_box(drawn_place(seed), yard_with_box)
    change = detector.compare(before, after)
    assert change.aligned
    assert 0.6 < change.overlap.mean() <= 1
    assert not change.mask[~change.overlap].any()
    assert (
        f1(change.mask, box_mask())
        > 0.75
        > 2 * f1(as_they_lie.compare(before, after).mask, box_mask())
    )
    from_signatures = detector.compare(detector.encode(before), detector.encode(after))
    np.testing.assert_array_equal(from_signatures.score, change.score)


def test_what_only_one_photo_shows_is_no_change(detector):
    wide = drawn_place(0, (900, 360))
    change = detector.compare(wide[:, :640], wide[:, 260:])
    assert change.verdict == "no change"
    assert change.overlap[:, :370].mean() > 0.98 and not change.overlap[:, 390:].any()


def test_a_turn_and_a_zoom_are_undone(detector):
    place = drawn_place(1, (512, 512))
    turned = cv2.warpAffine(place, cv2.getRotationMatrix2D((256, 256), 50, 1.5), (512, 512))
    change = detector.compare(place, turned)
    assert (change.aligned, change.verdict) == (True, "no change")


def test_a_zoom_is_undone_in_spite_of_parallax(detector, real_data):
    streets = real_data / "train/tsunami"
    before, after = (read_rgb(sorted((streets / side).iterdir())[10]) for side in ("t0", "t1"))
    fast, as_taken = detector.unverified, detector.unverified.compare(before, after)
    assert (as_taken.aligned, as_taken.placement.is_out_of_line) == (False, True)
    move = cv2.getRotationMatrix2D((512, 112), 2, 1.08) + np.array([[0, 0, 30], [0, 0, 5]])
    moved = fast.compare(cv2.warpAffine(before, move, (1024, 224)), after)
    assert moved.aligned
    assert f1(moved.mask, as_taken.mask * moved.overlap) > 0.8


def test_a_pair_in_line_is_left_alone(detector, as_they_lie, empty_yard, yard_with_box):
    change = detector.compare(empty_yard, yard_with_box)
    assert not change.aligned and change.overlap.all()
    np.testing.assert_array_equal(
        change.score, as_they_lie.compare(empty_yard, yard_with_box).score
    )


def test_a_large_thing_that_moved_is_not_taken_for_the_camera(detector, empty_yard):
    before, after, poster = empty_yard.copy(), empty_yard.copy(), drawn_place(2, (300, 260))
    before[40:300, 60:360], after[60:320, 150:450] = poster, poster
    change = detector.compare(before, after)
    assert (change.aligned, change.verdict) == (False, "changed")


def test_nor_is_a_lone_thing_on_a_plain_wall(detector):
    before, after = np.full((2, 360, 640, 3), 180, np.uint8)
    before[60:200, 100:300] = after[160:300, 260:460] = drawn_place(2, (200, 140))
    assert detector.compare(before, after).verdict == "changed"


@pytest.mark.parametrize("seed", range(6))
def test_two_places_are_no_match_even_with_one_stamp(seed, detector, empty_yard):
    places = [drawn_place(seed), drawn_place(seed + 100) if seed else empty_yard.copy()]
    for place in places:
        cv2.putText(
            place, "CAM 2026-03-01", (430, 345), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255,) * 3, 2
        )
    change = detector.compare(*places)
    assert (change.verdict, repr(change)) == ("no match", "<Change: no match>")
    assert math.isnan(change.area) and not change.overlap.any()


def test_a_signature_outlives_the_array_that_it_was_made_from(detector):
    frame = drawn_place(3, (512, 512))
    reference = detector.encode(frame)
    frame[:] = reframed(frame, np.random.default_rng(0))
    np.testing.assert_array_equal(reference.picture, drawn_place(3, (512, 512)))


@pytest.mark.slow
def test_another_model_is_aligned_for_too(lswvanet_export):
    place, other = drawn_place(4), Detector(lswvanet_export[1], "onnxruntime")
    change = other.compare(reframed(place, np.random.default_rng(4)), place)
    assert (change.aligned, change.verdict) == (True, "no change")
    assert other.compare(drawn_place(5), place).verdict == "no match"
