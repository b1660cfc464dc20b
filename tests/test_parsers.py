"""Seeded properties of the source, zone and manifest parsers. test_config.py has the config's."""

import copy
import json
import random
import shutil

import cv2
import numpy as np
import pytest

from scd_edge import Detector, InputError, ModelError
from scd_edge.inference.catalogue import SHIPPED
from scd_edge.io.settings import checked
from scd_edge.io.sources import open_source
from scd_edge.monitor.areas import zones_on_grid
from scd_edge.service.config import CameraSettings, topic_name
from scd_edge.service.store.folders import Owner, camera_folder

pytestmark = pytest.mark.quick

ADDRESSES = ["rtsp://me:hunter2@127.0.0.1:554/a?key=hunter2", "http://me:hunter2@[::1]/é b"]
SOURCES = [*ADDRESSES, "csi://0", "v4l2:///dev/video63", "videotestsrc ! videoconvert", "a b.mp4"]
ODD_VALUES = [None, True, -1, 0, 7, 1e99, 0.5, "", "7", "nan", [], [[]], {}, {"cpu": 1}]
SEEDS = pytest.mark.parametrize("seed", range(5))


def is_one_line_with_a_remedy(error):
    return "; " in str(error) and "\n" not in str(error)


@SEEDS
def test_any_source_opens_or_is_refused_and_never_shows_its_password(seed, tmp_path):
    """Opening one connects to nothing: that waits for its first frame."""
    rng, outcomes = random.Random(seed), set()
    for _ in range(200):
        text = list(rng.choice(SOURCES))
        text[rng.randrange(len(text))] = rng.choice(["", *" :/@?#%[]!=é\\\0\t"])
        try:
            shown = open_source("".join(text)).name
            assert camera_folder(tmp_path, Owner(shown)).parent == tmp_path
            assert not set(topic_name(shown)) & set("/+#\0")
            outcomes.add("opened")
        except InputError as error:
            shown = str(error)
            assert is_one_line_with_a_remedy(error)
            outcomes.add("refused")
        assert "hunter" not in shown
    assert outcomes == {"opened", "refused"}


def zone_cells(points):
    settings = checked(CameraSettings, {"source": "demo", "zones": {"a": {"points": points}}}, "it")
    return zones_on_grid(settings, (48, 64), 0.5).watched


@SEEDS
def test_a_zone_covers_its_polygon_however_it_is_written(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        hull = cv2.convexHull(rng.random((6, 2), np.float32))[:, 0]
        points, flat = hull.tolist(), hull.ravel().tolist()
        cells = zone_cells(points)
        for form in (flat, ", ".join(map(str, flat)), [list(map(str, point)) for point in points]):
            np.testing.assert_array_equal(zone_cells(form), cells)
        outline = hull * np.float32([64, 48])
        for y, x in rng.integers((48, 64), size=(30, 2)).tolist():
            depth = cv2.pointPolygonTest(outline, (x + 0.5, y + 0.5), True)
            assert abs(depth) < 1 or cells[y, x] == (depth > 0)


@SEEDS
def test_any_mangled_zone_is_read_or_refused(seed):
    rng, refused = random.Random(seed), []
    for _ in range(100):
        points = [[0.1, 0.1], [0.9, 0.2], [0.5, 0.9]]
        target = rng.choice([points, *points])
        target[rng.randrange(len(target))] = rng.choice(ODD_VALUES)
        try:
            assert zone_cells(points).shape == (48, 64)
        except InputError as error:
            refused.append(error)
    assert len(refused) > 50
    assert all(map(is_one_line_with_a_remedy, refused))


@SEEDS
def test_any_mangled_manifest_gives_a_working_model_or_a_refusal(seed, tmp_path, empty_yard):
    bundle = shutil.copytree(SHIPPED / "scd-nano", tmp_path / "bundle")
    rng, whole = random.Random(seed), json.loads((bundle / "manifest.json").read_bytes())
    refused = []
    for _ in range(40):
        manifest = copy.deepcopy(whole)
        part = rng.choice([manifest, manifest["model"], manifest["precision"], manifest["sha256"]])
        key = rng.choice(sorted(part))
        part[key] = rng.choice(ODD_VALUES)
        if rng.random() < 0.3:
            del part[key]
        (bundle / "manifest.json").write_text(json.dumps(manifest))
        try:
            detector = Detector(bundle, "onnxruntime", align=False)
        except ModelError as error:
            refused.append(error)
        else:
            signature = detector.encode(empty_yard)
            assert signature.codes.shape[2] * 8 == detector.spec.channels
            assert len(signature.codes) * detector.spec.cell_px == len(signature.picture)
    assert len(refused) > 20
    assert all(map(is_one_line_with_a_remedy, refused))
