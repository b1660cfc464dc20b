"""The training loop: seeded, and resumed after a kill from the state that it keeps."""

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import cv2
import torch

from scd_edge.errors import InputError
from scd_edge.io.cpu import usable_cores
from scd_edge.learning.data.batches import Batches
from scd_edge.learning.data.objects import ObjectLibrary
from scd_edge.learning.data.scenes import (
    find_pairs,
    find_scenes,
    keep_labels,
    preload,
    split_scenes,
)
from scd_edge.learning.models import ChangeModel, create_model, model_options
from scd_edge.learning.models.base import DescribingModel
from scd_edge.learning.models.checkpoint import (
    Checkpoint,
    WeightsInfo,
    backbone_sha256,
    save_checkpoint,
)
from scd_edge.learning.training.objectives import objective_for
from scd_edge.learning.training.processes import join_processes
from scd_edge.learning.training.provenance import provenance_of
from scd_edge.learning.training.recipe import TrainingRecipe
from scd_edge.learning.training.run import TrainingRun, options_of_run
from scd_edge.learning.training.validation import Validation

log = logging.getLogger(__name__)

WEIGHTS_FILE, STATE_FILE = "weights.safetensors", "state.pt"
SAVE_EVERY_S = 60
MOST_LOADERS = 8


def train(
    recipe: TrainingRecipe,
    data: Path,
    out: Path,
    start: Checkpoint | None = None,
    on_step: Callable[[int, float], None] = lambda step, loss: None,
    unlabelled: Path | None = None,
) -> Path | None:
    """Train, or go on with the run in `out`. The first process returns the weights' path."""
    scenes, held_out = split_scenes(find_scenes(data, recipe), recipe.held_out)
    scenes = keep_labels(scenes, recipe.label_fraction, recipe.seed)
    targets = find_pairs(unlabelled, recipe, needs_masks=False) if unlabelled else []
    if unlabelled and not targets:
        raise InputError(f"{unlabelled} holds no pairs; it needs t0/ and t1/")
    torch.manual_seed(recipe.seed)
    network = _network(recipe, start, out / STATE_FILE)
    objective = objective_for(network, recipe, adapts=bool(targets))

    with join_processes() as processes:
        leads = processes.rank == 0
        batches = Batches(scenes, recipe, targets, processes.rank)
        # Pretraining leaves the decoder as it was, so there is nothing to score.
        scored = held_out if leads and not recipe.pretraining else []
        validation = Validation(scored, ObjectLibrary(scenes))
        names = [scene.name for scene in scenes + targets]
        provenance = provenance_of(recipe, start, network.backbone_name)
        run = TrainingRun(recipe, names, provenance, out / STATE_FILE, objective, processes)
        log.info("%d scenes to train on, %d held out", len(scenes), len(held_out))

        # A GPU would wait for its batches. A CPU has no cores to spare for making them ahead.
        on_cpu = processes.device.type == "cpu"
        loaders = 0 if on_cpu else min(MOST_LOADERS, usable_cores() // processes.count)
        if loaders:
            preload(scenes)
            cv2.setNumThreads(0)  # its threads do not survive a fork
        steps = range(run.step, recipe.steps)
        loader = iter(
            torch.utils.data.DataLoader(
                batches, None, sampler=steps, num_workers=loaders, worker_init_fn=_give_way
            )
        )
        saved_at = time.monotonic()
        while not run.finished:
            loss = run.train_step(next(loader))
            is_last = run.step == recipe.steps
            if recipe.patience if is_last else run.step % recipe.validate_every == 0:
                run.record_f1(processes.broadcast(_validate(validation, run)[1]))
            if leads and (run.finished or time.monotonic() - saved_at > SAVE_EVERY_S):
                run.save()
                saved_at = time.monotonic()
            on_step(run.step, loss)
    if not leads:
        return None

    run.restore_best()
    objective.finish()
    threshold, describes = _validate(validation, run)[0], isinstance(network, DescribingModel)
    info = WeightsInfo(
        model=recipe.model,
        trained=not recipe.pretraining,
        threshold=threshold,
        confidence=validation.confidence(threshold) if describes else None,
        origin=run.provenance.origin,
        terms=run.provenance.terms,
        hub_backbone_sha256=backbone_sha256(network) if run.provenance.has_hub_backbone else None,
    )
    save_checkpoint(network, info, out / WEIGHTS_FILE, recipe.storage)
    return out / WEIGHTS_FILE


def _give_way(loader: int) -> None:
    """To the process that drives the GPU, which must never wait for a core."""
    os.nice(10)


def _network(recipe: TrainingRecipe, start: Checkpoint | None, state: Path) -> ChangeModel:
    # A name such as scd-nano may have meant other options in the release that began the run.
    kept = options_of_run(state, recipe.model) if state.exists() else None
    if not start:
        pretrained = recipe.imagenet and not state.exists()
        return create_model(recipe.model, pretrained, kept or recipe.options)
    if start.spec.name != recipe.model:
        network = create_model(recipe.model, not state.exists(), kept or recipe.options)
        base = network.get_submodule("base")
        if start.network.options != base.options:
            raise InputError(f"{recipe.model} builds on weights with the options {base.options}")
        base.load_state_dict(start.network.state_dict())
        return network
    own = start.network.options
    if model_options(recipe.model, own.model_dump() | recipe.options) != own:
        raise InputError(f"the weights were made with the options {own}; drop the recipe's")
    return start.network if kept is None else create_model(recipe.model, False, kept)


def _validate(validation: Validation, run: TrainingRun) -> tuple[float, float]:
    """The threshold, and the mean F1 there."""
    with run.mixed_precision():
        threshold, f1 = validation.run(run.network)
    if figures := ", ".join(f"{kind} {value:.3f}" for kind, value in f1.items()):
        log.info("step %d: held-out F1 at threshold %.2f: %s", run.step, threshold, figures)
    return threshold, fmean(f1.values() or [0])
