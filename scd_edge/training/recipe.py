"""The settings of a training run."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from scd_edge.settings import Settings

SceneKind = Literal["photo", "webcam", "sequence", "labelled"]


class TrainingRecipe(Settings):
    model: str = "scd-nano"
    seed: NonNegativeInt = 0
    steps: PositiveInt = 6000
    batch_pairs: PositiveInt = 8
    crop_px: Annotated[int, Field(ge=64, multiple_of=32)] = 256
    backbone_rate: NonNegativeFloat = 4e-4
    head_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.02
    # How often each kind of scene is drawn, among the kinds that the data has.
    shares: dict[SceneKind, PositiveFloat] = Field(
        default={"photo": 0.42, "webcam": 0.2, "sequence": 0.2, "labelled": 0.18}
    )
    # Patterns of scene names that are kept for choosing the threshold. None: every tenth scene.
    held_out: list[str] | None = None
    # These two travel with the weights into every bundle.
    trained_on: str = "the user's own data"
    terms: str = "those of the training data and of the backbone"
