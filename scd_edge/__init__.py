"""Scene change detection: what has changed in a place, and when."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scd_edge.errors import InputError, ModelError, ScdError

if TYPE_CHECKING:
    from scd_edge import hamming
    from scd_edge.detection.change import Change
    from scd_edge.detection.detector import Detector, Signature
    from scd_edge.detection.regions import Region
    from scd_edge.monitor import CameraEvent, ChangeEvent, Monitor, Report

    __version__: str

__all__ = [
    "CameraEvent",
    "Change",
    "ChangeEvent",
    "Detector",
    "InputError",
    "ModelError",
    "Monitor",
    "Region",
    "Report",
    "ScdError",
    "Signature",
    "hamming",
]

# Imported on first use, so that `scd --help` does not wait for OpenCV.
_HOMES = {
    "Change": "detection.change",
    "Region": "detection.regions",
    **dict.fromkeys(["Detector", "Signature"], "detection.detector"),
    **dict.fromkeys(["CameraEvent", "ChangeEvent", "Monitor", "Report"], "monitor"),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("scd-edge")
    if name == "hamming":
        return import_module("scd_edge.hamming")
    if name in _HOMES:
        return getattr(import_module(f"scd_edge.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'scd_edge' has no attribute {name!r}")
