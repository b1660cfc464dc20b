"""What is installed on this machine, and what is wrong with it."""

import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal

from scd_edge.errors import ScdError
from scd_edge.inference.catalogue import DEFAULT_MODEL, cache_folder, data_folder

JETSON_RELEASE = Path("/etc/nv_tegra_release")


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "absent", "FAULT"]
    subject: str
    detail: str


class _AbsentError(Exception):
    """An optional part is not installed, which is no fault."""


def examine() -> Iterator[Finding]:
    checks: dict[str, Callable[[], str]] = {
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
    for subject, check in checks.items():
        try:
            yield Finding("ok", subject, check())
        except _AbsentError as absence:
            yield Finding("absent", subject, str(absence))
        except Exception as error:  # showing the real one is this command's job
            kind = "" if isinstance(error, ScdError) else f"{type(error).__name__}: "
            text = " ".join(str(error).split()).replace(
                "see: scd doctor", "see docs/guides/jetson.md"
            )
            yield Finding("FAULT", subject, kind + text)


def _machine() -> str:
    jetson = JETSON_RELEASE.read_text().split(",")[0].strip("# ") if _is_jetson() else ""
    return (
        f"scd-edge {metadata.version('scd-edge')}, Python {platform.python_version()}, "
        f"{sys.platform} {platform.machine()}{jetson and f', Jetson Linux {jetson}'}"
    )


def _opencv() -> str:
    import cv2

    return f"{cv2.__version__}, from {cv2.__file__}"


def _gstreamer() -> str:
    if path := shutil.which("gst-launch-1.0"):
        return path
    raise _AbsentError("only csi:// and pipelines need it: apt install gstreamer1.0-tools")


def _onnxruntime() -> str:
    import onnxruntime

    from scd_edge.inference.backends.onnx_runtime import has_cuda

    return f"{onnxruntime.__version__}, CPU{' and CUDA' if has_cuda() else ' only'}"


def _openvino() -> str:
    _require("openvino", "faster on a CPU for the larger models: pip install '.[openvino]'")
    from scd_edge.inference.backends.open_vino import import_openvino

    return import_openvino().__version__


def _gpu() -> str:
    from scd_edge.inference.backends.gpu import Gpu

    try:
        gpu = Gpu()
    except ScdError as error:
        if _is_jetson() or find_spec("tensorrt"):
            raise ScdError(
                f"{str(error).rsplit('; ', 1)[0]}; install NVIDIA's driver, and '.[cu12]' for "
                "JetPack 6 or a driver below 580, else '.[cu13]'"
            ) from None
        raise _AbsentError("none that CUDA can use; models run on the CPU") from None
    return f"{gpu.name}, capability {gpu.capability}, driver for CUDA {gpu.driver // 1000}"


def _tensorrt() -> str:
    if _is_jetson() and not find_spec("tensorrt"):
        raise ScdError(
            "JetPack's TensorRT is hidden or missing; sudo apt install nvidia-jetpack, and make "
            "the environment with: /usr/bin/python3 -m venv --system-site-packages"
        )
    _require("tensorrt", "for an NVIDIA GPU, see docs/guides/jetson.md")
    from scd_edge.inference.backends.engines import create, import_tensorrt

    trt = import_tensorrt()
    create(trt.Builder, trt.Logger(trt.Logger.ERROR))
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
    from scd_edge.detection.detector import Detector

    backend = Detector().backend
    return f"gives its known answer on {backend.name} ({backend.device}): {backend.reason}"


def _require(module: str, hint: str) -> None:
    if not find_spec(module):
        raise _AbsentError(hint)


def _is_jetson() -> bool:
    return JETSON_RELEASE.is_file()
