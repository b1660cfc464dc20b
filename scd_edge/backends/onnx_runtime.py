"""A bundle on ONNX Runtime's CPU provider."""

import os

import numpy as np
import onnxruntime

from scd_edge.backends.base import Backend
from scd_edge.bundle import Bundle, Target


class OnnxRuntimeBackend(Backend):
    name = "onnxruntime"

    def __init__(self, bundle: Bundle, target: Target = "cpu") -> None:
        self._encoder = open_session(bundle.graph(target, "encoder"))
        self._comparer = open_session(bundle.graph(target, "comparer"))
        self.spec = bundle.manifest.model
        self.precision = bundle.manifest.precision[target]

    def run_encoder(self, images: np.ndarray) -> np.ndarray:
        return self._encoder.run(None, {"image": images})[0]

    def run_comparer(self, differences: np.ndarray) -> np.ndarray:
        return self._comparer.run(None, {"differences": differences})[0]


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Layers this small gain nothing from more threads.
    options.intra_op_num_threads = min(4, _usable_cores())
    # Threads spin between layers but rest between calls, or they would starve the other graph.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
