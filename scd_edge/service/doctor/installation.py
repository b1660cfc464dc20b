"""Checks of each library and folder that the product needs, and of the default model."""

import platform
import shutil
import sys
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile

from scd_edge.errors import ModelError
from scd_edge.inference.backends import nvidia, open_backend
from scd_edge.inference.backends.onnx_runtime import has_cuda, import_fault, import_onnxruntime
from scd_edge.inference.backends.open_vino import import_openvino
from scd_edge.inference.backends.tensor_rt.cuda import first_gpu
from scd_edge.inference.backends.tensor_rt.library import create, import_tensorrt
from scd_edge.inference.catalogue import DEFAULT_MODEL, cache_folder, data_folder
from scd_edge.io.cpu import usable_cores
from scd_edge.service.doctor.checks import AbsentError, Checks, DegradedError


def installation_checks() -> Checks:
    return {
        "machine": _machine,
        "numpy": lambda: import_module("numpy").__version__,
        "opencv": _opencv,
        "pyav": lambda: import_module("av").__version__,
        "gstreamer": _gstreamer,
        "hamming": lambda: import_module("scd_edge.hamming").active_kernel() + " kernel",
        "onnxruntime": _onnxruntime,
        "openvino": _openvino,
        "gpu": _gpu,
        "tensorrt": _tensorrt,
        "torch": _torch,
        "data folder": lambda: _writable(data_folder()),
        "cache folder": lambda: _writable(cache_folder()),
        DEFAULT_MODEL: _default_model,
    }


def _machine() -> str:
    facts = [
        f"scd-edge {metadata.version('scd-edge')}",
        f"Python {platform.python_version()}",
        f"{sys.platform} {platform.machine()}",
        f"{usable_cores()} cores",
    ]
    if nvidia.is_jetson():
        facts.append(f"Jetson Linux {nvidia.JETSON_RELEASE.read_text().split(',')[0].strip('# ')}")
    return ", ".join(facts)


def _opencv() -> str:
    import cv2

    return f"{cv2.__version__}, from {cv2.__file__}"


def _gstreamer() -> str:
    if path := shutil.which("gst-launch-1.0"):
        return path
    raise AbsentError("only csi:// and pipelines need it: apt install gstreamer1.0-tools")


def _onnxruntime() -> str:
    if fault := import_fault():
        raise DegradedError(f"TensorRT does not need it, but {fault}")
    return f"{import_onnxruntime().__version__}, CPU{' and CUDA' if has_cuda() else ' only'}"


def _openvino() -> str:
    _require("openvino", "faster on a CPU for the larger models: pip install '.[openvino]'")
    return import_openvino().__version__


def _gpu() -> str:
    if nvidia.is_hidden():
        raise AbsentError("CUDA_VISIBLE_DEVICES hides it, so models run on the CPU")
    try:
        return str(first_gpu())
    except ModelError as error:
        if nvidia.is_jetson() or find_spec("tensorrt"):
            raise
        if nvidia.is_present():
            raise DegradedError(error) from None
        raise AbsentError("none that CUDA can use; models run on the CPU") from None


def _tensorrt() -> str:
    if not nvidia.is_jetson():
        _require("tensorrt", "for an NVIDIA GPU, see docs/guides/jetson.md")
    trt = import_tensorrt()
    if not nvidia.is_hidden():
        create(trt, trt.Builder)
    return trt.__version__


def _torch() -> str:
    _require("torch", "only training and export need it: pip install '.[export]'")
    import torch

    return f"{torch.__version__}, {'CUDA' if torch.cuda.is_available() else 'CPU only'}"


def _writable(folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=folder).close()
    return str(folder)


def _default_model() -> str:
    backend = open_backend(DEFAULT_MODEL)
    result = f"gives its known answer on {backend.name} ({backend.device})"
    if backend.warning:
        raise DegradedError(f"{result}, but {backend.warning}")
    return f"{result}: {backend.reason}"


def _require(module: str, hint: str) -> None:
    if not find_spec(module):
        raise AbsentError(hint)
