"""A bundle on ONNX Runtime's CPU or CUDA provider."""

import numpy as np
import onnxruntime

from scd_edge.errors import ModelError
from scd_edge.inference.backends.base import Backend, threads_for
from scd_edge.inference.bundle import COMPARER_INPUTS, Bundle, Part, Target, parts_of

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxRuntimeBackend(Backend):
    name = "onnxruntime"

    def __init__(
        self,
        bundle: Bundle,
        target: Target = "cpu",
        provider: str = CPU,
        threads: int | None = None,
    ) -> None:
        self.bundle, self.target, self.spec = bundle, target, bundle.manifest.model
        self.precision = bundle.precision(target)
        self.device = "CUDA" if provider == CUDA else "CPU"
        threads = threads or threads_for(self.spec)
        self._sessions = {
            part: open_session(bundle.graph(target, part), threads, provider)
            for part in parts_of(self.spec)
        }

    def run_encoder(self, image: np.ndarray, part: Part) -> np.ndarray:
        return self._sessions[part].run(None, {"image": image[None]})[0][0]

    def run_comparer(self, *grids: np.ndarray) -> np.ndarray:
        names = COMPARER_INPUTS[self.spec.signature]
        inputs = {name: grid[None] for name, grid in zip(names, grids, strict=True)}
        return self._sessions["comparer"].run(None, inputs)[0][0]


def has_cuda() -> bool:
    """Only the onnxruntime-gpu package has the provider."""
    return CUDA in onnxruntime.get_available_providers()


def open_session(graph: bytes, threads: int, provider: str = CPU) -> onnxruntime.InferenceSession:
    if provider == CUDA and has_cuda():
        onnxruntime.preload_dlls()  # or it misses the CUDA and cuDNN that pip installed
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    # Threads spin between layers but rest between calls, or they would starve the other graph.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(graph, options, [provider], enable_fallback=False)
    # Without its libraries, a provider is left out with only a warning.
    if provider not in session.get_providers():
        raise ModelError(f"ONNX Runtime could not load its {provider}; see: scd doctor")
    return session
