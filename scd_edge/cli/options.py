"""Options that several commands share."""

import logging
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from scd_edge.detector import Detector

log = logging.getLogger(__name__)

ModelOption = Annotated[str, Option(help="A model's name, a bundle's folder or a checkpoint.")]
BackendOption = Annotated[str, Option(help="auto, tensorrt, onnxruntime, openvino or torch.")]
ThresholdOption = Annotated[
    float | None, Option(help="0..1; lower finds more.", show_default="the model's own")
]


def announce(detector: "Detector") -> None:
    log.info("model: %s (back end: %s)", detector, detector.backend.reason)
