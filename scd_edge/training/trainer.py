"""The training loop: seeded, and resumed after a kill from the state that it keeps."""

import io
import logging
import pickle
import time
from collections.abc import Callable
from pathlib import Path

import torch

from scd_edge.errors import InputError
from scd_edge.files import write_whole
from scd_edge.models import ChangeModel, create_model
from scd_edge.models.checkpoint import WeightsInfo, load_checkpoint, save_checkpoint
from scd_edge.training.batches import Batches
from scd_edge.training.objects import ObjectLibrary
from scd_edge.training.recipe import TrainingRecipe
from scd_edge.training.scenes import find_scenes, split_scenes
from scd_edge.training.validation import Validation

log = logging.getLogger(__name__)

WEIGHTS_FILE, STATE_FILE = "weights.safetensors", "state.pt"
STATE_VERSION = 1
SAVE_EVERY_S = 60
VALIDATE_EVERY_STEPS = 2000
WARM_UP_SHARE = 0.02


def train(
    recipe: TrainingRecipe,
    data: Path,
    out: Path,
    start_from: Path | None = None,
    on_step: Callable[[int, float], None] = lambda step, loss: None,
) -> Path:
    """Train, or go on with the run in `out`. Return the path of the weights."""
    scenes, held_out = split_scenes(find_scenes(data), recipe.held_out)
    batches = Batches(scenes, recipe)
    validation = Validation(held_out, ObjectLibrary(scenes))
    run = _Run(recipe, [scene.name for scene in scenes], out / STATE_FILE, start_from)
    log.info("%d scenes to train on, %d held out", len(scenes), len(held_out))

    saved_at = time.monotonic()
    while run.step < recipe.steps:
        loss = run.learn(*map(torch.from_numpy, batches.at(run.step)))
        if run.step == recipe.steps or time.monotonic() - saved_at > SAVE_EVERY_S:
            run.save()
            saved_at = time.monotonic()
        on_step(run.step, loss)
        if run.step % VALIDATE_EVERY_STEPS == 0 and run.step < recipe.steps:
            _validate(validation, run)

    info = WeightsInfo(
        model=recipe.model,
        threshold=_validate(validation, run),
        origin=f"{run.network.backbone_name}, trained on {recipe.trained_on}",
        terms=recipe.terms,
    )
    save_checkpoint(run.network, info, out / WEIGHTS_FILE)
    return out / WEIGHTS_FILE


class _Run:
    """A network, its optimiser and how far they have come."""

    def __init__(
        self, recipe: TrainingRecipe, scene_names: list[str], path: Path, start_from: Path | None
    ) -> None:
        self._recipe, self._path = recipe, path
        self._identity = {"recipe": recipe.model_dump(), "scenes": scene_names}
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        torch.manual_seed(recipe.seed)
        if start_from:
            self.network = load_checkpoint(start_from).network
        else:
            self.network = create_model(recipe.model, pretrained=not path.exists())
        self.network.to(self._device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._optimiser = _optimiser(self.network, recipe)
        self.step = 0
        if path.exists():
            self._resume()

    def learn(self, before: torch.Tensor, after: torch.Tensor, masks: torch.Tensor) -> float:
        progress = self.step / self._recipe.steps
        warm_up = min(1.0, (self.step + 1) / (WARM_UP_SHARE * self._recipe.steps))
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak_lr"] * warm_up * (1 - progress)
        before, after, masks = (part.to(self._device) for part in (before, after, masks))
        with torch.autocast(self._device.type, torch.bfloat16, enabled=_has_bfloat16(self._device)):
            loss = self.network.loss(before, after, masks, progress)
        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 5.0)
        self._optimiser.step()
        self.step += 1
        return loss.item()

    def save(self) -> None:
        state = {
            "format_version": STATE_VERSION,
            "identity": self._identity,
            "step": self.step,
            "network": self.network.state_dict(),
            "optimiser": self._optimiser.state_dict(),
        }
        content = io.BytesIO()
        torch.save(state, content)
        write_whole(self._path, content.getvalue())

    def _resume(self) -> None:
        try:
            state = torch.load(self._path, self._device, weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
            raise InputError(f"{self._path} is damaged; delete it to start again") from None
        if state["identity"] != self._identity:
            raise InputError(
                f"{self._path.parent} holds a run with another recipe or data; choose a new --out"
            )
        self.network.load_state_dict(state["network"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.step = state["step"]
        log.info("resuming at step %d", self.step)


def _optimiser(network: ChangeModel, recipe: TrainingRecipe) -> torch.optim.Optimizer:
    backbone = list(network.backbone.parameters())
    head = [p for name, p in network.named_parameters() if not name.startswith("backbone.")]
    groups = [
        {"params": backbone, "peak_lr": recipe.backbone_rate},
        {"params": head, "peak_lr": recipe.head_rate},
    ]
    return torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)


def _has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is far slower than plain FP32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _validate(validation: Validation, run: _Run) -> float:
    threshold, f1 = validation.run(run.network)
    figures = ", ".join(f"{kind} {value:.3f}" for kind, value in f1.items())
    log.info("step %d: held-out F1 at threshold %.2f: %s", run.step, threshold, figures or "none")
    return threshold
