"""Whole commands, start-up included, beside the least that the same input could cost."""

import compileall
import json
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from inputs import save_clip, save_photo_pairs

import scd_edge

PAIRS, CLIP_S = 30, 40
DECODE = "import av, sys; print(sum(1 for _ in av.open(sys.argv[1]).decode(video=0)))"
PILLOW = (
    "import sys; from PIL import Image; print(sum(1 for p in sys.argv[1:] if Image.open(p).load()))"
)


def run(program, *arguments):
    line = [Path(sys.executable).with_name(program), *arguments]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


def timed(benchmark, group, rounds, *line):
    benchmark.group = group
    return benchmark.pedantic(run, line, rounds=rounds)


def verdicts(printed):
    return [json.loads(line)["verdict"] for line in printed.splitlines()]


@pytest.fixture(scope="module", autouse=True)
def bytecode():
    """As pip leaves it. A checkout has none where PYTHONDONTWRITEBYTECODE is set."""
    compileall.compile_dir(Path(scd_edge.__file__).parent, quiet=1)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return save_photo_pairs(tmp_path_factory.mktemp("photos"), (4000, 3000), PAIRS)


@pytest.fixture(scope="module", params=["1080p", "sliced"])
def clip(request, tmp_path_factory):
    """PyAV decodes a frame's slices side by side, which scd-run cannot: that hides damage."""
    path = tmp_path_factory.mktemp("clip") / "clip.mp4"
    return save_clip(path, (1920, 1080), CLIP_S, slices=2 if request.param == "sliced" else 1)


def test_imports(benchmark):
    program = "import numpy, cv2, onnxruntime; print(onnxruntime.get_device())"
    assert timed(benchmark, "start-up", 11, "python", "-c", program)


def test_help(benchmark):
    assert "compare" in timed(benchmark, "start-up", 11, "scd", "--help")


def test_compare_small_pair(benchmark, tmp_path):
    photos = [folder / "0.jpg" for folder in save_photo_pairs(tmp_path, (640, 360), 1)]
    command = "scd", "compare", *photos, "--no-verify"
    assert verdicts(timed(benchmark, "start-up", 11, *command)) == ["changed"]


def test_compare_and_verify_small_pair(benchmark, tmp_path):
    photos = [folder / "0.jpg" for folder in save_photo_pairs(tmp_path, (640, 360), 1)]
    assert verdicts(timed(benchmark, "start-up", 11, "scd", "compare", *photos)) == ["changed"]


def test_pillow(benchmark, folders):
    paths = [path for folder in folders for path in folder.iterdir()]
    assert int(timed(benchmark, "12 megapixels", 3, "python", "-c", PILLOW, *paths)) == 2 * PAIRS


@pytest.mark.parametrize("options", ["", "--imgsz 512", "--imgsz 512 --no-verify"])
@pytest.mark.parametrize("form", ["lines", "masks"])
def test_compare_folders(benchmark, folders, tmp_path, form, options):
    numbers = count()

    def compare():
        out = ["--no-overlays", "--out", tmp_path / str(next(numbers))] if form == "masks" else []
        return run("scd", "compare", *folders, *options.split(), *out)

    benchmark.group = "12 megapixels"
    assert verdicts(benchmark.pedantic(compare, rounds=3)) == ["changed"] * PAIRS


def test_decode(benchmark, clip):
    assert int(timed(benchmark, "1080p video", 3, "python", "-c", DECODE, clip)) == 30 * CLIP_S


@pytest.mark.parametrize("dwell", ["30", "3"])
def test_run(benchmark, clip, dwell):
    printed = timed(benchmark, "1080p video", 3, "scd-run", "--camera", clip, "--dwell", dwell)
    assert '"type": "new"' in printed
