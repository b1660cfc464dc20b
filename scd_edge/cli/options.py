"""Options that several commands share."""

import logging
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from scd_edge.detector import Detector

log = logging.getLogger(__name__)

MODEL_HELP = "A model's name, a bundle's folder or a checkpoint."
BACKEND_HELP = "auto, tensorrt, onnxruntime, openvino or torch."
ModelOption = Annotated[str, Option(help=MODEL_HELP)]
BackendOption = Annotated[str, Option(help=BACKEND_HELP)]
ThresholdOption = Annotated[
    float | None, Option(help="0..1; lower finds more.", show_default="the model's own")
]


def announce(detector: "Detector") -> None:
    log.info("model: %s (back end: %s)", detector, detector.backend.reason)
