"""Ends a benchmark run with Table 4, and each target as a ratio. A miss is shown, not failed."""

import cpuinfo
import cv2
import numpy as np
import pytest
import search_grid
import table4

from scd_edge import hamming
from scd_edge.io.sources.demo import DemoScene

LSWVANET = "test_table4[lswvanet-hl-{}]".format
FRAME = "test_compare_with_reference[{}]".format

# (slower or peer, ours, the ratio of their medians that is aimed at)
AT_LEAST = [
    ("test_eager_pytorch_pair", FRAME("onnxruntime"), 8),
    ("test_eager_pytorch_network_alone", FRAME("onnxruntime"), 8),
    ("test_search[64-1000000-1-1-faiss]", "test_search[64-1000000-1-1-best]", 4),
    ("test_search[64-1000000-100-1-faiss]", "test_search[64-1000000-100-1-best]", 10),
    (LSWVANET("torch-fp32-pair"), LSWVANET("openvino-int8-frame"), 8),
    (LSWVANET("torch-fp32-pair"), LSWVANET("onnxruntime-int8-frame"), 8),
    (LSWVANET("onnxruntime-fp32-frame"), LSWVANET("onnxruntime-int8-frame"), 2),
    (LSWVANET("torch_cuda-fp32-pair"), LSWVANET("torch_cuda-fp16-frame"), 4),
    (LSWVANET("torch_cuda-fp32-pair"), LSWVANET("tensorrt-fp16-frame"), 4),
]
AT_MOST = [
    (FRAME("onnxruntime"), "test_mog2", 2),
    (FRAME("openvino"), "test_mog2", 1.5),
    *((f"test_run[{clip}]", f"test_decode[{clip}]", 1.25) for clip in ("1080p", "sliced")),
    *((f"test_compare_folders[{form}]", "test_pillow", 1) for form in ("lines", "masks")),
    ("test_help", "test_imports", 2),
    ("test_compare_small_pair", "test_imports", 2.5),
]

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
    for line in search_grid.table(_medians):
        terminalreporter.line(line)
    for targets, wording in ((AT_LEAST, "at least"), (AT_MOST, "at most")):
        for over, under, target in targets:
            if over in _medians and under in _medians:
                ratio = _medians[over] / _medians[under]
                met = ratio >= target if targets is AT_LEAST else ratio <= target
                terminalreporter.line(
                    f"{over} / {under} = {ratio:.2f} "
                    f"(target {wording} {target}: {'met' if met else 'MISSED'})"
                )
