"""`scd adapt`: fine-tuning on one site's footage, and keeping the result only if it is better."""

import copy
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt

from scd_edge.errors import InputError
from scd_edge.inference.shipped import ADAPTED
from scd_edge.io.files import write_whole
from scd_edge.io.images import encoded
from scd_edge.io.pairs import Pair
from scd_edge.io.settings import Settings
from scd_edge.learning.data.batches import Batches
from scd_edge.learning.data.footage import read_footage
from scd_edge.learning.data.objects import ObjectLibrary
from scd_edge.learning.data.scenes import Scene, picture
from scd_edge.learning.evaluation.scoring import score_set
from scd_edge.learning.export.exporter import export, require_replaceable
from scd_edge.learning.export.recipe import ExportRecipe
from scd_edge.learning.models import ChangeModel
from scd_edge.learning.models.checkpoint import (
    Checkpoint,
    WeightsInfo,
    load_checkpoint,
    save_checkpoint,
)
from scd_edge.learning.training.objectives import FineTuning
from scd_edge.learning.training.processes import join_processes
from scd_edge.learning.training.provenance import provenance_of
from scd_edge.learning.training.recipe import TrainingRecipe
from scd_edge.learning.training.run import TrainingRun
from scd_edge.learning.training.trainer import STATE_FILE, WEIGHTS_FILE
from scd_edge.learning.training.validation import THRESHOLDS, best_threshold, score_map, with_object

REPORT_FILE = "adaptation.json"
HELD_OUT_PAIRS, CALIBRATION_PICTURES = 60, 64
USUAL_RATE = 0.0001
LEAST_GAIN, MOST_LOSS = 0.005, 0.05  # of F1
RECIPE = {"backbone_rate": 3e-5, "head_rate": 2e-4, "shares": {"webcam": 0.75, "photo": 0.25}}


class SiteRecipe(Settings):
    false_alarm_rate: Annotated[float, Field(gt=0, lt=1)] | None = None
    steps: PositiveInt = 500
    seed: NonNegativeInt = 0


@dataclass(frozen=True)
class HeldOutScore:
    threshold: float
    f1: float  # with an object drawn in
    flagged: float  # the share of the pixels, with none


@dataclass(frozen=True)
class SiteResult:
    before: HeldOutScore
    new_threshold: HeldOutScore  # the old weights
    fine_tuned: HeldOutScore
    kept: str  # which of those two
    false_alarm_rate: float
    pictures: int


def adapt(
    start: Checkpoint,
    footage: Path,
    out: Path,
    settings: SiteRecipe,
    on_step: Callable[[int, float], None],
) -> SiteResult:
    require_replaceable(out)
    if (out / WEIGHTS_FILE).exists() and not (out / REPORT_FILE).exists():
        raise InputError(f"{out} holds another run's weights; choose another --out")
    with TemporaryDirectory() as folder:
        scratch, rng = Path(folder), np.random.default_rng(settings.seed)
        views = read_footage(footage, scratch / "video")
        scenes = [scene for view in views for scene in view.scenes()]
        quiet = [views[n % len(views)].held_out_pair(rng) for n in range(HELD_OUT_PAIRS)]
        objects = ObjectLibrary(scenes)
        changed = [with_object(pair, objects, rng) for pair in quiet]

        tuned = _fine_tuned(start, scenes, settings, scratch, on_step)
        thresholds = [start.spec.threshold, *THRESHOLDS]
        before, *choices = _held_out_scores(start.network, quiet, changed, thresholds)
        # Nobody adapts a model to make it noisier, unless they say so.
        rate = settings.false_alarm_rate or min(USUAL_RATE, before.flagged)
        old, new = (
            _best(choices, rate),
            _best(_held_out_scores(tuned, quiet, changed, THRESHOLDS), rate),
        )
        is_better = _is_better(new, old, rate)
        info = WeightsInfo(
            model=start.spec.name,
            threshold=(new if is_better else old).threshold,
            confidence=start.spec.confidence,
            origin=start.spec.origin + ADAPTED * is_better,
            terms=start.spec.terms,
        )
        save_checkpoint(tuned if is_better else start.network, info, scratch / WEIGHTS_FILE)

        paths = [path for view in views for path in view.learned + view.held_out]
        for number, path in enumerate(paths[:: 1 + len(paths) // CALIBRATION_PICTURES]):
            write_whole(scratch / f"calibration/{number}.png", encoded(picture(path), ".png"))
        recipe = ExportRecipe(model=info.model, precision="int8", gpu_precision="fp16")
        export(load_checkpoint(scratch / WEIGHTS_FILE), recipe, out, scratch / "calibration")
        kept = "fine_tuned" if is_better else "new_threshold"
        outcome = SiteResult(before, old, new, kept, rate, len(paths))
        write_whole(out / REPORT_FILE, json.dumps(asdict(outcome), indent=1).encode())
        write_whole(out / WEIGHTS_FILE, (scratch / WEIGHTS_FILE).read_bytes())
    return outcome


def _fine_tuned(
    start: Checkpoint,
    scenes: list[Scene],
    settings: SiteRecipe,
    scratch: Path,
    on_step: Callable[[int, float], None],
) -> ChangeModel:
    own = {"model": start.spec.name, "steps": settings.steps, "seed": settings.seed}
    recipe = TrainingRecipe.model_validate(RECIPE | own)
    objective, batches = FineTuning(copy.deepcopy(start.network)), Batches(scenes, recipe)
    torch.manual_seed(recipe.seed)
    with join_processes() as processes:
        provenance = provenance_of(recipe, start, start.network.backbone_name)
        run = TrainingRun(recipe, [], provenance, scratch / STATE_FILE, objective, processes)
        while not run.finished:
            on_step(run.step, run.train_step(batches[run.step]))
    return objective.network.cpu().eval()


def _held_out_scores(
    network: ChangeModel, quiet: list[Pair], changed: list[Pair], thresholds: list[float]
) -> list[HeldOutScore]:
    without, with_objects = (
        score_set(((score_map(network, pair), pair.mask) for pair in pairs), thresholds)
        for pairs in (quiet, changed)
    )
    assert with_objects.f1 is not None
    return list(map(HeldOutScore, thresholds, with_objects.f1.tolist(), without.flagged.tolist()))


def _best(choices: list[HeldOutScore], rate: float) -> HeldOutScore:
    """Of those that keep within the rate; or else the quietest."""
    within = [choice for choice in choices if choice.flagged <= rate] or choices[-1:]
    return within[best_threshold(np.array([choice.f1 for choice in within]))]


def _is_better(new: HeldOutScore, old: HeldOutScore, rate: float) -> bool:
    if new.flagged <= rate and old.flagged <= rate:
        return new.f1 > old.f1 + LEAST_GAIN
    # Where one cannot keep within the rate, quiet decides, but not the quiet of a blind model.
    return new.flagged < old.flagged and new.f1 > old.f1 - MOST_LOSS
