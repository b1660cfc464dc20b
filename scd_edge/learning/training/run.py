"""A network, its optimiser and how far they have come: all that a killed run resumes from."""

import copy
import io
import logging
import pickle
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from scd_edge.errors import InputError
from scd_edge.io.files import write_whole
from scd_edge.learning.models.base import Batch, LossContext
from scd_edge.learning.training.objectives import Objective
from scd_edge.learning.training.optimisers import optimiser_for
from scd_edge.learning.training.processes import Processes
from scd_edge.learning.training.provenance import Provenance
from scd_edge.learning.training.recipe import TrainingRecipe
from scd_edge.learning.training.replay import Replay

log = logging.getLogger(__name__)

STATE_VERSION = 3


class TrainingRun:
    def __init__(
        self,
        recipe: TrainingRecipe,
        scene_names: list[str],
        provenance: Provenance,
        path: Path,
        objective: Objective,
        processes: Processes,
    ) -> None:
        self._recipe, self._scene_names, self._path = recipe, scene_names, path
        self._device, self._objective = processes.device, objective
        self.network, self.provenance = objective.network, provenance
        objective.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network.backbone.requires_grad_(recipe.backbone_rate > 0)
        self._optimiser = optimiser_for(objective, recipe)
        self._replay = Replay(recipe.replayed_pairs)
        self.step = 0
        self._f1_history: list[float] = []
        self._best_weights: dict[str, Tensor] | None = None
        if path.exists():
            self._resume()
        if recipe.compiled:
            objective.compile()
        self._shared_objective = processes.data_parallel(objective)

    @property
    def finished(self) -> bool:
        history, patience = self._f1_history, self._recipe.patience
        stalled = bool(
            patience and history and history.index(max(history)) < len(history) - patience
        )
        return stalled or self.step >= self._recipe.steps

    def mixed_precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, _has_bfloat16(self._device))

    def train_step(self, batches: list[Batch]) -> float:
        recipe, progress = self._recipe, self.step / self._recipe.steps
        warm_up = min(1.0, (self.step + 1) / max(recipe.warm_up_share * recipe.steps, 1))
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak_lr"] * warm_up * (1 - progress) ** recipe.decay_power
        self._objective.train()
        self.network.backbone.train(recipe.backbone_rate > 0)
        batches = [Batch(*(part.to(self._device) for part in batch)) for batch in batches]
        with self.mixed_precision():
            before, after = map(self.network.prepared, batches[0][:2])
            batches[0] = self._replay.extended(batches[0]._replace(before=before, after=after))
            context = LossContext(
                torch.tensor(progress), recipe.gamma, recipe.temperature, recipe.sum_loss
            )
            loss = self._shared_objective(batches, context)
        self._objective.zero_grad()
        loss.backward()
        if recipe.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(self._objective.parameters(), recipe.max_gradient_norm)
        self._optimiser.step()
        self._objective.after_step()
        self.step += 1
        return loss.item()

    def record_f1(self, f1: float) -> None:
        if self._recipe.patience and all(f1 > earlier for earlier in self._f1_history):
            self._best_weights = copy.deepcopy(self.network.state_dict())
        self._f1_history.append(f1)

    def restore_best(self) -> None:
        """Only a run with `patience` keeps its best weights; any other ends with its last."""
        if self._best_weights:
            self.network.load_state_dict(self._best_weights)

    def save(self) -> None:
        state = {
            "format_version": STATE_VERSION,
            "identity": {"recipe": self._recipe.model_dump(), "scenes": self._scene_names},
            "options": self.network.options.model_dump(),
            "provenance": asdict(self.provenance),
            "step": self.step,
            "network": self.network.state_dict(),
            "aids": self._objective.auxiliary.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "f1_history": self._f1_history,
            "best_weights": self._best_weights,
        }
        content = io.BytesIO()
        torch.save(state, content)
        write_whole(self._path, content.getvalue())

    def _resume(self) -> None:
        state = _read_state(self._path)
        # Keys that an earlier release lacked take their defaults, which must be what it did.
        recipe = TrainingRecipe.model_validate(state["identity"]["recipe"])
        if share := self._recipe.shares.get("rendered"):  # a kind that 0.4.0 did not have
            recipe.shares.setdefault("rendered", share)
        if (recipe, state["identity"]["scenes"]) != (self._recipe, self._scene_names):
            raise InputError(
                f"{self._path.parent} holds a run with another recipe or data; choose a new --out"
            )
        self.network.load_state_dict(state["network"])
        self._objective.auxiliary.load_state_dict(state["aids"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.step = state["step"]
        self._f1_history = state["f1_history"]
        self._best_weights = state["best_weights"]
        # The weights are the kept run's, whatever --weights says now. 0.4.0 kept no provenance.
        if "provenance" in state:
            self.provenance = Provenance(**state["provenance"])
        log.info("resuming at step %d", self.step)


def options_of_run(path: Path, model: str) -> dict[str, Any] | None:
    """Those of a kept run's network, where it has any."""
    state = _read_state(path)
    if state["identity"]["recipe"]["model"] != model:
        return None
    return state["options"] or None


def _read_state(path: Path) -> dict[str, Any]:
    try:
        state = torch.load(path, "cpu", weights_only=True)
        version = state["format_version"]
    except (RuntimeError, EOFError, OSError, LookupError, TypeError, pickle.UnpicklingError):
        raise InputError(f"{path} is damaged; delete it to start again") from None
    if version > STATE_VERSION:
        raise InputError(f"{path} was written by a newer scd-edge; upgrade this one")
    if version < STATE_VERSION:
        raise InputError(f"{path} is from before scd-edge 0.4.0; choose a new --out")
    return state


def _has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is far slower than plain FP32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu.get_capabilities().get("avx512_bf16", False)
