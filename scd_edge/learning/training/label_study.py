"""The thesis's comparison: DR-TANet from several starts, fine-tuned on fractions of the labels."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt

from scd_edge.detection.detector import Detector
from scd_edge.io.settings import Settings, checked
from scd_edge.learning.data.datasets import DataSet, Fold, Polarity
from scd_edge.learning.evaluation.evaluator import score_pairs
from scd_edge.learning.evaluation.scoring import PROTOCOLS, mean_f1
from scd_edge.learning.models.checkpoint import load_checkpoint
from scd_edge.learning.training.recipe import TrainingRecipe
from scd_edge.learning.training.trainer import WEIGHTS_FILE, train

# A threshold chosen on held-out pairs would be labels that the small fractions do not have.
THRESHOLD = 0.5
# Pasted objects would be such labels too.
FINE_TUNING = {"model": "dr-tanet", "augmentation": "plain", "shares": {"labelled": 1}}
Progress = Callable[[str, int], AbstractContextManager[Callable[[int, str], None]]]


class Initialisation(Settings):
    imagenet: bool = True
    pretraining: Literal["sscd", "d-sscd"] | None = None
    second_encoder: Literal["shared", "momentum"] = "shared"

    def __str__(self) -> str:
        origin = "imagenet" if self.imagenet else "scratch"
        return f"{origin}+{self.pretraining}-{self.second_encoder}" if self.pretraining else origin


class Study(Settings):
    ORIGIN = "the recipe"

    fractions: list[Annotated[float, Field(gt=0, le=1)]] = Field([0.01, 0.1, 0.5, 1], min_length=1)
    seeds: list[NonNegativeInt] = Field([0], min_length=1)
    starts: list[Initialisation] = Field(
        [
            Initialisation(),
            Initialisation(pretraining="d-sscd"),
            Initialisation(pretraining="d-sscd", second_encoder="momentum"),
            Initialisation(imagenet=False, pretraining="d-sscd"),
            Initialisation(imagenet=False, pretraining="d-sscd", second_encoder="momentum"),
        ],
        min_length=1,
    )
    # Keys of a training recipe, for each of the two stages.
    pretrain: dict[str, Any] = Field(default={})
    fine_tune: dict[str, Any] = Field(default={})
    held_out: list[str] | None = None
    fold: Fold = 0
    changed: Polarity | None = None


def run_study(
    study: Study, data: Path, tests: list[DataSet], out: Path, progress: Progress
) -> list[dict[str, Any]]:
    """A row for each start, fraction and seed. Finished runs in `out` are not repeated."""

    def trained(name: str, recipe: TrainingRecipe, start: Path | None) -> Path:
        with progress(name, recipe.steps) as report:
            checkpoint = load_checkpoint(start) if start else None
            train(recipe, data, out / name, checkpoint, lambda step, _: report(step, ""))
        return out / name / WEIGHTS_FILE

    common = study.model_dump(include={"held_out", "fold", "changed"})
    # Both are checked before any run, so that a slip in one costs no hours.
    pretraining = checked(
        TrainingRecipe, {"pretraining": "sscd"} | study.pretrain | common, "pretrain"
    )
    tuning = checked(TrainingRecipe, FINE_TUNING | study.fine_tune | common, "fine_tune")
    rows = []
    for start in study.starts:
        encoders = None
        if start.pretraining:
            encoders = trained(str(start), pretraining.model_copy(update=dict(start)), None)
        for fraction in sorted(study.fractions):
            for seed in study.seeds:
                own = {"imagenet": start.imagenet, "label_fraction": fraction, "seed": seed}
                name = f"{start}-{fraction:g}-seed{seed}"
                weights = trained(name, tuning.model_copy(update=own), encoders)
                row = {"start": str(start), "fraction": fraction, "seed": seed}
                rows.append(row | _f1(weights, tests))
    return rows


def _f1(weights: Path, tests: list[DataSet]) -> dict[str, float]:
    detector = Detector(weights, "torch", THRESHOLD, align=False)
    scores = {found.name: score_pairs(detector, found.pairs) for found in tests}
    curves = {protocol: mean_f1(scores, protocol) for protocol in PROTOCOLS}
    return {name: 0.0 if curve is None else curve[0].item() for name, curve in curves.items()}
