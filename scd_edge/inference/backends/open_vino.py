"""A bundle on OpenVINO's CPU plugin, compiled for each image size in use."""

import sys
import threading
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from scd_edge.inference.backends.base import SHAPES_KEPT, Backend, threads_for
from scd_edge.inference.bundle import Bundle, Part, parts_of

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


class OpenVinoBackend(Backend):
    name = "openvino"
    bundle: Bundle

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        self._core, self.bundle = import_openvino().Core(), bundle
        self.spec = bundle.manifest.model
        self.precision = bundle.precision("cpu")
        self._threads = threads or threads_for(self.spec)
        self._lock = threading.Lock()
        self._request = lru_cache(len(parts_of(self.spec)) * SHAPES_KEPT)(self._compile)

    def run_encoder(self, image: np.ndarray, part: Part) -> np.ndarray:
        return self._run(part, image)

    def run_comparer(self, *grids: np.ndarray) -> np.ndarray:
        return self._run("comparer", *grids)

    def _run(self, part: Part, *inputs: np.ndarray) -> np.ndarray:
        with self._lock:
            request = self._request(part, inputs[0].shape)
            return request.infer([array[None] for array in inputs], share_inputs=True)[0][0]

    def _compile(self, part: Part, shape: tuple[int, ...]) -> Any:
        model = self._core.read_model(self.bundle.graph("cpu", part))
        model.reshape({port: [1, *shape] for port in model.inputs})
        config: dict[str, object] = {
            "INFERENCE_NUM_THREADS": self._threads,
            "ENABLE_HYPER_THREADING": True,
            "ENABLE_CPU_PINNING": False,
        }
        # Left alone, the plugin computes in the 16-bit floats that the CPU has, if any.
        if self.precision != "fp16" or part == "comparer":
            config["INFERENCE_PRECISION_HINT"] = "f32"
        return self._core.compile_model(model, "CPU", config).create_infer_request()
