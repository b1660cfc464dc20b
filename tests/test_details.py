"""Large photos at their own resolution, and what is left out of a comparison."""

import tracemalloc

import cv2
import numpy as np
import pytest
from commands import json_lines, refusal, succeed
from media import BOX, box_mask, drawn_place, f1, save_image
from PIL import Image

from scd_edge import Detector, InputError

SIZE = 3200, 2400
# The centre and the side of each defect, and the ends of a crack.
DEFECTS, CRACK = {(600, 500): 24, (2500, 1900): 32, (1300, 2000): 40}, ((1500, 700), (1900, 1000))


@pytest.fixture(scope="module")
def wall():
    """Before, from a little aside and in other light; after, unharmed; and after, with defects."""
    sound = cv2.resize(drawn_place(0, (800, 600)), SIZE, interpolation=cv2.INTER_CUBIC)
    harmed, stone = sound.copy(), drawn_place(1, (200, 200))
    for (x, y), side in DEFECTS.items():
        window = np.s_[y - side // 2 : y + side // 2, x - side // 2 : x + side // 2]
        harmed[window] = (sound[y, x] + 128) // 4 * 3 + cv2.resize(stone, (side, side)) // 4
    cv2.line(harmed, *CRACK, (15, 15, 15), 5)
    move = cv2.getRotationMatrix2D((1600, 1200), 0.3, 1) + np.array([[0, 0, 23], [0, 0, -14]])
    before = cv2.warpAffine(sound, move, SIZE, borderMode=cv2.BORDER_REFLECT)
    return cv2.convertScaleAbs(before, alpha=0.8), sound, harmed


def test_small_defects_and_a_crack_are_each_one_region(detector, wall):
    change = detector.compare(wall[0], wall[2])
    crack, *defects = (np.reshape(region.box, (2, 2)) * SIZE for region in change.regions)
    np.testing.assert_allclose(crack, CRACK, atol=20)
    centres = sorted(box.mean(0).tolist() for box in defects)
    np.testing.assert_allclose(centres, sorted(DEFECTS), atol=6)
    assert all(change.mask[y, x] for x, y in DEFECTS)
    assert {region.direction for region in change.regions[1:]} == {"appeared"}
    assert change.area == pytest.approx((change.mask > 0).mean(), rel=0.2)
    np.testing.assert_array_equal(change.mask > 0, change.score > change.threshold)


def test_imgsz_caps_the_resolution(wall):
    capped = Detector(backend="onnxruntime", imgsz=512)
    assert capped.compare(wall[0], wall[2]).verdict == "no change"
    with pytest.raises(InputError, match="give 512"):
        Detector(imgsz=100)


def test_the_proposer_alone_finds_the_defects_too(detector, wall):
    mask = detector.unverified.compare(wall[0], wall[2]).mask
    assert all(mask[y, x] for x, y in DEFECTS)
    assert mask.mean() / 255 < 0.005


def test_a_wall_with_no_landmarks_is_still_searched(detector):
    before, after = (
        np.random.default_rng(0).normal((150, 175), 2, (900, 1200, 2)).T.astype(np.uint8)
    )
    after[600:630, 400:430] = 30
    change = detector.compare(before, after)
    assert (change.verdict, len(change.regions)) == ("changed", 1)


def test_grain_and_a_little_parallax_raise_nothing(detector, wall):
    before, rng = wall[0].copy(), np.random.default_rng(0)
    before[1400:] = np.roll(before[1400:], 10, axis=1)  # the ground is nearer
    grain = np.tile(rng.normal(0, 6, (600, 800, 3)).astype(np.int16), (4, 4, 1))
    assert detector.compare(cv2.add(before, grain, dtype=cv2.CV_8U), wall[1]).verdict == "no change"


def test_working_memory_does_not_keep_pace_with_the_photos(detector, wall):
    photo = np.tile(wall[1], (2, 2, 1))
    signature = detector.encode(photo)
    tracemalloc.start()
    try:
        assert detector.compare(signature, signature).verdict == "no change"
        assert tracemalloc.get_traced_memory()[1] < photo.nbytes
    finally:
        tracemalloc.stop()


def test_a_large_thing_is_one_region_at_every_scale(detector, empty_yard, yard_with_box):
    before, after = (cv2.resize(view, (2560, 1440)) for view in (empty_yard, yard_with_box))
    boxes = [region.box for region in detector.compare(before, after).regions]
    assert boxes == [pytest.approx(BOX, abs=0.02)]


@pytest.mark.parametrize(("ground", "rows"), [(0, np.s_[-28:]), (255, np.s_[:28])])
def test_an_info_strip_is_left_out(detector, empty_yard, yard_with_box, ground, rows):
    pair = empty_yard.copy(), yard_with_box.copy()
    for view, text in zip(pair, ("8C 03/01/2026 09:58AM", "21C 04/17/2026 12:30PM"), strict=True):
        view[rows] = ground
        cv2.putText(view[rows], text, (20, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255 - ground,) * 3)
    change = detector.compare(*pair)
    assert [region.box for region in change.regions] == [pytest.approx(BOX, abs=0.02)]
    assert change.overlap[rows].mean() < 0.05 and change.overlap.mean() > 0.9


def test_a_black_band_with_no_writing_is_compared(detector, empty_yard):
    view = empty_yard.copy()
    view[-28:] = 0
    assert detector.compare(view, view).overlap.all()


def test_a_starved_jpeg_shows_the_box_alone(detector, tmp_path, empty_yard, yard_with_box):
    same, changed = (
        detector.compare(empty_yard, save_image(after, tmp_path / "a.jpg", quality=4))
        for after in (empty_yard, yard_with_box)
    )
    assert (same.verdict, len(changed.regions)) == ("no change", 1)
    assert f1(changed.mask, box_mask()) > 0.5  # its blocks of 16 pixels smear the outline


def test_the_command_ignores_a_box_and_a_polygon(wall, tmp_path):
    photos = [save_image(wall[index], tmp_path / f"{index}.jpg", quality=90) for index in (0, 2)]
    ignored = "--ignore", "0,0,1,0.5", "--ignore", "0.6,0.6,1,0.6,0.8,1"
    (line,) = json_lines(succeed("scd", "compare", *photos, *ignored, "--out", "out"))
    ((x0, y0, x1, y1),) = (region["box"] for region in line["regions"])
    assert x0 < 1300 / SIZE[0] < x1 and y0 < 2000 / SIZE[1] < y1
    assert line["overlap"] < 0.45
    assert Image.open("out/masks/2.png").getpixel((1300, 2000)) == 255
    assert "ignore" in refusal("scd", "compare", *photos, "--ignore", "10,10,200,200")
