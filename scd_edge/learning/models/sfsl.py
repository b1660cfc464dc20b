"""SFSL: a shared ResNet-50, a neck, and the distance between unit vectors.

LSWVANet and every row of its Table 4 are this network with another neck.
docs/results/lswvanet.md says which choices are the paper's and which are ours.
"""

from typing import ClassVar

import timm
import torch
from torch import Tensor, nn

from scd_edge.io.settings import Settings
from scd_edge.learning.models.attention import (
    Bam,
    Cbam,
    DualAttention,
    PositionAttention,
    Tmam,
    Uam,
)
from scd_edge.learning.models.base import Batch, ChangeModel, LossContext
from scd_edge.learning.models.layers import conv_block, conv_norm, doubled, unit_length
from scd_edge.learning.models.losses import FARTHEST, contrastive_loss
from scd_edge.learning.models.lswvam import Lswvam

WIDTH = 512
STAGES = 4


class Sfsl(ChangeModel):
    backbone_name = "resnet50.a1_in1k"
    signature, score, channels, cell_px = "vectors", "distance", WIDTH, 8
    training_defaults: ClassVar = {
        "steps": 3000,
        "batch_pairs": 4,
        "crop_px": 256,
        "backbone_rate": 0,
        "head_rate": 2e-3,
    }
    # What follows each of the neck's plain blocks.
    attention: ClassVar[type[nn.Module]] = nn.Identity

    def __init__(self, options: Settings, pretrained: bool = False) -> None:
        super().__init__(options)
        self.backbone = timm.create_model(
            self.backbone_name,
            pretrained=pretrained,
            features_only=True,
            out_indices=(2, 3, 4),
            output_stride=16,
        )
        self.from_stage4 = conv_norm(2048, WIDTH, 3)
        self.from_stage4.get_parameter("0.weight").data.mul_(8)  # as INITIAL_GAIN does
        # A frozen last stage knows what a thing is, but hardly where its edges are.
        self.from_stage3 = conv_norm(1024, WIDTH // 2, 1)
        self.from_stage2 = conv_norm(512, WIDTH // 2, 1)
        self.neck = nn.Sequential(*(self.stage() for _ in range(STAGES)))
        self.embedding = conv_block(WIDTH, WIDTH)[:2]
        nn.init.zeros_(self.embedding.get_parameter("1.bias"))

    def stage(self) -> nn.Module:
        return nn.Sequential(conv_block(WIDTH, WIDTH), self.attention(WIDTH))

    def embed(self, pixels: Tensor) -> Tensor:
        stage2, stage3, stage4 = self.backbone(pixels)
        detail = self.from_stage2(stage2) + doubled(self.from_stage3(stage3))
        merged = doubled(self.from_stage4(stage4)) + torch.cat([detail, detail], dim=1)
        return self.embedding(self.neck(merged.relu()))

    def features(self, pixels: Tensor) -> Tensor:
        return _unit_vectors(self.embed(pixels))

    def distances(self, before: Tensor, after: Tensor) -> Tensor:
        """Two signatures -> the paper's D for each cell, in 0..2."""
        return torch.linalg.vector_norm(before - after, dim=-1)

    def compare(self, before: Tensor, after: Tensor) -> Tensor:
        return self.distances(before, after) / FARTHEST

    def loss(self, batch: Batch, context: LossContext) -> Tensor:
        both = self.encode(torch.cat([batch.before, batch.after]))
        distances = self.distances(*both.chunk(2))
        losses = contrastive_loss(distances, batch.masks, context.gamma)
        return losses.sum((1, 2)).mean() if context.summed else losses.mean()


class LswvaNet(Sfsl):
    def stage(self) -> nn.Module:
        return Lswvam(WIDTH)


class SfslCbam(Sfsl):
    attention = Cbam


class SfslTmam(Sfsl):
    attention = Tmam


class SfslBam(Sfsl):
    attention = Bam


class SfslUam(Sfsl):
    attention = Uam


class SfslDa(Sfsl):
    attention = DualAttention


class SfslSa(Sfsl):
    """Its attention spans both dates, so it runs for each comparison."""

    def __init__(self, options: Settings, pretrained: bool = False) -> None:
        super().__init__(options, pretrained)
        self.joint = nn.Sequential(*(PositionAttention(WIDTH) for _ in range(2)))

    def features(self, pixels: Tensor) -> Tensor:
        return self.embed(pixels).permute(0, 2, 3, 1).float()

    def distances(self, before: Tensor, after: Tensor) -> Tensor:
        both = _unit_vectors(self.joint(torch.cat([before, after], dim=1).permute(0, 3, 1, 2)))
        rows = before.shape[1]
        return super().distances(both[:, :rows], both[:, rows:])


def _unit_vectors(features: Tensor) -> Tensor:
    """NCHW -> NHWC. Permuting first would cost OpenVINO a tenth of its time in copies."""
    return unit_length(features.float()).permute(0, 2, 3, 1)
