"""A bundle on OpenVINO's CPU plugin, compiled for each image size in use."""

import sys
import threading
from types import ModuleType
from typing import Any

import numpy as np

from scd_edge.inference.backends.base import Backend, threads_for
from scd_edge.inference.backends.sized import SizedBackend
from scd_edge.inference.bundle import Bundle, Part, Shape, input_shape, parts_of

CONVERTER = "openvino.tools.ovc"


def import_openvino() -> ModuleType:
    """Without its model converter, which reports each import to its maker."""
    hidden = sys.modules.setdefault(CONVERTER, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if hidden:
            del sys.modules[CONVERTER]
    return openvino


class OpenVinoBackend(SizedBackend):
    name = "openvino"

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        super().__init__(bundle, "cpu")
        self._core = import_openvino().Core()
        self._threads = threads or threads_for(self.spec)

    def compile(self, size_wh: tuple[int, int]) -> Backend:
        shapes = {part: input_shape(self.spec, part, size_wh) for part in parts_of(self.spec)}
        return _Requests({part: self._request(part, shape) for part, shape in shapes.items()})

    def _request(self, part: Part, shape: Shape) -> Any:
        model = self._core.read_model(self.bundle.graph("cpu", part))
        model.reshape({port: list(shape) for port in model.inputs})
        config: dict[str, object] = {
            "INFERENCE_NUM_THREADS": self._threads,
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,
        }
        # Left alone, the plugin computes in the 16-bit floats that the CPU has, if any.
        if self.precision != "fp16" or part == "comparer":
            config["INFERENCE_PRECISION_HINT"] = "f32"
        return self._core.compile_model(model, "CPU", config).create_infer_request()


class _Requests(Backend):
    """The inference requests of one image size. Each takes one call at a time."""

    def __init__(self, requests: dict[Part, Any]) -> None:
        self._requests, self._lock = requests, threading.Lock()

    def run_encoder(self, image: np.ndarray, part: Part) -> np.ndarray:
        return self._run(part, image)

    def run_comparer(self, *grids: np.ndarray) -> np.ndarray:
        return self._run("comparer", *grids)

    def _run(self, part: Part, *inputs: np.ndarray) -> np.ndarray:
        batches = [array[None] for array in inputs]
        with self._lock:
            return self._requests[part].infer(batches, share_inputs=True)[0][0]
