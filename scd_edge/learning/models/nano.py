"""scd-nano: 128 bits for each 8x8 cell, and a small decoder on the bits that differ.

It joins LSWVANet's metric learning, HashSCD's patch codes and SimSaC's synthetic changes.
"""

from typing import ClassVar, Literal

import timm
import torch
from torch import Tensor, nn

from scd_edge.io.settings import Settings
from scd_edge.learning.models.base import Batch, HashModel, LossContext
from scd_edge.learning.models.layers import Residual, conv_norm, doubled, train_depthwise_in_fp32
from scd_edge.learning.models.losses import segmentation_loss

NECK_WIDTH = 96
DECODER_WIDTH = 32
# The share of differing bits that training makes the border between "same" and "changed".
HAMMING_BORDER = 0.3
# And the share that it asks for between cells of different places.
UNRELATED_DISTANCE = 0.42


class NanoOptions(Settings):
    # "deep" runs the backbone to stride 32. "fine" stops at 16, and spends less than that saves on
    # more layers at stride 8.
    layout: Literal["deep", "fine"] = "fine"


class Nano(HashModel):
    Options = NanoOptions
    backbone_name = "mobilenetv4_conv_small.e2400_r224_in1k"
    channels, cell_px = 128, 8
    training_defaults: ClassVar = {
        "steps": 6000,
        "batch_pairs": 8,
        "crop_px": 256,
        "backbone_rate": 4e-4,
        "head_rate": 3e-3,
    }

    def __init__(self, options: NanoOptions, pretrained: bool = False) -> None:
        super().__init__(options)
        full = timm.create_model(self.backbone_name, pretrained=pretrained)
        stage = full.get_submodule
        self.backbone: nn.ModuleList = nn.ModuleList(
            [
                nn.Sequential(stage("conv_stem"), stage("bn1"), stage("blocks.0")),
                stage("blocks.1"),
                stage("blocks.2"),
            ]
        )
        self._is_deep = options.layout == "deep"
        if self._is_deep:
            self.backbone.append(stage("blocks.3"))
        self.detail = nn.Identity() if self._is_deep else _Detail(64)
        train_depthwise_in_fp32(self.backbone)
        # Summed, not concatenated: an INT8 concatenation costs as much as a 3x3 convolution.
        self.from_stride4 = conv_norm(32, NECK_WIDTH, 2, stride=2)
        self.from_stride8 = conv_norm(64, NECK_WIDTH, 1)
        self.from_stride16 = conv_norm(96, NECK_WIDTH, 1)
        if self._is_deep:
            self.from_stride32 = conv_norm(128, NECK_WIDTH, 1)
        self.to_code = nn.Sequential(
            nn.ReLU(),
            conv_norm(NECK_WIDTH, NECK_WIDTH, 3),
            nn.ReLU(),
            conv_norm(NECK_WIDTH, self.channels, 1),
        )
        self.decoder = nn.Sequential(
            conv_norm(self.channels, DECODER_WIDTH, 1),
            nn.ReLU(),
            *(Residual(DECODER_WIDTH, dilation) for dilation in (1, 2, 4, 1)),
            nn.Conv2d(DECODER_WIDTH, 4, 3, padding=1),
            nn.PixelShuffle(2),
        )

    def features(self, pixels: Tensor) -> Tensor:
        return self.maps(pixels)[-1]

    def maps(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The backbone's at strides 4 and 8, and the codes' logits."""
        stride4 = self.backbone[0](pixels)
        stride8 = self.backbone[1](stride4)
        stride16 = self.backbone[2](stride8)
        coarse = self.from_stride16(stride16)
        if self._is_deep:
            coarse = coarse + doubled(self.from_stride32(self.backbone[3](stride16)))
        detail = self.from_stride4(stride4) + self.from_stride8(self.detail(stride8))
        return stride4, stride8, self.to_code(detail + doubled(coarse))

    def scores(self, differences: Tensor) -> Tensor:
        return self.decoder(differences).sigmoid().squeeze(1)

    def loss(self, batch: Batch, context: LossContext) -> Tensor:
        logits = self.features(self.normalise(torch.cat([batch.before, batch.after]))).float()
        first, second = _soft_sign(logits, (1.5 * context.progress).clamp(max=1)).chunk(2)
        differences = (1 - first * second) / 2
        # The plain Hamming distance is trained too, because the monitor reads the codes directly.
        hamming_logits = 25 * (differences.mean(1, keepdim=True) - HAMMING_BORDER)
        # Without this, all backgrounds drift to one code, and only objects would ever differ.
        unrelated = ((1 - first * second.roll(1, dims=0)) / 2).mean(1)
        return (
            segmentation_loss(self.decoder(differences), batch.masks, favour_small=True)
            + segmentation_loss(hamming_logits, batch.masks)
            + 2 * (UNRELATED_DISTANCE - unrelated).relu().mean()
        )


class _Detail(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv_norm(width, width, 3), nn.ReLU(), conv_norm(width, width, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


def _soft_sign(logits: Tensor, hardness: Tensor) -> Tensor:
    """tanh at hardness 0; at 1, the true sign with a sharpened tanh's gradient."""
    soft = torch.tanh((1 + 2 * hardness) * logits)
    return soft + hardness * (soft.sign() - soft).detach()
