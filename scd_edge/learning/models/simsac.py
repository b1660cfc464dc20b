"""SimSaC: flow and change together, from coarse to fine, as the supplement modifies it.

docs/results/simsac.md says which choices are the authors' and which are ours.
"""

from typing import ClassVar, Literal, NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from scd_edge.io.settings import Settings
from scd_edge.learning.models import pyramid
from scd_edge.learning.models.base import Batch, ChangeModel, LossContext
from scd_edge.learning.models.layers import conv_norm, doubled, unit_length
from scd_edge.learning.models.losses import end_point_error, focal_loss
from scd_edge.learning.models.matching import GlobalCorrelation, LocalCorrelation, smoothed, warp

WIDTHS = (128, 256, 256, 512)  # finest first, as the signature holds them
DECODER_WIDTHS = (128, 128, 96, 64, 32)
REFINER = ((128, 1), (128, 2), (128, 4), (96, 8), (64, 16), (32, 1))  # width, dilation
FLOW_WEIGHTS = (0.32, 0.08, 0.02, 0.01)
GUESS_SIDE = 9
# A last layer has thousands of weights, so one step of Adam would throw the flow by whole cells.
FLOW_GAIN = 0.03
POOL2, POOL3, POOL4 = 10, 17, 24  # how many of VGG16's layers lead to each


class Estimate(NamedTuple):
    flow: Tensor  # (batch, 2, rows, columns), in this level's cells, from `after` into `before`
    logits: Tensor  # (batch, 1, rows, columns), of change


class SimSac(ChangeModel):
    backbone_name = "vgg16.tv_in1k"
    signature, cell_px = "vectors", pyramid.CELL_PX
    channels = sum(pyramid.packed_widths(WIDTHS))
    training_defaults: ClassVar = {
        "steps": 3000,
        "batch_pairs": 4,
        "crop_px": 192,
        "backbone_rate": 0,
        "head_rate": 1e-3,
        "augmentation": "warped",
        "gamma": 0.5,
    }

    def __init__(self, options: Settings, pretrained: bool = False) -> None:
        super().__init__(options)
        vgg = timm.create_model(self.backbone_name, pretrained=pretrained, features_only=True)
        self.backbone: nn.Sequential = nn.Sequential(*list(vgg.children())[:POOL4])
        self.coarsest = GlobalLevel(WIDTHS[3])
        self.finer = nn.ModuleList(
            LocalLevel(WIDTHS[n], pyramid.CELLS_A_SIDE[n], refines=n != 1) for n in (2, 1, 0)
        )

    def maps(self, pixels: Tensor) -> list[Tensor]:
        """Two of the image itself, and two of a copy at half its size."""
        stride4 = self.backbone[:POOL2](pixels)
        stride16 = self.backbone[:POOL3](functional.avg_pool2d(pixels, 2))
        maps = (
            stride4,
            self.backbone[POOL2:POOL3](stride4),
            stride16,
            self.backbone[POOL3:](stride16),
        )
        return [unit_length(level - level.mean((2, 3), keepdim=True)) for level in maps]

    def maps_of(self, *images: Tensor) -> list[list[Tensor]]:
        return [self.maps(self.normalise(batch)) for batch in images]

    def estimates(self, before: list[Tensor], after: list[Tensor]) -> list[Estimate]:
        """One for each level, coarsest first."""
        found = [self.coarsest(before[-1], after[-1])]
        for level, *maps in zip(self.finer, before[-2::-1], after[-2::-1], strict=True):
            found.append(level(*maps, found[-1]))
        return found

    def flow(self, before: Tensor, after: Tensor) -> Tensor:
        """uint8 RGB images -> the flow in pixels, laid out as `Batch.flow` is."""
        return 4 * doubled(doubled(self.estimates(*self.maps_of(before, after))[-1].flow))

    def features(self, pixels: Tensor) -> Tensor:
        return pyramid.pack(self.maps(pixels))

    def compare(self, before: Tensor, after: Tensor) -> Tensor:
        finest = self.estimates(pyramid.unpack(before, WIDTHS), pyramid.unpack(after, WIDTHS))[-1]
        return finest.logits.sigmoid().squeeze(1)

    def loss(self, batch: Batch, context: LossContext) -> Tensor:
        levels = self.estimates(*self.maps_of(batch.before, batch.after))
        losses = [
            weight * end_point_error(level.flow, batch.flow)
            + focal_loss(level.logits, batch.masks, context.gamma)
            for weight, level in zip(FLOW_WEIGHTS, levels, strict=True)
        ]
        return torch.stack(losses).sum()


class GlobalLevel(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.correlation = GlobalCorrelation()
        self.flow = _chain(GlobalCorrelation.CHANNELS + 2, 2)
        self.change = _chain(GlobalCorrelation.CHANNELS + 2 * width, 1)

    def forward(self, before: Tensor, after: Tensor) -> Estimate:
        flow = FLOW_GAIN * self.flow(torch.cat(self.correlation(before, after), dim=1)).float()
        warped = warp(before, flow.detach())
        scores, _ = self.correlation(warped, after)
        return Estimate(flow, self.change(torch.cat([after, warped, scores], dim=1)))


class LocalLevel(nn.Module):
    def __init__(self, width: int, tile: int, refines: bool) -> None:
        super().__init__()
        self.correlation = LocalCorrelation(tile)
        self.dense, inputs = nn.ModuleList(), LocalCorrelation.CHANNELS + 4
        for outputs in DECODER_WIDTHS:
            self.dense.append(conv_norm(inputs, outputs, 3).append(nn.LeakyReLU(0.1)))
            inputs += outputs
        self.corrections = nn.ModuleList([nn.Conv2d(inputs, 2, 3, padding=1)])
        if refines:
            refiner = nn.Sequential()
            for outputs, dilation in REFINER:
                refiner.append(_dilated(inputs, outputs, dilation))
                inputs = outputs
            self.corrections.append(refiner.append(nn.Conv2d(inputs, 2, 3, padding=1)))
        self.change = _chain(LocalCorrelation.CHANNELS + 2 * width, 1)

    def forward(self, before: Tensor, after: Tensor, above: Estimate) -> Estimate:
        flow = 2 * doubled(above.flow)
        # No gradient passes through a warp: each decoder has a loss of its own.
        scores = self.correlation(warp(before, flow.detach()), after)
        offsets = self.correlation.best_offsets(scores)
        # The decoder corrects this first guess.
        flow = smoothed(flow + offsets, GUESS_SIDE)
        features = torch.cat([scores, offsets, (flow / 8).to(scores.dtype)], dim=1)
        for layer in self.dense:
            features = torch.cat([features, layer(features)], dim=1)
        for correction in self.corrections:
            flow = flow + FLOW_GAIN * correction(features)

        warped = warp(before, flow.detach())
        gated = self.correlation(warped, after) * doubled(above.logits.sigmoid())
        return Estimate(flow, self.change(torch.cat([after, warped, gated], dim=1)))


def _chain(inputs: int, outputs: int) -> nn.Sequential:
    layers = nn.Sequential()
    for width in DECODER_WIDTHS:
        layers.extend([conv_norm(inputs, width, 3), nn.ReLU()])
        inputs = width
    return layers.append(nn.Conv2d(inputs, outputs, 3, padding=1))


def _dilated(inputs: int, outputs: int, dilation: int) -> nn.Sequential:
    # On a small crop the outer taps would see only zeros, and then fail on a whole image.
    border: Literal["zeros", "replicate"] = "replicate" if dilation > 1 else "zeros"
    conv = nn.Conv2d(inputs, outputs, 3, 1, dilation, dilation, bias=False, padding_mode=border)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1))
