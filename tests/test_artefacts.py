"""Drops, webs, clocks and starved codecs spoil pictures, but never make or mislabel a change."""

from datetime import datetime
from itertools import product

import numpy as np
import pytest

from scd_edge.io.images import resize
from scd_edge.io.pairs import Pair
from scd_edge.learning.data import artefacts, changes, lens
from scd_edge.learning.data.masks import CHANGED, UNCHANGED, UNSCORED

pytestmark = pytest.mark.quick

ARTEFACTS = ["on_the_lens", "with_clock", "starved_jpeg", "starved_h264", "spoiled"]


@pytest.fixture(scope="module")
def picture(empty_yard):
    return resize(empty_yard, (128, 96))


def half_changed(picture):
    mask = np.zeros(picture.shape[:2], np.uint8)
    mask[::2] = changes.code("appeared", "person")
    return Pair(picture.copy(), 255 - picture, mask)


def distance(one, other):
    return np.abs(one.astype(int) - other).mean(2)


def test_every_direction_and_label_has_its_own_code():
    kinds = list(product([*changes.DIRECTIONS, None], [*changes.LABELS, None]))
    mask = np.array([changes.code(*kind) for kind in kinds], np.uint8)
    found = zip(changes.directions(mask), changes.labels(mask), strict=True)
    assert list(found) == list(product(range(4), range(4)))
    assert (changes.undescribed(mask) == CHANGED).all()
    assert changes.code(None, None) == CHANGED


def test_an_ordinary_mask_describes_nothing():
    mask = np.array([UNCHANGED, UNSCORED, CHANGED], np.uint8)
    np.testing.assert_array_equal(changes.undescribed(mask), mask)
    assert {*changes.directions(mask), *changes.labels(mask)} == {changes.UNKNOWN}


@pytest.mark.parametrize("name", ARTEFACTS)
@pytest.mark.parametrize("size_wh", [(128, 96), (33, 47)])
def test_an_artefact_is_seeded_and_at_most_unscores_a_change(name, size_wh, picture):
    spoil, picture = getattr(artefacts, name), resize(picture, size_wh)
    pair, kept = half_changed(picture), half_changed(picture)
    for seed in range(12):
        made, again = (spoil(pair, np.random.default_rng(seed)) for _ in range(2))
        for part in ("before", "after", "mask"):
            np.testing.assert_array_equal(getattr(pair, part), getattr(kept, part))
            np.testing.assert_array_equal(getattr(made, part), getattr(again, part), strict=True)
            assert getattr(made, part).shape == getattr(pair, part).shape
            assert getattr(made, part).dtype == np.uint8
        assert (made.mask[pair.mask == UNCHANGED] == UNCHANGED).all()
        assert (made.mask[made.mask != pair.mask] == UNSCORED).all()


@pytest.mark.parametrize("name", ARTEFACTS)
def test_an_artefact_takes_a_flipped_view(name, picture):
    spoil, flipped = getattr(artefacts, name), picture[:, ::-1]
    mask = np.zeros(picture.shape[:2], np.uint8)
    for seed in range(4):
        one, other = (
            spoil(Pair(x, x, mask), np.random.default_rng(seed)) for x in (flipped, flipped.copy())
        )
        np.testing.assert_array_equal(one.after, other.after)


@pytest.mark.parametrize("name", ["starved_jpeg", "starved_h264"])
def test_a_starved_codec_blurs_but_keeps_the_order_and_the_colours(name, picture):
    pair = half_changed(picture)
    for seed in range(8):
        made = getattr(artefacts, name)(pair, np.random.default_rng(seed))
        errors = []
        for spoiled, clean in ((made.before, pair.before), (made.after, pair.after)):
            errors.append(distance(spoiled, clean).mean())
            assert errors[-1] < distance(spoiled, 255 - clean).mean() / 2
            assert errors[-1] < distance(spoiled, clean[..., ::-1]).mean()
        assert max(errors) > 1
        np.testing.assert_array_equal(made.mask, pair.mask)


@pytest.mark.parametrize("name", ["on_the_lens", "with_clock"])
def test_a_change_behind_something_is_not_scored(name, picture):
    spoil, pair = getattr(artefacts, name), half_changed(picture)
    hides = [(spoil(pair, np.random.default_rng(seed)).mask == UNSCORED).any() for seed in range(8)]
    assert np.mean(hides) > 0.5


@pytest.mark.parametrize("on_lens", [lens.with_drops, lens.with_web])
def test_the_lens_says_where_it_hides_the_scene(on_lens):
    scene = np.random.default_rng(0).integers(0, 128, (96, 128, 3), np.uint8)
    images, maps = zip(*(on_lens(scene, np.random.default_rng(s)) for s in range(12)), strict=True)
    errors, hidden = np.array([distance(image, scene) for image in images]), np.array(maps)
    assert 0 < hidden.mean() < 0.3
    assert errors[hidden].mean() > 5 * errors[~hidden].mean()


def test_a_clock_keeps_its_place_and_moves_on(picture):
    for seed in range(20):
        clock = lens.Clock(np.random.default_rng(seed), (128, 96))
        one, place = clock.stamped(picture, datetime(2030, 1, 2, 3, 4, 5))
        other, later_place = clock.stamped(picture, datetime(2031, 6, 7, 18, 9, 20))
        np.testing.assert_array_equal(place, later_place)
        np.testing.assert_array_equal(one[~place], picture[~place])
        assert (one[place] != other[place]).any()
