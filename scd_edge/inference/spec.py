"""What the runtime must know of a trained model, readable without PyTorch."""

from typing import Annotated, Literal, get_args

from pydantic import Field, PositiveInt

from scd_edge.io.images import WORKING_SIDE
from scd_edge.io.settings import Settings

Precision = Literal["fp32", "fp16", "int8"]
SignatureKind = Literal["bits", "vectors"]
Date = Literal["before", "after"]
ScoreKind = Literal["probability", "distance"]
WorkingSide = Annotated[int, Field(ge=64, le=2048, multiple_of=32)]
Direction = Literal["appeared", "removed", "replaced"]
Label = Literal["object", "person", "vehicle"]
DIRECTIONS: tuple[Direction, ...] = get_args(Direction)
LABELS: tuple[Label, ...] = get_args(Label)
# A region's confidence as a logit: a bias, and the weights of its peak's logit and its log area.
ConfidenceFit = tuple[float, float, float]
UNCALIBRATED: ConfidenceFit = (0, 1, 0)


class CodeLimits(Settings):
    """Shares of differing bits by which a monitor reads codes. The defaults suit scd-nano."""

    same_look: float = 0.2  # below this, a cell looks as it did
    new_light: float = 0.06  # above this, in most of the view, the light is another
    unlike: float = 0.1  # above this, nearly everywhere, the view may be another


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
    confidence: ConfidenceFit | None = None  # only for a model that describes what it finds
    code_limits: CodeLimits = CodeLimits()
    weights_sha256: str
    trained: bool = True  # random weights are for timing only
    origin: str
    terms: str
