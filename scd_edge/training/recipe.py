"""The settings of a training run."""

from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from scd_edge.settings import Settings

SceneKind = Literal["photo", "webcam", "sequence", "labelled"]

# The defaults below are scd-nano's. A ResNet-50 wants gentler ones, and fewer steps.
RESNET_DEFAULTS = {"steps": 3000, "batch_pairs": 4, "backbone_rate": 0, "head_rate": 2e-3}


class TrainingRecipe(Settings):
    model: str = "scd-nano"
    seed: NonNegativeInt = 0
    steps: PositiveInt = 6000
    batch_pairs: PositiveInt = 8
    crop_px: Annotated[int, Field(ge=64, multiple_of=32)] = 256
    # "synthetic" pastes objects and changes the light; "plain" stretches, flips and adds noise.
    augmentation: Literal["synthetic", "plain"] = "synthetic"
    optimiser: Literal["adamw", "sgd"] = "adamw"
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    backbone_rate: NonNegativeFloat = 4e-4  # 0 freezes it
    head_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.02
    warm_up_share: Annotated[float, Field(ge=0, le=1)] = 0.02
    decay_power: NonNegativeFloat = 1.0
    max_gradient_norm: PositiveFloat | None = 5.0
    # These two shape the contrastive loss of the SFSL family.
    gamma: NonNegativeFloat = 2.0
    sum_loss: bool = False
    validate_every: PositiveInt = 2000
    # Stop after this many validations without a better F1, and keep the best weights.
    patience: PositiveInt | None = None
    storage: Literal["fp16", "int8"] = "fp16"
    # How often each kind of scene is drawn, among the kinds that the data has.
    shares: dict[SceneKind, PositiveFloat] = Field(
        default={"photo": 0.42, "webcam": 0.2, "sequence": 0.2, "labelled": 0.18}
    )
    # Patterns of scene names that are kept for choosing the threshold. None: every tenth scene.
    held_out: list[str] | None = None
    # These two travel with the weights into every bundle.
    trained_on: str = "the user's own data"
    terms: str = "those of the training data and of the backbone"

    @model_validator(mode="before")
    @classmethod
    def _suit_the_model(cls, values: dict[str, Any]) -> dict[str, Any]:
        return values if values.get("model", "scd-nano") == "scd-nano" else RESNET_DEFAULTS | values
