"""The libraries that can run a model. Each is imported only when it is chosen."""

import os
from collections.abc import Callable
from pathlib import Path

from scd_edge.backends.base import Backend
from scd_edge.bundle import Bundle
from scd_edge.catalogue import find_bundle, find_weights
from scd_edge.errors import ModelError, needs_extra

Model = str | os.PathLike[str]


def _onnxruntime(model: Model) -> Backend:
    from scd_edge.backends.onnx_runtime import OnnxRuntimeBackend

    bundle = Bundle(find_bundle(model))
    backend = OnnxRuntimeBackend(bundle)
    backend.check_against(bundle)
    return backend


def _torch(model: Model) -> Backend:
    with needs_extra("train"):
        from scd_edge.backends.pytorch import TorchBackend
        from scd_edge.models.checkpoint import load_checkpoint

    return TorchBackend(load_checkpoint(find_weights(os.fspath(model))))


BACKENDS: dict[str, Callable[[Model], Backend]] = {"onnxruntime": _onnxruntime, "torch": _torch}


def open_backend(model: Model, name: str = "auto") -> Backend:
    """A back end asked for by name is used or fails. `auto` takes the one that fits the model."""
    if name == "auto":
        name = "torch" if Path(model).suffix == ".safetensors" else "onnxruntime"
    if name not in BACKENDS:
        raise ModelError(f"there is no back end {name!r}; choose from auto, {', '.join(BACKENDS)}")
    return BACKENDS[name](model)
