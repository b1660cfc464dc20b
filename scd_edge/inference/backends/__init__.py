"""The libraries that can run a model. Each is imported only when it is chosen."""

import logging
import os
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from scd_edge.errors import ModelError, needs_extra
from scd_edge.inference.backends import nvidia
from scd_edge.inference.backends.base import Backend
from scd_edge.inference.bundle import Bundle
from scd_edge.inference.catalogue import exports_of, find_bundle, find_weights
from scd_edge.inference.spec import ModelSpec

log = logging.getLogger(__name__)

Model = str | os.PathLike[str]
Start = Callable[[Bundle, int | None], Backend]


def _tensorrt(bundle: Bundle, threads: int | None = None) -> Backend:
    from scd_edge.inference.backends.tensor_rt.backend import TensorRtBackend

    return TensorRtBackend(bundle)


def _onnxruntime_cpu(bundle: Bundle, threads: int | None = None) -> Backend:
    from scd_edge.inference.backends.onnx_runtime import OnnxRuntimeBackend

    return OnnxRuntimeBackend(bundle, threads=threads)


def _onnxruntime_cuda(bundle: Bundle, threads: int | None = None) -> Backend:
    from scd_edge.inference.backends.onnx_runtime_cuda import OnnxRuntimeCudaBackend

    return OnnxRuntimeCudaBackend(bundle)


def _onnxruntime(bundle: Bundle, threads: int | None = None) -> Backend:
    from scd_edge.inference.backends.onnx_runtime import has_cuda

    if has_cuda() and _may_use_gpu(bundle):
        try:
            return _onnxruntime_cuda(bundle)
        except Exception as error:  # its GPU package is often installed where there is no GPU
            backend = _because(f"CUDA failed: {_cause(error)}", _onnxruntime_cpu(bundle, threads))
            backend.warning = nvidia.unused_warning(error) if nvidia.is_present() else None
            return backend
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
    """Open a model, by its name, its bundle's folder or its checkpoint, on one of `NAMES`.

    A back end asked for by name is used or fails. `auto` takes the fastest that works, and gives
    it a `warning` if that leaves an NVIDIA GPU unused. A bundle must give its known answer.
    """
    if name not in NAMES:
        raise ModelError(f"there is no back end {name!r}; choose from {', '.join(NAMES)}")
    if name == "torch" or (name == "auto" and Path(model).suffix == ".safetensors"):
        backend = _torch(model)
        _require_trained(model, backend.spec, timing_only)
        if name == "torch":
            return backend
        if backend.device == "CPU" and nvidia.is_present() and not nvidia.is_hidden():
            backend.warning = nvidia.unused_warning(
                "this PyTorch cannot use it; make a bundle with: scd-export --weights FILE"
            )
        return _because("the model is a checkpoint", backend)
    bundle = Bundle(find_bundle(model))
    _require_trained(model, bundle.manifest.model, timing_only)
    if name == "auto":
        return _choose(bundle, threads)
    return _checked(BUNDLE_BACKENDS[name], bundle, threads)


def open_beside(model: Model, backend: Backend, threads: int | None = None) -> Backend:
    """A second model, on the library that `backend` uses, so that no other one is needed.

    A shipped bundle that is for the CPU alone gives way, on a GPU, to the user's export of it.
    """
    if not backend.bundle:
        return open_backend(model, threads=threads)
    bundle = Bundle(find_bundle(model))
    if backend.target in bundle.manifest.precision:
        return open_backend(model, backend.name, threads=threads)
    for exported in map(Bundle, exports_of(bundle.manifest.model.weights_sha256)):
        if backend.target in exported.manifest.precision:
            return open_backend(exported.folder, backend.name)
    log.info("%s runs on the CPU; for the GPU, run once: scd-export --model %s", model, model)
    return _fastest_on_cpu(bundle, threads, "its bundle is for the CPU")


def _require_trained(model: Model, spec: ModelSpec, timing_only: bool) -> None:
    if not (spec.trained or timing_only):
        raise ModelError(
            f"{model} has random weights, and is for timing only; "
            "train it with `scd train`, and export it with --weights"
        )


def _choose(bundle: Bundle, threads: int | None) -> Backend:
    """The GPU if it works. ONNX Runtime is not imported unless TensorRT has been ruled out."""
    if nvidia.is_hidden():
        return _fastest_on_cpu(bundle, threads, "the GPU is hidden")
    faults: list[Exception] = []
    for start in _gpu_starts():
        try:
            return _because("there is a GPU", _checked(start, bundle))
        except Exception as error:  # a broken GPU stack raises all kinds, and the CPU still works
            faults.append(error)
    warning = None
    if nvidia.is_present() or find_spec("tensorrt"):
        warning = nvidia.unused_warning(", and because ".join(map(str, faults)))
    try:
        backend = _fastest_on_cpu(bundle, threads, ", ".join(map(_cause, faults)))
    except ModelError as error:
        raise ModelError(f"{warning}. On the CPU, {error}") if warning else error from None
    backend.warning = warning
    return backend


def _gpu_starts() -> Iterator[Start]:
    from scd_edge.inference.backends.onnx_runtime import has_cuda

    yield _tensorrt
    if has_cuda():
        yield _onnxruntime_cuda


def _fastest_on_cpu(bundle: Bundle, threads: int | None, reason: str) -> Backend:
    from scd_edge.inference.backends.onnx_runtime import import_fault

    if find_spec("openvino") and import_fault():
        reason += ", ONNX Runtime cannot run in this power mode"
        return _because(reason, _checked(_openvino, bundle, threads))
    starts = {"onnxruntime": partial(_checked, _onnxruntime_cpu, bundle, threads)}
    # OpenVINO takes one call at a time, and whoever limits the threads has other work to do.
    if threads is None and find_spec("openvino"):
        from scd_edge.inference.backends.autotune import frame_times_ms

        starts["openvino"] = partial(_checked, _openvino, bundle)
        try:
            times = frame_times_ms(bundle, dict(starts))
            listed = " and ".join(f"{ms:.3g} ms on {name}" for name, ms in times.items())
            fastest = starts[min(times, key=times.__getitem__)]
            return _because(f"{reason}, a frame takes {listed}", fastest())
        except Exception as error:
            reason += f", openvino failed: {_cause(error)}"
    return _because(reason, starts["onnxruntime"]())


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
    return "tensorrt" in bundle.manifest.precision and not nvidia.is_hidden()
