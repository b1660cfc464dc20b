"""Every model, those of Table 4 among them, on each back end and precision that this machine has.

Models that ship no weights are timed with random ones. Each time runs from uint8 pixels in host
memory to a score map in host memory.
"""

import copy
import os
import shutil
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
import table4
import torch

from scd_edge.inference.backends import BUNDLE_BACKENDS
from scd_edge.inference.backends.onnx_runtime import OnnxRuntimeBackend, has_cuda
from scd_edge.inference.bundle import Bundle, write_bundle
from scd_edge.inference.catalogue import find_weights, shipped_weights
from scd_edge.learning.export.calibration import calibrate, shipped_calibration
from scd_edge.learning.export.cost import count_cost
from scd_edge.learning.export.exporter import bundle_files
from scd_edge.learning.export.parity import collect_answers
from scd_edge.learning.export.samples import drawn_pairs, labelled_pairs
from scd_edge.learning.export.tracing import trace
from scd_edge.learning.models import MODELS
from scd_edge.learning.models.checkpoint import load_checkpoint, untrained_checkpoint
from scd_edge.learning.torch_backend import TorchBackend, TorchGraphBackend

SIDE = 512
PRECISIONS = ("fp32", "fp16", "int8")
HAS_GPU = torch.cuda.is_available()
RUNNERS = [
    "torch-fp32",
    *(["torch_cuda-fp32", "torch_cuda-fp16"] if HAS_GPU else []),
    *(f"onnxruntime-{precision}" for precision in PRECISIONS),
    *(f"onnxruntime_cuda-{precision}" for precision in PRECISIONS[:2] if has_cuda()),
    *(f"{name}-{p}" for name in ("openvino", "tensorrt") if find_spec(name) for p in PRECISIONS),
]


class Model:
    def __init__(self, name, folder):
        self._folder, self._bodies, self._latest = folder, None, {}
        trained = name in shipped_weights()
        self.checkpoint = (
            load_checkpoint(find_weights(name)) if trained else untrained_checkpoint(name)
        )
        cost = count_cost(self.checkpoint.network, SIDE)
        self.row = table4.ROWS[name] = table4.Row(cost.parameters / 1e6, cost.macs / 1e9, trained)
        if trained and os.environ.get("SCD_DATA"):
            pairs = labelled_pairs(Path(os.environ["SCD_DATA"]) / "test/tsunami", SIDE)
            self.row.tsunami_f1 = collect_answers(TorchBackend(self.checkpoint), pairs).f1

    def backend(self, runner):
        if runner not in self._latest:
            self._latest.clear()
            self._latest[runner] = self._open(*runner.split("-"))
        return self._latest[runner]

    def _open(self, library, precision):
        if library == "torch":
            return TorchBackend(self.checkpoint)
        if library == "torch_cuda":
            own = copy.deepcopy(self.checkpoint)
            return TorchGraphBackend(own) if precision == "fp16" else TorchBackend(own, "cuda")
        on_gpu = library in ("tensorrt", "onnxruntime_cuda")
        bundle = self._bundle(precision, "tensorrt" if on_gpu else "cpu")
        if library == "onnxruntime":
            return OnnxRuntimeBackend(bundle)
        return BUNDLE_BACKENDS[library.removesuffix("_cuda")](bundle)

    def _bundle(self, precision, target):
        folder, spec = self._folder / f"{target}-{precision}", self.checkpoint.spec
        if not folder.exists():
            self._bodies = self._bodies or trace(self.checkpoint.network)
            calibration = None
            if precision == "int8" and spec.trained:
                calibration = shipped_calibration(spec)
            elif precision == "int8":
                calibration = calibrate(self.checkpoint, self._bodies, drawn_pairs(160))
            files = bundle_files(self.checkpoint, self._bodies, {target: precision}, calibration)
            write_bundle(folder, spec, {target: precision}, files)
        return Bundle(folder)


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    yield Model(request.param, folder)
    shutil.rmtree(folder)


@pytest.mark.parametrize("work", table4.WORKS)
@pytest.mark.parametrize("runner", RUNNERS)
def test_table4(benchmark, pytestconfig, frames, model, runner, work):
    backend, (before, after) = model.backend(runner), frames[:2]
    reference = backend.encode(before, "before")
    backend.compare(reference, reference)

    def compare():
        first = backend.encode(before, "before") if work == "pair" else reference
        return backend.compare(first, backend.encode(after))

    start = time.perf_counter()
    backend.compare(reference, backend.encode(after))
    frame_s = time.perf_counter() - start
    # The trained models carry the targets, so they get more time.
    budget_s = pytestconfig.getoption("table4_seconds") * (2 if model.row.trained else 1)
    rounds = round(budget_s / frame_s / (2 if work == "pair" else 1))
    benchmark.group = f"Table 4: {backend.spec.name}"
    score = benchmark.pedantic(compare, rounds=min(max(rounds, 3), 200))
    assert 0 <= score.min() < score.max() <= 1
    label = f"{backend.name} {backend.precision} ({backend.device})"
    model.row.add(label, work, benchmark.stats["data"])
