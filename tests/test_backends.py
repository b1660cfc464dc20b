"""One contract for every back end. The GPU cases run by themselves where there is a GPU."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from commands import refusal, succeed
from media import box_mask, f1

from scd_edge import Detector
from scd_edge.inference.backends.onnx_runtime import has_cuda
from scd_edge.inference.catalogue import find_weights
from scd_edge.inference.known_answer import overlap
from scd_edge.io.images import resize
from scd_edge.learning.models.checkpoint import load_checkpoint
from scd_edge.learning.torch_backend import TorchBackend


def needs(present, what):
    return pytest.mark.skipif(not present, reason=f"this machine has no {what}")


CASES = [
    "onnxruntime on cpu",
    "openvino on cpu",
    "torch on cpu",
    "tensorrt on stand-in",
    pytest.param("tensorrt on gpu", marks=needs(find_spec("tensorrt"), "TensorRT")),
    pytest.param("onnxruntime on gpu", marks=needs(has_cuda(), "onnxruntime-gpu")),
    pytest.param("torch on gpu", marks=needs(torch.cuda.is_available(), "CUDA GPU")),
]


@pytest.fixture(
    scope="module", params=["scd-nano", pytest.param("lswvanet-hl", marks=pytest.mark.slow)]
)
def model(request, empty_yard, yard_with_box):
    """Its name, its bundle, and a wide and a tall pair, each with PyTorch's own answer."""
    name = request.param
    bundle = name if name == "scd-nano" else request.getfixturevalue("lswvanet_export")[1]
    original = TorchBackend(load_checkpoint(find_weights(name)))
    pairs = [
        [resize(np.rot90(image, turns), size) for image in (empty_yard, yard_with_box)]
        for turns, size in enumerate([(352, 192), (192, 352)])
    ]
    return name, bundle, [(pair, original.compare_images(*pair)) for pair in pairs]


@pytest.fixture
def open_on(request, monkeypatch):
    """Opens a model as one of CASES says."""

    def open_detector(case, name, bundle):
        library, place = case.split(" on ")
        if place == "stand-in":
            request.getfixturevalue("gpu")
        if place == "cpu":
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
            monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        detector = Detector(name if library == "torch" else bundle, library, align=False)
        backend = detector.backend
        assert (backend.name, backend.device == "CPU") == (library, place == "cpu")
        assert backend.warning is None
        return detector

    return open_detector


@pytest.mark.parametrize("case", CASES)
def test_the_contract(case, model, open_on):
    name, bundle, answers = model
    backend = open_on(case, name, bundle).backend
    for pair, expected in answers:
        before, after = map(backend.encode, pair)
        assert before.shape[:2] == (pair[0].shape[0] // 8, pair[0].shape[1] // 8)
        score = backend.compare(before, after)
        kept = score.copy()
        assert score.dtype == np.float32
        assert overlap(score, expected) > 0.85
        assert backend.compare(before, before).max() < 0.1
        # Later calls leave earlier results alone.
        np.testing.assert_array_equal(score, kept)
        np.testing.assert_array_equal(backend.compare(before, after), kept)

    with ThreadPoolExecutor(4) as pool:
        scores = list(pool.map(lambda x: backend.compare(before, backend.encode(x)), pair * 2))
    np.testing.assert_array_equal(scores, [scores[0], kept] * 2)
    assert scores[0].max() < 0.1


@pytest.mark.parametrize("case", CASES)
def test_scd_nanos_mask_is_the_box(case, open_on, empty_yard, yard_with_box):
    change = open_on(case, "scd-nano", "scd-nano").compare(empty_yard, yard_with_box)
    assert f1(change.mask, box_mask()) > 0.9


@pytest.mark.xfail(
    raises=AssertionError,
    strict=True,
    reason="the shipped weights miss the box at dusk: it scores 0.395, and the threshold is 0.4",
)
def test_lswvanets_mask_is_the_box(empty_yard, yard_with_box):
    change = Detector("lswvanet-hl", "torch", align=False).compare(empty_yard, yard_with_box)
    assert f1(change.mask, box_mask()) > 0.6


def test_auto_times_the_cpu_back_ends_once_and_takes_the_faster(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(
        "scd_edge.inference.backends.autotune.frame_time_ms",
        lambda backend: 1 + (backend.name != "openvino"),
    )
    assert Detector().backend.name == "openvino"
    monkeypatch.delattr("scd_edge.inference.backends.autotune.frame_time_ms")
    assert "2 ms on onnxruntime and 1 ms on openvino" in Detector().backend.reason


def test_auto_says_what_it_chose_and_why(photos, monkeypatch):
    assert "TensorRT is not installed" in succeed("scd", "compare", *photos).stderr
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    program = "from scd_edge import Detector; print(Detector().backend.reason)"
    assert "ms on openvino" in succeed("python", "-c", program).stdout
    # The commands run the default model's calls side by side, which OpenVINO does not.
    assert "on onnxruntime, CPU" in succeed("scd", "compare", *photos).stderr


def test_a_back_end_asked_for_by_name_never_falls_back(photos):
    assert "TensorRT" in refusal("scd", "compare", *photos, "--backend", "tensorrt")
    assert ".[openvino]" in refusal("scd", "compare", *photos, "--backend", "openvino")
    assert "choose from" in refusal("scd", "compare", *photos, "--backend", "cuda")


def test_openvino_loads_no_telemetry(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    program = (
        "import sys, scd_edge; scd_edge.Detector(backend='openvino');"
        "assert not [name for name in sys.modules if 'telemetry' in name]"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
