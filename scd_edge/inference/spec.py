"""What the runtime must know of a trained model, readable without PyTorch."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from scd_edge.io.images import WORKING_SIDE
from scd_edge.io.settings import Settings

Precision = Literal["fp32", "fp16", "int8"]
SignatureKind = Literal["bits", "vectors"]
Date = Literal["before", "after"]
ScoreKind = Literal["probability", "distance"]
WorkingSide = Annotated[int, Field(ge=64, le=2048, multiple_of=32)]


class ModelSpec(Settings):
    name: str
    input: Literal["uint8 RGB, NHWC"] = "uint8 RGB, NHWC"
    # The graph itself computes (pixel - mean) / std.
    pixel_mean: int
    pixel_std: int
    # Images are scaled to the area of a square of this side.
    working_side: WorkingSide = WORKING_SIDE
    signature: SignatureKind
    dated: bool = False  # whether the earlier image has an encoder of its own
    channels: PositiveInt  # bits or floats for each cell
    cell_px: PositiveInt
    score: ScoreKind
    threshold: Annotated[float, Field(gt=0, lt=1)]
    weights_sha256: str
    trained: bool = True  # random weights are for timing only
    origin: str
    terms: str
