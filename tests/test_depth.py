"""Grey, RGBA, 16-bit and floating-point arrays as 8-bit RGB."""

import numpy as np
import pytest

from scd_edge.errors import InputError
from scd_edge.io.depth import Levels, to_rgb8

pytestmark = pytest.mark.quick

RGB = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
GREY = RGB[..., 0]
THERMAL = GREY.astype(np.uint16) * 3 + 29000


def test_ordinary_rgb_is_passed_through():
    assert to_rgb8(RGB, Levels(5, 6)) is RGB
    assert Levels.of(RGB, GREY) is None


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(RGB),
        RGB[..., ::-1].copy()[..., ::-1],
        np.dstack([RGB, np.full_like(GREY, 255)]),
        np.dstack([RGB, np.zeros_like(GREY)]),
        RGB.astype(np.uint16) * 257,
        (RGB.astype(np.uint16) << 8).astype(">u2"),
        RGB.astype(np.uint16) << 4,
        RGB.astype(np.uint16),
        RGB.astype(np.float32) / 255,
        RGB.astype(np.float64),
    ],
)
def test_an_ordinary_picture_comes_back_exactly(array):
    rgb = to_rgb8(array)
    assert rgb.flags.c_contiguous and rgb.dtype == np.uint8
    assert np.array_equal(rgb, RGB)


@pytest.mark.parametrize("array", [GREY, GREY[..., None], GREY.astype(np.uint16) * 257])
def test_grey_fills_all_channels(array):
    assert np.array_equal(to_rgb8(array), np.dstack([GREY] * 3))


def test_what_is_transparent_is_black_and_the_array_is_left_alone():
    rgba = np.dstack([RGB, np.full_like(GREY, 255)])
    rgba[:10, :, 3] = 0
    rgb = to_rgb8(rgba)
    assert not rgb[:10].any() and np.array_equal(rgb[10:], RGB[10:])
    assert np.array_equal(rgba[..., :3], RGB)


@pytest.mark.parametrize("fault", [0, 65535, -9999, np.nan, np.inf])
@pytest.mark.parametrize("where", [np.s_[5, 5], np.s_[:12]])
def test_a_narrow_range_is_stretched_whatever_its_bad_pixels(fault, where):
    faulty = THERMAL.astype(np.float32)
    faulty[where] = fault
    good = to_rgb8(faulty)[12:]
    assert 30 < good.min() < 55 and 200 < good.max() < 225


def test_a_warm_thing_that_comes_later_stands_out():
    levels, later = Levels.of(THERMAL), THERMAL.copy()
    later[:8, :8] = 31000
    before, after = to_rgb8(THERMAL, levels), to_rgb8(later, levels)
    assert after[:8, :8].min() > before.max() + 30
    assert np.array_equal(before[8:], after[8:])


@pytest.mark.parametrize("value", [np.uint16(0), np.uint16(30000), 0.0, 21.5, np.nan])
def test_a_flat_picture_stays_flat(value):
    assert np.ptp(to_rgb8(np.full((8, 8), value))) == 0


@pytest.mark.parametrize(
    "array", [GREY > 9, RGB.transpose(2, 0, 1), RGB[None], RGB[:0], GREY[0], None, [[1]]]
)
def test_what_is_no_picture_is_refused(array):
    for use in (to_rgb8, Levels.of):
        with pytest.raises(InputError, match=r"got .* for an image; give a uint8"):
            use(array)
