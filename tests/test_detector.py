import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from media import BOX, box_mask, f1
from PIL import Image

from scd_edge import Detector, InputError, ModelError
from scd_edge.inference.catalogue import SHIPPED
from scd_edge.io.images import working_size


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
    "image", [np.zeros((9, 9, 3)), np.zeros((9, 9), np.uint8), np.zeros((0, 9, 3), np.uint8), None]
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
        "import scd_edge.survey.report, scd_edge.survey.pairing;"
        "import scd_edge.learning.evaluation.evaluator;"
        "scd_edge.Detector().compare(*sys.argv[1:]);"
        "assert not {'torch', 'onnx', 'timm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, *photos], check=True)
