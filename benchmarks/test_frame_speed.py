"""One 512x512 frame, from pixels to an answer. Every method sees the same frames and cores."""

from itertools import count, cycle

import available
import cv2
import numpy as np
import pytest

from scd_edge import Detector, Monitor
from scd_edge.inference.catalogue import find_weights

pytestmark = pytest.mark.benchmark(group="a 512x512 frame", warmup=True, min_rounds=20)

# The first is TensorRT where that is installed, and otherwise ONNX Runtime.
BACKENDS = available.backends()


@pytest.mark.parametrize("backend", BACKENDS)
def test_compare_with_reference(benchmark, frames, backend):
    detector, upcoming = Detector(backend=backend, verify=False), cycle(frames[1:])
    reference = detector.encode(frames[0])
    assert benchmark(lambda: detector.compare(reference, next(upcoming)).regions)


def test_compare_pair(benchmark, frames):
    detector, upcoming = Detector(backend=BACKENDS[0], verify=False), cycle(frames[1:])
    assert benchmark(lambda: detector.compare(frames[0], next(upcoming)).regions)


def test_compare_hand_held(benchmark, frames):
    detector, moved = Detector(backend=BACKENDS[0], verify=False), frames[1][20:480, 40:500]
    reference = detector.encode(frames[0])
    assert benchmark(lambda: detector.compare(reference, moved)).aligned


def test_compare_without_aligning(benchmark, frames):
    detector, upcoming = Detector(backend=BACKENDS[0], verify=False, align=False), cycle(frames[1:])
    reference = detector.encode(frames[0])
    assert benchmark(lambda: detector.compare(reference, next(upcoming)).regions)


def test_monitor_update(benchmark, frames):
    """The whole pipeline, with a change open. Frames come slowly enough for each to be analysed."""
    monitor = Monitor(dwell=3, detector=Detector(backend=BACKENDS[0], verify=False))
    times, upcoming = count(step=0.25), cycle(frames[1:])
    for frame in [frames[0]] * 12 + frames[1:]:
        monitor.update(frame, next(times))
    assert benchmark(lambda: monitor.update(next(upcoming), next(times))).status == "changed"


def test_monitor_update_still(benchmark, frames):
    """Each frame has new noise, and is late enough to be analysed."""
    rng, monitor = np.random.default_rng(0), Monitor(detector=Detector(backend=BACKENDS[0]))
    noisy = [cv2.add(frames[0], rng.integers(0, 7, frames[0].shape, np.uint8)) for _ in range(7)]
    times, upcoming = count(step=0.25), cycle(noisy)
    for _ in range(20):
        monitor.update(next(upcoming), next(times))
    assert benchmark(lambda: monitor.update(next(upcoming), next(times))).status == "clear"


def test_compare_unchanged_with_verifier(benchmark, frames):
    detector, dimmer = Detector(backend=BACKENDS[0]), cv2.convertScaleAbs(frames[0], alpha=0.8)
    reference = detector.encode(frames[0])
    assert not benchmark(lambda: detector.compare(reference, dimmer).regions)


@pytest.mark.parametrize("backend", BACKENDS)
def test_compare_and_verify_one_region(benchmark, frames, backend):
    detector, after = Detector(backend=backend), frames[0].copy()
    if not detector.verifier:
        pytest.skip("scd-base has no back end here")
    after[200:280, 220:300] = 255 - after[200:280, 220:300]
    reference = detector.encode(frames[0])
    assert len(benchmark(lambda: detector.compare(reference, after).regions)) == 1


def test_mog2(benchmark, frames):
    subtractor, upcoming = cv2.createBackgroundSubtractorMOG2(), cycle(frames)
    assert benchmark(lambda: subtractor.apply(next(upcoming))).shape == (512, 512)


@available.needs("torch", "timm")
def test_eager_pytorch_pair(benchmark, frames):
    detector, upcoming = Detector(backend="torch", verify=False), cycle(frames[1:])
    assert benchmark(lambda: detector.compare(frames[0], next(upcoming)).regions)


@available.needs("torch", "timm")
def test_eager_pytorch_network_alone(benchmark, frames):
    """Less work than the others: tensors in, and a score map out."""
    import torch

    from scd_edge.learning.models.checkpoint import load_checkpoint

    network = load_checkpoint(find_weights("scd-nano")).network
    first, *others = (torch.from_numpy(frame[None]) for frame in frames)
    upcoming = cycle(others)
    with torch.inference_mode():
        assert benchmark(lambda: network(first, next(upcoming))).max() > 0.5
