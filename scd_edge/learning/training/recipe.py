"""The settings of a training run."""

from typing import Annotated, Any, Literal, get_args

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from scd_edge.inference.catalogue import DEFAULT_MODEL
from scd_edge.inference.spec import Label
from scd_edge.io.settings import Settings
from scd_edge.learning.data.datasets import Fold, Polarity
from scd_edge.learning.models import model_class

SceneKind = Literal["photo", "webcam", "sequence", "labelled", "unlabelled", "rendered"]
Share = Annotated[float, Field(ge=0, le=1)]

# Pretraining has a loss of its own, so these take the place of the model's defaults.
PRETRAINING_DEFAULTS = {
    "model": "dr-tanet",
    "steps": 1000,
    "batch_pairs": 16,
    "crop_px": 128,
    "backbone_rate": 1e-4,
    "head_rate": 1e-3,
    "weight_decay": 1e-6,
    "shares": {"labelled": 1, "unlabelled": 1, "webcam": 0.2, "sequence": 0.2, "rendered": 1},
}


class TrainingRecipe(Settings):
    """A key that is left out takes its value from the model's `training_defaults`, or from here."""

    ORIGIN = "the recipe"

    model: str = DEFAULT_MODEL
    options: dict[str, Any] = Field(default={})  # the model's own
    imagenet: bool = True  # whether the backbone starts from the model hub's weights
    # Train DR-TANet's encoders alone, with no labels: by the dates' likeness, or their difference.
    pretraining: Literal["sscd", "d-sscd"] | None = None
    # In pretraining, what encodes the second view. The thesis calls these SimCLR and MoCo.
    second_encoder: Literal["shared", "momentum"] = "shared"
    seed: NonNegativeInt = 0
    steps: PositiveInt
    batch_pairs: PositiveInt
    crop_px: Annotated[int, Field(ge=64, multiple_of=32)]
    # "synthetic" pastes objects and changes the light; "hard" hides more of them, in clutter;
    # "warped" also moves the view, by a known flow; "plain" stretches, flips and adds noise.
    # HashSCD and pretraining have their own.
    augmentation: Literal["synthetic", "hard", "warped", "plain"] = "synthetic"
    # Of "synthetic" and "hard" pairs: those with a dirty lens, a clock or starved compression,
    # and those whose earlier view is bent a little, as by a step to the side.
    artefact_share: Share = 0.0
    parallax_share: Share = 0.0
    # Recent pairs that join each batch. They need not pass scd-base's frozen layers again.
    replayed_pairs: NonNegativeInt = 0
    optimiser: Literal["adamw", "muon", "sgd"] = "adamw"
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    backbone_rate: NonNegativeFloat  # 0 freezes it
    head_rate: PositiveFloat
    weight_decay: NonNegativeFloat = 0.02
    warm_up_share: Share = 0.02
    decay_power: NonNegativeFloat = 1.0
    max_gradient_norm: PositiveFloat | None = 5.0
    gamma: NonNegativeFloat = 2.0  # of HSACL, or of SimSaC's focal loss
    sum_loss: bool = False  # the SFSL family's, over the cells of a pair
    temperature: PositiveFloat = 0.3  # HashSCD's
    validate_every: PositiveInt = 2000
    # Stop after this many validations without a better F1, and keep the best weights.
    patience: PositiveInt | None = None
    compiled: bool = False  # torch.compile, which takes minutes and pays in a long run
    storage: Literal["fp16", "int8"] = "fp16"
    # How often each kind of scene is drawn, among the kinds that the data has. A key with a slash
    # is a pattern of scene names, whose scenes are then a group of their own.
    shares: dict[str, PositiveFloat] = Field(
        default={"photo": 0.42, "webcam": 0.2, "sequence": 0.2, "labelled": 0.18, "rendered": 0.4}
    )
    # Patterns of scene names that are kept for choosing the threshold. None: every tenth scene.
    held_out: list[str] | None = None
    # And of webcams with cars or people in them, which are then sought and left unscored.
    traffic: list[str] = Field(default=[])
    # And of sequences whose masks all outline one kind of thing.
    labels: dict[Label, list[str]] = Field(default={})
    label_fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    fold: Fold = 0
    changed: Polarity | None = None
    # These two are added to those of the starting weights, and travel into every bundle.
    trained_on: str = "the user's own data"
    terms: str = "those of the training data and of the backbone"

    @property
    def needs_labels(self) -> bool:
        return not self.pretraining and model_class(self.model).needs_labels

    @field_validator("shares")
    @classmethod
    def _are_kinds_or_patterns(cls, shares: dict[str, float]) -> dict[str, float]:
        kinds = get_args(SceneKind)
        if unknown := [key for key in shares if key not in kinds and "/" not in key]:
            raise ValueError(f"{unknown[0]!r} is neither a pattern nor one of {', '.join(kinds)}")
        return shares

    @model_validator(mode="after")
    def _can_replay(self) -> "TrainingRecipe":
        if self.replayed_pairs and (self.augmentation == "warped" or not self.needs_labels):
            raise ValueError(
                "only pairs with masks and no flow can be replayed; drop replayed_pairs"
            )
        return self

    @model_validator(mode="after")
    def _leaves_frozen_layers_alone(self) -> "TrainingRecipe":
        if self.backbone_rate and model_class(self.model).builds_on:
            raise ValueError(f"{self.model}'s backbone cannot be trained; drop backbone_rate")
        return self

    @model_validator(mode="before")
    @classmethod
    def _with_model_defaults(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if values.get("pretraining"):
            defaults = PRETRAINING_DEFAULTS
        else:
            defaults = model_class(str(values.get("model") or DEFAULT_MODEL)).training_defaults
        # A heading with nothing under it leaves its defaults.
        headings = {key for key, value in defaults.items() if isinstance(value, dict)}
        return defaults | {k: v for k, v in values.items() if v is not None or k not in headings}
