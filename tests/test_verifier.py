"""The verifier, through `Detector` and the commands."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from commands import json_lines, on_terminal, succeed
from media import BOX, box_mask, drawn_place, f1, reframed

from scd_edge import Detector, ModelError, Monitor
from scd_edge.detection import verification
from scd_edge.detection.change import Change
from scd_edge.detection.regions import Description
from scd_edge.inference.backends import open_backend
from scd_edge.inference.catalogue import SHIPPED
from scd_edge.inference.shipped import ADAPTED

pytestmark = pytest.mark.quick


def test_it_says_what_happened(detector, empty_yard, yard_with_box):
    came = detector.compare(empty_yard, yard_with_box)
    (appeared,), (removed,) = came.regions, detector.compare(yard_with_box, empty_yard).regions
    assert (appeared.direction, removed.direction) == ("appeared", "removed")
    assert appeared.label == removed.label == "object"
    assert min(appeared.confidence, removed.confidence) > 0.8
    assert appeared.box == pytest.approx(BOX, abs=0.02)
    assert f1(came.mask, box_mask()) > 0.9


def test_openvino_gives_it_the_signatures_that_onnx_runtime_gives():
    pytest.importorskip("openvino")
    tile = drawn_place(0, (256, 256))
    one, other = (open_backend("scd-base", n).encode(tile) for n in ("onnxruntime", "openvino"))
    for signature in (one, other):
        codes = signature[..., -128:]  # scd-nano's, whose decoder needs them to reach -1 and 1
        assert (codes.min(), codes.max()) == pytest.approx((-1, 1), abs=0.02)
    assert np.abs(one - other).mean() < 0.15 * np.abs(one).mean()


def test_the_fast_path_and_a_calm_monitor_use_the_proposer_alone(empty_yard, yard_with_box):
    fast, verifying = (Detector(backend="onnxruntime", verify=v) for v in (False, None))
    change = fast.compare(empty_yard, yard_with_box)
    assert {(region.direction, region.label) for region in change.regions} == {(None, None)}
    assert verifying.unverified.compare(empty_yard, yard_with_box).regions == change.regions
    monitor = Monitor(dwell=1, detector=verifying)
    assert [monitor.update(empty_yard, second).status for second in range(9)][-1] == "clear"
    assert verifying.compare(empty_yard, empty_yard).verdict == "no change"
    assert verifying.verifier._backend is None  # neither had to open it


@pytest.mark.parametrize(
    ("history", "is_verified"), [(ADAPTED, True), ("; then trained on cracks", False)]
)
def test_adapted_weights_are_verified_and_retrained_ones_if_asked(
    history, is_verified, tmp_path, empty_yard, yard_with_box
):
    path = shutil.copytree(SHIPPED / "scd-nano", tmp_path / "mine") / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["model"]["origin"] += history
    path.write_text(json.dumps(manifest))
    for verify, direction in ((None, "appeared" if is_verified else None), (True, "appeared")):
        change = Detector("mine", "onnxruntime", verify=verify).compare(empty_yard, yard_with_box)
        assert change.regions[0].direction == direction


def test_it_is_a_model_in_its_own_right_and_only_it_verifies(empty_yard, yard_with_box):
    change = Detector("scd-base", "onnxruntime").compare(empty_yard, yard_with_box)
    assert f1(change.mask, box_mask()) > 0.9
    assert change.regions[0].direction == "appeared"
    with pytest.raises(ModelError, match="cannot verify; "):
        Detector(verify="scd-nano")


def test_it_sees_a_hand_held_pair_as_aligned(detector):
    place = drawn_place(0)
    after = reframed(place, np.random.default_rng(0), 0.06)
    after[150:220, 280:380] = drawn_place(1)[100:170, 100:200] // 2 + (120, 0, 0)
    change = detector.compare(place, after)
    assert change.aligned
    assert change.mask[150:220, 280:380].mean() > 200
    assert change.area < 0.05


def test_the_command_describes_regions_and_does_not_reuse_unverified_work(photos):
    for options, direction in ((["--no-verify"], None), ([], "appeared")):
        (line,) = json_lines(succeed("scd", "compare", *photos, "--out", "out", *options))
        assert line["regions"][0]["direction"] == direction
    assert "object appeared" in on_terminal("scd", "compare", *photos)


@pytest.mark.parametrize("seed", range(20))
def test_tiles_cover_all_of_a_change_that_is_proposed_in_part(seed):
    """A stand-in, whose score is the pictures' difference, shows where the tiles lay."""
    rng, tiles = np.random.default_rng(seed), []
    height, width = rng.integers(2, 30, 2) * 32
    before, after = np.zeros((2, height, width, 3), np.uint8)
    (top, bottom), (left, right) = (
        np.sort(rng.choice(side // 8 + 1, 2, replace=False)) for side in (height, width)
    )
    after[8 * top : 8 * bottom, 8 * left : 8 * right] = 255
    proposed = np.zeros((height // 8, width // 8), bool)
    proposed[rng.integers(top, bottom), rng.integers(left, right)] = True

    def describe(one, other):
        tiles.append(one.shape)
        return np.float32(one != other)[None, ::2, ::2, 0]

    model = SimpleNamespace(encode=lambda image: image, describe=describe)
    (score,) = verification._tiled(model, before, after, proposed, 0.5)
    np.testing.assert_array_equal(score > 0.5, after[::2, ::2, 0] > 0)
    assert set(tiles) == {(256, 256, 3)}
    assert len(tiles) <= (2 + (bottom - top) // 14) * (2 + (right - left) // 14)


@pytest.mark.parametrize(
    ("classes", "said"),
    [
        ((0.9, 0.1, 0, 0.1, 0.9, 0), ("appeared", "person")),
        ((0.1, 0.6, 0.3, 0.4, 0.6, 0), ("removed", "object")),
        ((0.45, 0.45, 0.1, 0.2, 0.2, 0.6), ("replaced", "vehicle")),
    ],
)
def test_a_region_needs_confidence_and_a_proposal_and_a_person_needs_more(classes, said):
    score, proposed = np.zeros((20, 60), np.float32), np.arange(60) < np.full((20, 1), 40)
    score[5:15, 5:15], score[5:10, 25:30], score[5:15, 45:55] = 0.9, 0.9, 0.9
    maps = np.tile(np.float32(classes)[:, None, None], (1, 20, 60))
    change = Change(score, (60, 20), 0.5, description=Description(maps, (-4, 1, 1), proposed))
    (region,) = change.regions
    assert (region.direction, region.label) == said
    assert region.confidence == pytest.approx(1 / (1 + np.exp(4) / 9 / 100))
    assert np.count_nonzero(change.mask) == 100


@pytest.mark.parametrize(("gap", "lefts"), [(4, [0]), (5, [0, 15])])
def test_pieces_that_nearly_touch_are_one_region(gap, lefts):
    score = np.zeros((20, 40), np.float32)
    score[5:15, :10], score[5:15, 10 + gap : 20] = 0.9, 0.9
    description = Description(np.ones((6, 20, 40), np.float32), (0, 1, 0))
    change = Change(score, (40, 20), 0.5, description=description)
    assert [round(40 * region.box[0]) for region in change.regions] == lefts
    assert change.regions[-1].box[1:] == (0.25, 0.5, 0.75)
    assert np.count_nonzero(change.mask) == 10 * (20 - gap)
