import doctest
import re
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
import pytest
from media import BOX, box_mask, f1
from PIL import Image

from scd_edge import Detector, InputError, ModelError
from scd_edge.inference.catalogue import SHIPPED
from scd_edge.io.images import working_size

pytestmark = pytest.mark.quick


def test_finds_the_box_and_ignores_the_dusk(detector, empty_yard, yard_with_box):
    change = detector.compare(empty_yard, yard_with_box)
    (region,) = change.regions
    assert region.box == pytest.approx(BOX, abs=0.02)
    assert region.confidence > detector.threshold
    assert region.area == pytest.approx((change.mask > 0).mean(), rel=0.1)
    assert set(np.unique(change.mask)) == {0, 255}
    assert change.score.shape == change.mask.shape == yard_with_box.shape[:2]
    assert f1(change.mask, box_mask()) > 0.85


def test_an_image_has_not_changed_from_itself(detector, empty_yard):
    change = detector.compare(empty_yard, empty_yard)
    assert change.regions == []
    assert not change.mask.any()


def test_every_kind_of_input_gives_one_answer(detector, photos, empty_yard, yard_with_box):
    expected = detector.compare(empty_yard, yard_with_box).score
    forms = [str, Image.open, detector.encode, lambda path: np.asfortranarray(Image.open(path))]
    for form in forms:
        before, after = map(form, photos)
        np.testing.assert_array_equal(detector.compare(before, photos[1]).score, expected)
        np.testing.assert_array_equal(detector.compare(photos[0], after).score, expected)
        np.testing.assert_array_equal(detector.compare(after, before).score, expected)


@pytest.mark.parametrize(
    "form",
    [
        lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA),
        lambda rgb: rgb.astype(np.uint16) * 257,
        lambda rgb: rgb / np.float32(255),
    ],
)
def test_other_arrays_give_the_answer_of_rgb(detector, empty_yard, yard_with_box, form):
    expected = detector.compare(empty_yard, yard_with_box).score
    for before in (empty_yard, form(empty_yard)):
        np.testing.assert_array_equal(detector.compare(before, form(yard_with_box)).score, expected)


def thermal(rgb, base=29000):
    """Hundredths of a kelvin, with one hot pixel."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.uint16) * 3 + base
    grey[0, 0] = 65535
    return grey


@pytest.mark.parametrize(
    "form",
    [
        lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY),
        thermal,
        lambda rgb: thermal(rgb) / 100 - 273.15,
        lambda rgb: rgb.astype(np.uint16) * 2 + 4000,
    ],
)
def test_grey_and_narrow_pictures_show_the_box(detector, empty_yard, yard_with_box, form):
    before, after = form(empty_yard), form(yard_with_box)
    change = detector.compare(before, after)
    assert [region.box for region in change.regions] == [pytest.approx(BOX, abs=0.02)]
    reference = detector.encode(before)
    like = detector.encode(after, like=reference)
    assert like.levels == reference.levels
    for signature in (like, detector.encode(after)):
        np.testing.assert_array_equal(detector.compare(reference, signature).score, change.score)


def test_a_hot_thing_or_a_warmer_season_does_not_hide_the_change(
    detector, empty_yard, yard_with_box
):
    hot = thermal(empty_yard)
    hot[box_mask() > 0] += 3000
    for after in (hot, thermal(yard_with_box, base=31500)):
        change = detector.compare(detector.encode(thermal(empty_yard)), after)
        assert [region.box for region in change.regions] == [pytest.approx(BOX, abs=0.03)]


@pytest.mark.parametrize("name", ["detection.detector", "detection.change", "errors", "hamming"])
def test_the_docstrings_examples_run(name):
    failed, attempted = doctest.testmod(import_module(f"scd_edge.{name}"))
    assert attempted and not failed


def test_the_example_program_prints_the_box(photos, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["compare_photos.py", *map(str, photos)])
    runpy.run_path(Path(__file__).parents[1] / "examples/compare_photos.py")
    verdict, region = capsys.readouterr().out.splitlines()
    corners = np.array(re.findall(r"\d+", region)[:4], int) / ([640, 360] * 2)
    assert (verdict, corners) == ("changed", pytest.approx(BOX, abs=0.02))


def test_threads_can_share_a_detector(detector, empty_yard, yard_with_box):
    afters = [empty_yard, yard_with_box] * 8
    with ThreadPoolExecutor(4) as pool:
        changes = pool.map(lambda after: detector.compare(empty_yard, after), afters)
    assert [len(change.regions) for change in changes] == [0, 1] * 8


@pytest.mark.parametrize("size", [(213, 121), (1920, 1080), (4001, 2251), (640, 480)])
def test_the_mask_has_the_size_of_the_after_image(detector, empty_yard, yard_with_box, size):
    after = cv2.resize(yard_with_box, size, interpolation=cv2.INTER_AREA)
    for before in (empty_yard, detector.encode(empty_yard)):
        assert f1(detector.compare(before, after).mask, cv2.resize(box_mask(), size) > 0) > 0.8


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (3000, 7), (33, 65)])
def test_extreme_shapes_work(detector, shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert detector.compare(image, image).mask.shape == shape


def test_working_size_keeps_area_and_shape():
    for width, height in np.random.default_rng(0).integers(300, 2400, (200, 2)).tolist():
        new_width, new_height = working_size((width, height))
        assert new_width % 32 == new_height % 32 == 0
        assert new_width * new_height == pytest.approx(512 * 512, rel=0.1)
        assert new_width / new_height == pytest.approx(width / height, rel=0.1)


@pytest.mark.parametrize(
    "image", [np.zeros((3, 9, 9)), np.zeros((9, 9), bool), np.zeros((0, 9, 3), np.uint8), None]
)
def test_what_is_no_image_is_refused(detector, image):
    with pytest.raises(InputError, match="for an image; give"):
        detector.encode(image)


def test_portrait_against_landscape_is_refused(detector, empty_yard):
    with pytest.raises(InputError, match="rotate or crop"):
        detector.compare(empty_yard, np.rot90(empty_yard))
    with pytest.raises(InputError, match="different shapes"):
        detector.compare(detector.encode(empty_yard), detector.encode(np.rot90(empty_yard)))


def test_unlike_signatures_are_never_compared(detector, empty_yard):
    pytest.importorskip("torch")
    with pytest.raises(InputError, match="another model, precision or size"):
        detector.compare(Detector(backend="torch").encode(empty_yard), empty_yard)


def test_a_lower_threshold_finds_more(empty_yard, yard_with_box):
    low, high = (Detector(threshold=t).compare(empty_yard, yard_with_box) for t in (0.05, 0.95))
    assert low.area > high.area
    with pytest.raises(InputError, match="between 0 and 1"):
        Detector(threshold=50)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("cpu/encoder.onnx", lambda content: content[:-9], "missing or damaged"),
        ("manifest.json", lambda content: content[:-9], "not a valid manifest"),
        ("manifest.json", lambda c: c.replace(b'version": ', b'version": 9'), "newer scd-edge"),
    ],
)
def test_a_spoiled_bundle_is_refused(tmp_path, name, spoil, message):
    bundle = shutil.copytree(SHIPPED / "scd-nano", tmp_path / "bundle")
    (bundle / name).write_bytes(spoil((bundle / name).read_bytes()))
    with pytest.raises(ModelError, match=message):
        Detector(bundle, "onnxruntime")


def test_a_back_end_that_computes_wrongly_is_refused(monkeypatch):
    from scd_edge.inference.backends.onnx_runtime import OnnxRuntimeBackend

    true_encoder = OnnxRuntimeBackend.run_encoder
    monkeypatch.setattr(OnnxRuntimeBackend, "run_encoder", lambda *args: 0 * true_encoder(*args))
    with pytest.raises(ModelError, match="wrong results"):
        Detector(backend="onnxruntime")


def test_the_runtime_never_imports_pytorch(photos):
    program = (
        "import sys, scd_edge.cli, scd_edge.service.site, scd_edge.service.web.server;"
        "import scd_edge.survey.report, scd_edge.survey.survey, scd_edge.survey.timeline.report;"
        "import scd_edge.learning.evaluation.evaluator;"
        "scd_edge.Detector().compare(*sys.argv[1:]);"
        "assert not {'torch', 'onnx', 'timm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, *photos], check=True)
