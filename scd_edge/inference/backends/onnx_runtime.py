"""A bundle on ONNX Runtime's CPU provider, and the one safe way to import that library."""

import subprocess
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from scd_edge.errors import ModelError
from scd_edge.inference.backends.base import Backend, threads_for
from scd_edge.inference.bundle import Bundle, Part, Target, input_names, parts_of
from scd_edge.inference.spec import ModelSpec

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
CORES = Path("/sys/devices/system/cpu")
TRIAL_IMPORT = "import resource as r; r.setrlimit(r.RLIMIT_CORE, (0, 0)); import onnxruntime"


@cache
def import_fault() -> str | None:
    """Why ONNX Runtime must not be imported here, or None if it may be.

    On an Arm board with cores turned off, some releases abort the process as they load
    (microsoft/onnxruntime#24092). No `except` catches that, so a child tries it first.
    """
    try:
        online, present = ((CORES / name).read_text().strip() for name in ("online", "present"))
    except OSError:
        return None
    trial = [sys.executable, "-c", TRIAL_IMPORT]
    if online == present or subprocess.run(trial, capture_output=True).returncode >= 0:
        return None
    return (
        f"ONNX Runtime crashes while CPU cores are turned off (of {present}, only {online} are "
        "on); choose a power mode with every core, such as `sudo nvpmodel -m 0`"
    )


def import_onnxruntime() -> ModuleType:
    if fault := import_fault():
        raise ModelError(fault)
    import onnxruntime

    return onnxruntime


def has_cuda() -> bool:
    """Only the onnxruntime-gpu package has the provider."""
    return not import_fault() and CUDA in import_onnxruntime().get_available_providers()


def session_options(threads: int) -> Any:
    options = import_onnxruntime().SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    # Threads spin between layers but rest between calls, or they would starve the other graph.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def open_session(graph: bytes, threads: int, runs_seldom: bool = False) -> Any:
    options = session_options(threads)
    options.enable_cpu_mem_arena = not runs_seldom  # an arena never shrinks
    return import_onnxruntime().InferenceSession(graph, options, [CPU])


class Sessions(Backend):
    """An inference session for each of a model's graphs."""

    name = "onnxruntime"

    def __init__(self, spec: ModelSpec, sessions: dict[Part, Any]) -> None:
        self.spec, self._sessions = spec, sessions

    def run_encoder(self, image: np.ndarray, part: Part) -> np.ndarray:
        return self._run(part, image)

    def run_comparer(self, *grids: np.ndarray) -> np.ndarray:
        return self._run("comparer", *grids)

    def _run(self, part: Part, *inputs: np.ndarray) -> np.ndarray:
        named = zip(input_names(self.spec, part), inputs, strict=True)
        return self._sessions[part].run(None, {name: array[None] for name, array in named})[0][0]


class OnnxRuntimeBackend(Sessions):
    """Its sessions take images of any size. An export also checks the GPU's graphs on it."""

    def __init__(self, bundle: Bundle, target: Target = "cpu", threads: int | None = None) -> None:
        self.bundle, self.target, self.precision = bundle, target, bundle.precision(target)
        spec = bundle.manifest.model
        threads = threads or threads_for(spec)
        sessions = {
            part: open_session(bundle.graph(target, part), threads, bool(spec.confidence))
            for part in parts_of(spec)
        }
        super().__init__(spec, sessions)
