"""The libraries that can run a model. Each is imported only when it is chosen."""

import os
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from scd_edge.errors import ModelError, needs_extra
from scd_edge.inference.backends.base import Backend
from scd_edge.inference.bundle import Bundle
from scd_edge.inference.catalogue import DEFAULT_MODEL, find_bundle, find_weights
from scd_edge.inference.spec import ModelSpec

Model = str | os.PathLike[str]
Start = Callable[[Bundle, int | None], Backend]


def _tensorrt(bundle: Bundle, threads: int | None = None) -> Backend:
    from scd_edge.inference.backends.tensor_rt import TensorRtBackend

    return TensorRtBackend(bundle)


def _onnxruntime_cpu(bundle: Bundle, threads: int | None = None) -> Backend:
    from scd_edge.inference.backends.onnx_runtime import OnnxRuntimeBackend

    return OnnxRuntimeBackend(bundle, threads=threads)


def _onnxruntime_cuda(bundle: Bundle, threads: int | None = None) -> Backend:
    from scd_edge.inference.backends.onnx_runtime import CUDA, OnnxRuntimeBackend

    return OnnxRuntimeBackend(bundle, "tensorrt", CUDA)


def _onnxruntime(bundle: Bundle, threads: int | None = None) -> Backend:
    from scd_edge.inference.backends.onnx_runtime import has_cuda

    if has_cuda() and _may_use_gpu(bundle):
        try:
            return _onnxruntime_cuda(bundle)
        except Exception as error:  # its GPU package is often installed where there is no GPU
            return _because(f"CUDA failed: {_cause(error)}", _onnxruntime_cpu(bundle, threads))
    return _onnxruntime_cpu(bundle, threads)


def _openvino(bundle: Bundle, threads: int | None = None) -> Backend:
    from scd_edge.inference.backends.open_vino import OpenVinoBackend

    with needs_extra("openvino"):
        return OpenVinoBackend(bundle, threads)


def _torch(model: Model) -> Backend:
    """A checkpoint needs its network's source, a layer above, which plugs in by an entry point."""
    from importlib.metadata import entry_points

    weights = find_weights(os.fspath(model))
    with needs_extra("train"):
        open_checkpoint = entry_points(group="scd_edge.backends")["torch"].load()
    return open_checkpoint(weights)


# These run a bundle. "torch" runs a checkpoint.
BUNDLE_BACKENDS: dict[str, Start] = {
    "tensorrt": _tensorrt,
    "onnxruntime": _onnxruntime,
    "openvino": _openvino,
}
NAMES = ("auto", *BUNDLE_BACKENDS, "torch")


def open_backend(
    model: Model, name: str = "auto", timing_only: bool = False, threads: int | None = None
) -> Backend:
    """A back end asked for by name is used or fails. `auto` takes the fastest that works."""
    if name not in NAMES:
        raise ModelError(f"there is no back end {name!r}; choose from {', '.join(NAMES)}")
    if name == "torch" or (name == "auto" and Path(model).suffix == ".safetensors"):
        backend = _torch(model)
        _require_trained(model, backend.spec, timing_only)
        return backend if name == "torch" else _because("the model is a checkpoint", backend)
    bundle = Bundle(find_bundle(model))
    _require_trained(model, bundle.manifest.model, timing_only)
    if name == "auto":
        return _choose(bundle, threads)
    return _checked(BUNDLE_BACKENDS[name], bundle, threads)


def open_default_beside(backend: Backend, threads: int | None = None) -> Backend:
    """The bundled model, on the library that `backend` uses, so that no second one is needed."""
    return open_backend(DEFAULT_MODEL, backend.name if backend.bundle else "auto", threads=threads)


def _require_trained(model: Model, spec: ModelSpec, timing_only: bool) -> None:
    if not (spec.trained or timing_only):
        raise ModelError(
            f"{model} has random weights, and is for timing only; "
            "train it with `scd train`, and export it with --weights"
        )


def _choose(bundle: Bundle, threads: int | None) -> Backend:
    from scd_edge.inference.backends.onnx_runtime import has_cuda

    on_gpu = {"tensorrt": _tensorrt} if find_spec("tensorrt") else {}
    notes = [] if on_gpu else ["TensorRT is not installed"]
    if has_cuda():
        on_gpu["onnxruntime"] = _onnxruntime_cuda
    for name, start in on_gpu.items() if _may_use_gpu(bundle) else ():
        try:
            return _because(", ".join([*notes, "there is a GPU"]), _checked(start, bundle))
        except Exception as error:  # a broken GPU stack raises all kinds, and the CPU still works
            notes.append(f"{name} failed on the GPU: {_cause(error)}")

    rivals = {"onnxruntime": partial(_checked, _onnxruntime_cpu, bundle, threads)}
    # OpenVINO takes one call at a time, and whoever limits the threads has other work to do.
    if threads is None and find_spec("openvino"):
        from scd_edge.inference.backends.autotune import frame_times_ms

        rivals["openvino"] = partial(_checked, _openvino, bundle)
        try:
            times = frame_times_ms(bundle, dict(rivals))
            race = " and ".join(f"{ms:.3g} ms on {name}" for name, ms in times.items())
            fastest = rivals[min(times, key=times.__getitem__)]
            return _because(", ".join([*notes, f"a frame takes {race}"]), fastest())
        except Exception as error:
            notes.append(f"openvino failed: {_cause(error)}")
    return _because(", ".join(notes or ["no GPU is visible"]), rivals["onnxruntime"]())


def _checked(start: Start, bundle: Bundle, threads: int | None = None) -> Backend:
    backend = start(bundle, threads)
    backend.check_against(bundle)
    return backend


def _because(reason: str, backend: Backend) -> Backend:
    backend.reason = reason
    return backend


def _cause(error: Exception) -> str:
    return " ".join(str(error).split()).rsplit("; ", 1)[0]


def _may_use_gpu(bundle: Bundle) -> bool:
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return "tensorrt" in bundle.manifest.precision and not is_hidden
