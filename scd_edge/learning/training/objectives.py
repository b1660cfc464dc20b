"""What a run minimises: a model's own loss, pretraining, or SimSaC's domain adaptation."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel

from scd_edge.errors import InputError
from scd_edge.learning.models.base import Batch, ChangeModel, LossContext
from scd_edge.learning.models.drtanet import DrTanet
from scd_edge.learning.models.matching import warp
from scd_edge.learning.models.simsac import SimSac
from scd_edge.learning.training.recipe import TrainingRecipe

OFF_DIAGONAL_WEIGHT = 0.005
ENCODER_MOMENTUM, TEACHER_MOMENTUM = 0.99, 0.999
# The cosine distance above which it is cheaper to call a cell changed than to align it.
PRICE_OF_CHANGE = 0.5
SMOOTHNESS_WEIGHT = 0.1
EDGE_GRADIENT = 100


class Objective(nn.Module):
    def __init__(self, network: ChangeModel) -> None:
        super().__init__()
        self.network = network
        self.auxiliary = nn.ModuleDict()  # what training needs, and the finished model does not
        self._averages: list[tuple[AveragedModel, nn.Module]] = []

    def forward(self, batches: list[Batch], context: LossContext) -> Tensor:
        return self.network.loss(batches[0], context)

    def after_step(self) -> None:
        for average, source in self._averages:
            average.update_parameters(source)

    def finish(self) -> None:
        """Leave the network as it is to be saved."""

    def _moving_average(self, source: nn.Module, momentum: float) -> nn.Module:
        """A copy that follows the source's weights and BatchNorm statistics after each step."""

        # PyTorch's own function would also average buffers of indices, and round them down.
        def blend(kept: Tensor, current: Tensor, count: Tensor | int) -> Tensor:
            return kept.lerp(current, 1 - momentum) if kept.is_floating_point() else current

        average = AveragedModel(source, avg_fn=blend, use_buffers=True).requires_grad_(False)
        # The first update is a plain copy, which must not replace what a resumed run loads.
        average.update_parameters(source)
        self._averages.append((average, source))
        return average.module


class FineTuning(Objective):
    """For a few pictures of one site, whose statistics must not replace those of many."""

    def forward(self, batches: list[Batch], context: LossContext) -> Tensor:
        self.network.eval()
        return self.network.loss(batches[0], replace(context, progress=torch.ones(())))


class Pretraining(Objective):
    """SSCD with one batch: the two dates must agree. D-SSCD with two: their differences must."""

    def __init__(self, network: DrTanet, has_momentum_encoder: bool) -> None:
        super().__init__(network)
        self._encoders = [network.backbone[date] for date in ("after", "before")]
        self.auxiliary["projector"] = nn.Sequential(
            nn.Linear(network.widths[-1], 512, bias=False),
            nn.BatchNorm1d(512),
            nn.ReLU(),
            nn.Linear(512, 256),
        )
        if has_momentum_encoder:
            self.auxiliary["slow"] = self._moving_average(self._online(), ENCODER_MOMENTUM)

    def forward(self, batches: list[Batch], context: LossContext) -> Tensor:
        first = self._online()
        second = self.auxiliary["slow"] if "slow" in self.auxiliary else first
        if len(batches) == 1:
            views = self._embed(first, batches[0].before), self._embed(second, batches[0].after)
            return barlow_twins_loss(*views)
        one, other = (
            (self._embed(path, batch.before) - self._embed(path, batch.after)).abs()
            for path, batch in zip((first, second), batches, strict=True)
        )
        return barlow_twins_loss(one, other)

    def finish(self) -> None:
        self._encoders[1].load_state_dict(self._encoders[0].state_dict())

    def _online(self) -> nn.Module:
        return nn.ModuleDict(
            {"encoder": self._encoders[0], "projector": self.auxiliary["projector"]}
        )

    def _embed(self, path: nn.Module, images: Tensor) -> Tensor:
        deepest = path.get_submodule("encoder")(self.network.normalise(images))[-1]
        projected = path.get_submodule("projector")(deepest.relu().mean((2, 3)))
        return functional.normalize(projected.float())


class DomainAdaptation(Objective):
    """Labelled or synthetic pairs, then unlabelled ones clean and distorted.

    The supplement gives only the edges of the smoothness term. The rest is ours.
    """

    network: SimSac

    def __init__(self, network: SimSac) -> None:
        super().__init__(network)
        self.auxiliary["teacher"] = self._moving_average(network, TEACHER_MOMENTUM)

    def forward(self, batches: list[Batch], context: LossContext) -> Tensor:
        known, clean, distorted = batches
        teacher = self.auxiliary["teacher"].eval()
        assert isinstance(teacher, SimSac)
        with torch.no_grad():
            before, after = self.network.maps_of(clean.before, clean.after)
            taught = teacher.estimates(before, after)[-1]
        flow, logits = self.network.estimates(*self.network.maps_of(*distorted[:2]))[-1]
        changed = logits.float().sigmoid()

        warped = warp(before[0], flow)
        in_view = warped.abs().sum(1, keepdim=True) > 0
        error = 1 - (warped * after[0]).sum(1, keepdim=True)
        alignment = (in_view * (1 - changed) * error + PRICE_OF_CHANGE * changed).mean()
        smoothness = edge_aware_smoothness(torch.cat([flow, changed], dim=1), clean.after)
        distillation = functional.l1_loss(flow, taught.flow) + (
            functional.binary_cross_entropy_with_logits(
                logits.float(), taught.logits.float().sigmoid()
            )
        )
        unlabelled = alignment + SMOOTHNESS_WEIGHT * smoothness + distillation
        return self.network.loss(known, context) + unlabelled


def objective_for(network: ChangeModel, recipe: TrainingRecipe, adapts: bool) -> Objective:
    if recipe.pretraining:
        if not isinstance(network, DrTanet):
            raise InputError(f"{recipe.model} has no pretraining; use --model dr-tanet")
        if adapts or recipe.patience:
            raise InputError(
                "pretraining has no F1 and reads only --data; drop patience and --unlabelled"
            )
        return Pretraining(network, recipe.second_encoder == "momentum")
    if adapts:
        if not isinstance(network, SimSac):
            raise InputError(f"{recipe.model} cannot learn from --unlabelled; use simsac")
        return DomainAdaptation(network)
    return Objective(network)


def barlow_twins_loss(one: Tensor, other: Tensor) -> Tensor:
    """The thesis's Eq. 2.16, on (batch, features) twice."""
    one, other = (functional.normalize(x - x.mean(0), dim=0) for x in (one, other))
    correlation = (one.T @ other).float()
    diagonal = correlation.diagonal()
    redundancy = correlation.square().sum() - diagonal.square().sum()
    return (1 - diagonal).square().sum() + OFF_DIAGONAL_WEIGHT * redundancy


def edge_aware_smoothness(maps: Tensor, images: Tensor) -> Tensor:
    """The first differences of NCHW maps, except where the images have a Canny edge."""
    # One threshold in place of two leaves out the hysteresis, as the supplement does.
    found = [
        cv2.Canny(cv2.GaussianBlur(image, (5, 5), 1), EDGE_GRADIENT, EDGE_GRADIENT)
        for image in images.cpu().numpy()
    ]
    edges = torch.from_numpy(np.stack(found)[:, None] > 0).to(maps)
    smooth = 1 - functional.max_pool2d(edges, images.shape[2] // maps.shape[3])
    across = maps.diff(dim=3).abs() * smooth[..., 1:] * smooth[..., :-1]
    down = maps.diff(dim=2).abs() * smooth[:, :, 1:] * smooth[:, :, :-1]
    return across.mean() + down.mean()
