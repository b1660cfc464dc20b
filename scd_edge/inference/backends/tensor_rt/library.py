"""Loading and starting TensorRT, with errors that name the remedy."""

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from scd_edge.errors import ModelError
from scd_edge.inference.backends import nvidia

OLDEST_TENSORRT = (10, 3)


def import_tensorrt() -> ModuleType:
    try:
        import tensorrt
    except ImportError as error:
        state = "is not installed" if error.name == "tensorrt" else f"cannot be imported ({error})"
        raise ModelError(f"TensorRT {state}; {nvidia.tensorrt_remedy()}") from None
    if tuple(map(int, tensorrt.__version__.split(".")[:2])) < OLDEST_TENSORRT:
        raise ModelError(
            f"TensorRT {tensorrt.__version__} is too old; install 10.3 or later (JetPack 6.1)"
        )
    return tensorrt


@cache
def logger(trt: ModuleType) -> object:
    """TensorRT keeps the first logger that it is given, for as long as the process lives."""
    return trt.Logger(trt.Logger.ERROR)


def create(trt: ModuleType, kind: Callable[[object], Any]) -> Any:
    """A `trt.Builder` or a `trt.Runtime`."""
    try:
        return kind(logger(trt))
    except TypeError:  # how the bindings say that TensorRT gave them none
        raise ModelError(
            "TensorRT cannot start on this GPU and driver; use JetPack's own on a Jetson, "
            "and elsewhere tensorrt-cu12 for a driver below 580"
        ) from None
