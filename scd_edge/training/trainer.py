"""The training loop: seeded, and resumed after a kill from the state that it keeps."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import torch

from scd_edge.models.checkpoint import Checkpoint, WeightsInfo, backbone_sha256, save_checkpoint
from scd_edge.training.batches import Batches
from scd_edge.training.objects import ObjectLibrary
from scd_edge.training.recipe import TrainingRecipe
from scd_edge.training.run import Run
from scd_edge.training.scenes import find_scenes, split_scenes
from scd_edge.training.validation import Validation

log = logging.getLogger(__name__)

WEIGHTS_FILE, STATE_FILE = "weights.safetensors", "state.pt"
SAVE_EVERY_S = 60


def train(
    recipe: TrainingRecipe,
    data: Path,
    out: Path,
    start: Checkpoint | None = None,
    on_step: Callable[[int, float], None] = lambda step, loss: None,
) -> Path:
    """Train, or go on with the run in `out`. Return the path of the weights."""
    scenes, held_out = split_scenes(find_scenes(data), recipe.held_out)
    batches = Batches(scenes, recipe)
    validation = Validation(held_out, ObjectLibrary(scenes))
    run = Run(recipe, [scene.name for scene in scenes], out / STATE_FILE, start)
    log.info("%d scenes to train on, %d held out", len(scenes), len(held_out))

    saved_at = time.monotonic()
    while not run.finished:
        loss = run.learn(*map(torch.from_numpy, batches.at(run.step)))
        last = run.step == recipe.steps
        if recipe.patience if last else run.step % recipe.validate_every == 0:
            run.note_f1(_validate(validation, run)[1])
        if run.finished or time.monotonic() - saved_at > SAVE_EVERY_S:
            run.save()
            saved_at = time.monotonic()
        on_step(run.step, loss)

    run.return_to_best()
    from_hub = recipe.backbone_rate == 0 and (not start or start.has_hub_backbone)
    info = WeightsInfo(
        model=recipe.model,
        threshold=_validate(validation, run)[0],
        origin=f"{run.network.backbone_name}, trained on {recipe.trained_on}",
        terms=recipe.terms,
        hub_backbone_sha256=backbone_sha256(run.network) if from_hub else None,
    )
    save_checkpoint(run.network, info, out / WEIGHTS_FILE, recipe.storage)
    return out / WEIGHTS_FILE


def _validate(validation: Validation, run: Run) -> tuple[float, float]:
    """The threshold, and the mean F1 there."""
    with run.mixed_precision():
        threshold, f1 = validation.run(run.network)
    figures = ", ".join(f"{kind} {value:.3f}" for kind, value in f1.items())
    log.info("step %d: held-out F1 at threshold %.2f: %s", run.step, threshold, figures or "none")
    return threshold, fmean(f1.values() or [0])
