"""The optimisers that a recipe can name. Each group has a `peak_lr`, which the run scales."""

from typing import Any

import torch
from torch import Tensor

from scd_edge.learning.training.objectives import Objective
from scd_edge.learning.training.recipe import TrainingRecipe

LEAST_MUON_CHANNELS = 8
MUON_RATE_GAIN = 1.5


class MuonAndAdamW:
    """Muon for the filters that mix many channels, and AdamW for the rest."""

    def __init__(self, groups: list[dict[str, Any]], recipe: TrainingRecipe) -> None:
        self._filters = [p for group in groups for p in group["params"] if _mixes_channels(p)]
        matrices = [
            {
                "params": [_as_matrix(p.data) for p in group["params"] if _mixes_channels(p)],
                "peak_lr": MUON_RATE_GAIN * group["peak_lr"],
            }
            for group in groups
        ]
        self._matrices = [matrix for group in matrices for matrix in group["params"]]
        rest = [g | {"params": [p for p in g["params"] if not _mixes_channels(p)]} for g in groups]
        muon = torch.optim.Muon(
            matrices, weight_decay=recipe.weight_decay, adjust_lr_fn="match_rms_adamw"
        )
        self._parts = {"muon": muon, "adamw": _adamw(rest, recipe)}

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        return [group for part in self._parts.values() for group in part.param_groups]

    def step(self) -> None:
        for matrix, filters in zip(self._matrices, self._filters, strict=True):
            matrix.grad = None if filters.grad is None else _as_matrix(filters.grad)
        for part in self._parts.values():
            part.step()

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(state[name])


def optimiser_for(
    objective: Objective, recipe: TrainingRecipe
) -> torch.optim.Optimizer | MuonAndAdamW:
    backbone = list(objective.network.backbone.parameters())
    head = [
        p for name, p in objective.named_parameters() if not name.startswith("network.backbone.")
    ]
    groups = [
        {"params": backbone, "peak_lr": recipe.backbone_rate},
        {"params": head, "peak_lr": recipe.head_rate},
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=recipe.momentum, weight_decay=recipe.weight_decay)
    return MuonAndAdamW(groups, recipe) if recipe.optimiser == "muon" else _adamw(groups, recipe)


def _adamw(groups: list[dict[str, Any]], recipe: TrainingRecipe) -> torch.optim.Optimizer:
    betas = (recipe.momentum, 0.999)
    return torch.optim.AdamW(groups, betas=betas, weight_decay=recipe.weight_decay, fused=True)


def _mixes_channels(parameter: Tensor) -> bool:
    return parameter.ndim == 4 and min(parameter.shape[:2]) >= LEAST_MUON_CHANNELS


def _as_matrix(filters: Tensor) -> Tensor:
    """A view of channels-last filters, so that Muon's steps land in them."""
    return filters.permute(0, 2, 3, 1).view(len(filters), -1)
