"""Table 4 in full: every model, exported on the spot for each back end and precision.

Models that ship no weights, or whose backbone cannot be fetched, are timed with random ones.
"""

import copy
import os
import shutil
from pathlib import Path

import available
import pytest
import table4
import torch

from scd_edge import ModelError
from scd_edge.inference.backends import BUNDLE_BACKENDS
from scd_edge.inference.backends.onnx_runtime import OnnxRuntimeBackend, has_cuda
from scd_edge.inference.bundle import Bundle, write_bundle
from scd_edge.inference.catalogue import find_weights
from scd_edge.learning.export.calibration import calibrate, shipped_calibration
from scd_edge.learning.export.cost import count_cost
from scd_edge.learning.export.exporter import bundle_files
from scd_edge.learning.export.parity import collect_answers
from scd_edge.learning.export.samples import drawn_pairs, labelled_pairs
from scd_edge.learning.export.tracing import trace
from scd_edge.learning.models import MODELS
from scd_edge.learning.models.checkpoint import load_checkpoint, untrained_checkpoint
from scd_edge.learning.torch_backend import TorchBackend, TorchGraphBackend

PRECISIONS = ("fp32", "fp16", "int8")
HAS_GPU = torch.cuda.is_available()
RUNNERS = [
    "torch-fp32",
    *(["torch_cuda-fp32", "torch_cuda-fp16"] if HAS_GPU else []),
    *(f"{name}-{precision}" for name in available.backends() for precision in PRECISIONS),
    *(f"onnxruntime_cuda-{precision}" for precision in PRECISIONS[:2] if has_cuda()),
]


class Model:
    def __init__(self, name, folder):
        self._folder, self._bodies, self._latest = folder, None, {}
        try:
            self.checkpoint = load_checkpoint(find_weights(name))
        except ModelError:
            self.checkpoint = untrained_checkpoint(name)
        self.row = table4.row_of(name, self.checkpoint.spec)
        cost = count_cost(self.checkpoint.network, self.row.side)
        self.row.parameters_m, self.row.gmac = cost.parameters / 1e6, cost.macs / 1e9
        if self.row.trained and os.environ.get("SCD_DATA"):
            pairs = labelled_pairs(Path(os.environ["SCD_DATA"]) / "test/tsunami", self.row.side)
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
def test_table4(time_for_table4, model, runner, work):
    time_for_table4(model.row, model.backend(runner), work)
