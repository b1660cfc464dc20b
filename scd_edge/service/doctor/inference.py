"""Checks that build, verify and time the default model on each back end that is installed."""

import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from scd_edge.inference.backends import nvidia, open_backend
from scd_edge.inference.backends.autotune import frame_time_ms
from scd_edge.inference.backends.base import Backend
from scd_edge.inference.backends.onnx_runtime import OnnxRuntimeBackend, has_cuda, import_fault
from scd_edge.inference.backends.onnx_runtime_cuda import OnnxRuntimeCudaBackend
from scd_edge.inference.bundle import Bundle
from scd_edge.inference.catalogue import DEFAULT_MODEL, find_bundle
from scd_edge.inference.known_answer import usual_sizes
from scd_edge.service.doctor.checks import Checks, DegradedError


def inference_checks() -> Checks:
    bundle, may_use_gpu = Bundle(find_bundle(DEFAULT_MODEL)), not nvidia.is_hidden()
    by_name = partial(partial, open_backend, DEFAULT_MODEL)
    candidates: list[tuple[str, object, Callable[[], Backend]]] = [
        ("tensorrt", may_use_gpu and find_spec("tensorrt"), by_name("tensorrt")),
        ("onnxruntime-gpu", may_use_gpu and has_cuda(), partial(OnnxRuntimeCudaBackend, bundle)),
        ("onnxruntime", not import_fault(), partial(OnnxRuntimeBackend, bundle)),
        ("openvino", find_spec("openvino"), by_name("openvino")),
        ("torch", find_spec("torch") and find_spec("timm"), by_name("torch")),
    ]
    return {
        f"test {name}": partial(_try_out, start, bundle)
        for name, is_installed, start in candidates
        if is_installed
    }


def _try_out(start: Callable[[], Backend], bundle: Bundle) -> str:
    started_s, backend = time.monotonic(), start()
    width, height = size_wh = usual_sizes(backend.spec.working_side)[0]
    backend.prepare(size_wh)
    ready_s = time.monotonic() - started_s
    backend.check_at_size(bundle, size_wh)
    result = (
        f"{backend.spec.name} ({backend.precision}) on {backend.device} gives its known answer; "
        f"ready in {ready_s:.1f} s, {frame_time_ms(backend):.3g} ms a frame at {width}x{height}"
    )
    if backend.warning:
        raise DegradedError(f"{result}, but {backend.warning}")
    return result
