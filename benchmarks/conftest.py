"""Ends a benchmark run with Table 4, and each target as a ratio. A miss is shown, not failed."""

import cpuinfo
import cv2
import numpy as np
import pytest
import table4

from scd_edge import hamming
from scd_edge.sources.demo import DemoScene

LSWVANET = "test_table4[lswvanet-hl-{}]".format

# (slower or peer, ours, the ratio of their medians that is aimed at)
AT_LEAST = [
    ("test_eager_pytorch_pair", "test_compare_with_reference", 8),
    ("test_eager_pytorch_network_alone", "test_compare_with_reference", 8),
    ("test_faiss[1]", "test_search[best-1]", 4),
    ("test_faiss[100]", "test_search[best-100]", 10),
    (LSWVANET("torch-fp32-pair"), LSWVANET("openvino-int8-frame"), 8),
    (LSWVANET("torch-fp32-pair"), LSWVANET("onnxruntime-int8-frame"), 8),
    (LSWVANET("onnxruntime-fp32-frame"), LSWVANET("onnxruntime-int8-frame"), 2),
    (LSWVANET("torch_cuda-fp32-pair"), LSWVANET("torch_cuda-fp16-frame"), 4),
    (LSWVANET("torch_cuda-fp32-pair"), LSWVANET("tensorrt-fp16-frame"), 4),
]
AT_MOST = [("test_compare_with_reference", "test_mog2", 3)]

_medians = {}


def pytest_addoption(parser):
    parser.addoption(
        "--table4-seconds", type=float, default=1, help="How long to time each case of Table 4."
    )


@pytest.fixture(scope="session")
def frames():
    """The empty yard, then ten seconds of the box and a walker, with a camera's noise."""
    scene, rng = DemoScene(), np.random.default_rng(0)
    drawn = (cv2.resize(scene.draw(t), (512, 512)) for t in [0, *np.arange(16, 26, 0.2)])
    return [
        (image + rng.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8) for image in drawn
    ]


@pytest.fixture(autouse=True)
def keep_median(request, benchmark):
    yield
    if benchmark.stats:
        _medians[request.node.name] = benchmark.stats["median"]


def pytest_terminal_summary(terminalreporter):
    if not _medians:
        return
    cpu = cpuinfo.get_cpu_info()
    hardware = f"{cpu['brand_raw']}, {cpu['count']} cores, {hamming.active_kernel()}"
    if table4.ROWS:
        folder = terminalreporter.config.rootpath / ".benchmarks"
        terminalreporter.section(f"Table 4, saved in {folder}")
        terminalreporter.line(table4.save(folder, hardware))
    terminalreporter.section(hardware)
    for targets, wording in ((AT_LEAST, "at least"), (AT_MOST, "at most")):
        for over, under, target in targets:
            if over in _medians and under in _medians:
                ratio = _medians[over] / _medians[under]
                met = ratio >= target if targets is AT_LEAST else ratio <= target
                terminalreporter.line(
                    f"{over} / {under} = {ratio:.1f} "
                    f"(target {wording} {target}: {'met' if met else 'MISSED'})"
                )
