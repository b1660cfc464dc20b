"""scd-base: corrects a frozen scd-nano's score with DINOv2's features, and says what happened.

The score does not depend on the order of the pictures, and a swap turns "appeared" to "removed".
"""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from scd_edge.io.settings import Settings
from scd_edge.learning.models import vit
from scd_edge.learning.models.base import Batch, DescribingModel, LossContext
from scd_edge.learning.models.layers import Residual, conv_norm, doubled
from scd_edge.learning.models.losses import class_loss, false_alarm_loss, segmentation_loss
from scd_edge.learning.models.nano import Nano, NanoOptions

TAPS = (4, 8)  # DINOv2's blocks
# The channels and the stride of each frozen map: DINOv2's, two of scd-nano's, and its codes.
FROZEN_MAPS = ((len(TAPS) * vit.WIDTH, 16), (32, 4), (64, 8), (Nano.channels, 8))
MEANING, DETAIL = 96, 48  # the signature's learned channels, from DINOv2 and from scd-nano
WIDTH, SIDE_WIDTH = 64, 64
CODE_SLOPE = 4  # a code this steep is nearly a bit, but still shows where a bit is unsure
UPSAMPLING = 4  # from a cell to the score map
FALSE_ALARM_WEIGHT, CLASS_WEIGHT = 0.1, 0.3


class Verifier(DescribingModel):
    backbone_name = vit.NAME
    builds_on = "scd-nano"
    channels, cell_px = MEANING + DETAIL + Nano.channels, 8
    training_defaults: ClassVar = {
        "steps": 3000,
        "batch_pairs": 4,
        "replayed_pairs": 12,
        "crop_px": 256,
        "augmentation": "hard",
        "artefact_share": 0.1,
        "optimiser": "muon",
        "backbone_rate": 0,
        "head_rate": 2.5e-3,
        "weight_decay": 0.05,
    }

    def __init__(self, options: Settings, pretrained: bool = False) -> None:
        super().__init__(options)
        self.backbone = vit.FrozenVit(TAPS, pretrained)
        self.base = Nano(NanoOptions()).requires_grad_(False)
        self.meaning = conv_norm(len(TAPS) * vit.WIDTH, MEANING, 1)
        self.from_stride4 = conv_norm(32, DETAIL, 2, stride=2)
        self.from_stride8 = conv_norm(64, DETAIL, 1)
        # Summed, not concatenated: in INT8 each of the four needs a scale of its own.
        widths = *[MEANING + DETAIL] * 3, Nano.channels
        self.joins = nn.ModuleList(conv_norm(width, WIDTH, 1) for width in widths)
        self.from_score = nn.Conv2d(1, WIDTH, 2, stride=2)
        self.wide = nn.Sequential(
            conv_norm(WIDTH, WIDTH, 3, stride=2), nn.ReLU(), Residual(WIDTH), Residual(WIDTH, 2)
        )
        self.near = nn.Sequential(Residual(WIDTH), Residual(WIDTH, 2), Residual(WIDTH))
        self.to_correction = nn.Conv2d(WIDTH, UPSAMPLING**2, 3, padding=1)
        for parameter in self.to_correction.parameters():
            nn.init.normal_(parameter, std=1e-3)
        self.side_own = conv_norm(MEANING + DETAIL, SIDE_WIDTH, 1)
        self.side_shared = conv_norm(WIDTH, SIDE_WIDTH, 1)
        self.side = nn.Sequential(
            conv_norm(2 * SIDE_WIDTH, SIDE_WIDTH, 2, stride=2),
            *(nn.ReLU(), Residual(SIDE_WIDTH), Residual(SIDE_WIDTH, 2)),
            nn.Conv2d(SIDE_WIDTH, 5, 1),
        )

    def train(self, mode: bool = True) -> "Verifier":
        super().train(mode)
        self.base.eval()
        return self

    def features(self, pixels: Tensor) -> Tensor:
        learned, codes = self._signature(*self._frozen_maps(pixels))
        return torch.cat([learned, codes], dim=1).permute(0, 2, 3, 1)

    def describe(self, before: Tensor, after: Tensor) -> Tensor:
        a, b = (
            signature.permute(0, 3, 1, 2).split([MEANING + DETAIL, Nano.channels], dim=1)
            for signature in (before, after)
        )
        score, directions, labels = self._logits(a[0], b[0], a[1] - b[1])
        classes = torch.cat([directions.float().softmax(1), labels.float().softmax(1)], dim=1)
        classes = functional.interpolate(classes, scale_factor=2 * UPSAMPLING, mode="nearest")
        return torch.cat([score.float().sigmoid(), classes], dim=1)

    @torch.no_grad()
    def prepared(self, images: Tensor) -> Tensor:
        """The frozen maps, packed side by side."""
        maps = self._frozen_maps(self.normalise(images))
        shape = len(images), *maps[0].shape[2:], -1
        return torch.cat([m.permute(0, 2, 3, 1).reshape(shape).half() for m in maps], dim=3)

    def loss(self, batch: Batch, context: LossContext) -> Tensor:
        learned, codes = self._signature(*_unpacked(torch.cat([batch.before, batch.after])))
        a, b = learned.chunk(2)
        score, directions, labels = self._logits(a, b, torch.sub(*codes.chunk(2)))
        return (
            segmentation_loss(score, batch.masks, favour_small=True)
            + FALSE_ALARM_WEIGHT * context.progress * false_alarm_loss(score, batch.masks)
            + CLASS_WEIGHT * class_loss(directions, batch.descriptions[:, 0])
            + CLASS_WEIGHT * class_loss(labels, batch.descriptions[:, 1])
        )

    def _frozen_maps(self, pixels: Tensor) -> tuple[Tensor, ...]:
        stride4, stride8, logits = self.base.maps(pixels)
        codes = logits.clamp(-1 / CODE_SLOPE, 1 / CODE_SLOPE) * CODE_SLOPE
        return self.backbone(pixels), stride4, stride8, codes

    def _signature(self, *frozen_maps: Tensor) -> tuple[Tensor, Tensor]:
        tokens, stride4, stride8, codes = frozen_maps
        detail = self.from_stride4(stride4) + self.from_stride8(stride8)
        return torch.cat([doubled(self.meaning(tokens)), detail], dim=1), codes

    def _logits(self, a: Tensor, b: Tensor, code_change: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        differences = code_change.abs() / 2
        first_score = self.base.decoder(differences)
        relations = (a - b).abs(), a * b, a + b, differences
        joined = sum(
            (join(relation) for join, relation in zip(self.joins, relations, strict=True)),
            self.from_score(first_score / 8),
        ).relu()
        trunk = self.near(joined + doubled(self.wide(joined)))
        score = doubled(first_score) + functional.pixel_shuffle(
            self.to_correction(trunk), UPSAMPLING
        )

        # For each picture: that the thing is in it alone, that it is in both, and its label.
        own, shared = self.side_own(torch.cat([a, b])).relu(), self.side_shared(trunk).relu()
        earlier, later = self.side(torch.cat([own, torch.cat([shared, shared])], dim=1)).chunk(2)
        both = earlier + later
        return score, torch.cat([later[:, :1], earlier[:, :1], both[:, 1:2]], dim=1), both[:, 2:]


def _unpacked(packed: Tensor) -> list[Tensor]:
    count, rows, columns, _ = packed.shape
    zooms = [vit.PATCH_PX // stride for _, stride in FROZEN_MAPS]
    widths = [channels * zoom**2 for (channels, _), zoom in zip(FROZEN_MAPS, zooms, strict=True)]
    return [
        part.float().reshape(count, rows * zoom, columns * zoom, -1).permute(0, 3, 1, 2)
        for part, zoom in zip(packed.split(widths, dim=3), zooms, strict=True)
    ]
