"""Ends a benchmark run with Table 4, and each target as a ratio. A miss is shown, not failed."""

import time

import available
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
    ("test_monitor_update_still", "test_mog2", 0.2),
    *(
        (f"test_run[{clip}-{dwell}]", f"test_decode[{clip}]", target)
        for clip in ("1080p", "sliced")
        for dwell, target in ((30, 0.6), (3, 1.25))
    ),
    *(
        (f"test_compare_folders[{form}-{options}]", "test_pillow", target)
        for form in ("lines", "masks")
        for options, target in (("", 6), ("--imgsz 512", 1))
    ),
    ("test_help", "test_imports", 2),
    ("test_compare_small_pair", "test_imports", 2.5),
]

# Each file that not every machine can run: what it times, and the libraries that it imports.
OPTIONAL = {
    "test_table4_exports.py": (
        "Every model at every precision, with its size and F1",
        ("torch", "timm", "onnx", "onnxscript", "onnxruntime"),
    ),
    "test_command_speed.py": ("Whole commands", ("onnxruntime",)),
    "test_search_speed.py": ("Hamming search", ("faiss",)),
}
collect_ignore = [file for file, (_, modules) in OPTIONAL.items() if available.why_not(*modules)]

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


@pytest.fixture
def time_for_table4(benchmark, pytestconfig, frames):
    """Times a back end from pixels to a score map, both in host memory, and adds it to a row."""

    def measure(row, backend, work):
        before, after = (cv2.resize(frame, (row.side, row.side)) for frame in frames[:2])
        backend.prepare((row.side, row.side))
        reference = backend.encode(before, "before")
        backend.compare(reference, reference)

        def compare():
            first = backend.encode(before, "before") if work == "pair" else reference
            return backend.compare(first, backend.encode(after))

        start = time.perf_counter()
        backend.compare(reference, backend.encode(after))
        frame_s = time.perf_counter() - start
        # The trained models carry the targets, so they get more time.
        budget_s = pytestconfig.getoption("table4_seconds") * (2 if row.trained else 1)
        rounds = round(budget_s / frame_s / (2 if work == "pair" else 1))
        benchmark.group = f"Table 4: {row.model}"
        score = benchmark.pedantic(compare, rounds=min(max(rounds, 3), 200))
        assert 0 <= score.min() < score.max() <= 1
        label = f"{backend.name} {backend.precision} ({backend.device})"
        row.add(label, work, benchmark.stats["data"])

    return measure


@pytest.fixture(autouse=True)
def keep_median(request, benchmark):
    yield
    if benchmark.stats:
        _medians[request.node.name] = benchmark.stats["median"]


def pytest_terminal_summary(terminalreporter):
    if _medians:
        _print_results(terminalreporter)
    if left_out := list(_left_out()):
        terminalreporter.section("Left out")
        for what, why in left_out:
            terminalreporter.line(f"- {what}: {why}.")


def _left_out():
    parts = [(f"The {name} back end", (name,)) for name in available.BACKENDS]
    parts += [*OPTIONAL.values(), ("Eager PyTorch", ("torch", "timm"))]
    parts += [("The plot of Table 4", ("matplotlib",))]
    yield from ((what, why) for what, modules in parts if (why := available.why_not(*modules)))
    models = {row.model for row in table4.ROWS.values()}
    if models and (absent := [name for name in table4.PAPER if name not in models]):
        why = (
            "no bundle of theirs was timed; on any PC, run `scd-export --model NAME --out NAME` "
            "(with --timing-only if it ships no weights), and copy that folder to this one"
        )
        yield f"The rows of {', '.join(absent)}", why


def _print_results(terminalreporter):
    cpu = cpuinfo.get_cpu_info()
    name = cpu.get("brand_raw") or cpu["arch_string_raw"]  # many Arm boards give no brand
    hardware = f"{name}, {cpu['count']} cores, {hamming.active_kernel()}"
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
    if {"test_monitor_update", "test_mog2"} <= _medians.keys():
        ratio = _medians["test_monitor_update"] / _medians["test_mog2"]
        terminalreporter.line(f"test_monitor_update / test_mog2 = {ratio:.2f}")
