"""scd-nano: 128 bits for each 8x8 cell, and a small decoder on the bits that differ.

It joins LSWVANet's metric learning, HashSCD's patch codes and SimSaC's synthetic changes.
"""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from scd_edge.models.base import ChangeModel
from scd_edge.models.losses import segmentation_loss

NECK_WIDTH = 96
DECODER_WIDTH = 32
# The share of differing bits that training makes the border between "same" and "changed".
HAMMING_BORDER = 0.3
# And the share that it asks for between cells of different places.
UNRELATED_DISTANCE = 0.42


class Nano(ChangeModel):
    backbone_name = "mobilenetv4_conv_small.e2400_r224_in1k"
    # One integer mean for all channels lets an INT8 graph take the camera's bytes as they are.
    pixel_mean, pixel_std = 114, 58
    code_bits, cell_px = 128, 8

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        full = timm.create_model(self.backbone_name, pretrained=pretrained)
        stage = full.get_submodule
        self.backbone: nn.ModuleList = nn.ModuleList(
            [
                nn.Sequential(stage("conv_stem"), stage("bn1"), stage("blocks.0")),
                stage("blocks.1"),
                stage("blocks.2"),
                stage("blocks.3"),
            ]
        )
        # Summed, not concatenated: an INT8 concatenation costs as much as a 3x3 convolution.
        self.from_stride4 = _conv(32, NECK_WIDTH, 2, stride=2)
        self.from_stride8 = _conv(64, NECK_WIDTH, 1)
        self.from_stride16 = _conv(96, NECK_WIDTH, 1)
        self.from_stride32 = _conv(128, NECK_WIDTH, 1)
        self.to_code = nn.Sequential(
            nn.ReLU(),
            _conv(NECK_WIDTH, NECK_WIDTH, 3),
            nn.ReLU(),
            _conv(NECK_WIDTH, self.code_bits, 1),
        )
        self.decoder = nn.Sequential(
            _conv(self.code_bits, DECODER_WIDTH, 1),
            nn.ReLU(),
            *(_Context(dilation) for dilation in (1, 2, 4, 1)),
            nn.Conv2d(DECODER_WIDTH, 4, 3, padding=1),
            nn.PixelShuffle(2),
        )

    def code_logits(self, pixels: Tensor) -> Tensor:
        stride4 = self.backbone[0](pixels)
        stride8 = self.backbone[1](stride4)
        stride16 = self.backbone[2](stride8)
        stride32 = self.backbone[3](stride16)
        context = _doubled(self.from_stride16(stride16) + _doubled(self.from_stride32(stride32)))
        return self.to_code(self.from_stride4(stride4) + self.from_stride8(stride8) + context)

    def scores(self, differences: Tensor) -> Tensor:
        return self.decoder(differences).sigmoid().squeeze(1)

    def loss(self, before: Tensor, after: Tensor, masks: Tensor, progress: float) -> Tensor:
        logits = self.code_logits(self.normalise(torch.cat([before, after]))).float()
        first, second = _soft_sign(logits, hardness=min(1.0, 1.5 * progress)).chunk(2)
        differences = (1 - first * second) / 2
        # The plain Hamming distance is trained too, because the monitor reads the codes directly.
        hamming_logits = 25 * (differences.mean(1, keepdim=True) - HAMMING_BORDER)
        # Without this, all backgrounds drift to one code, and only objects would ever differ.
        unrelated = ((1 - first * second.roll(1, dims=0)) / 2).mean(1)
        return (
            segmentation_loss(self.decoder(differences), masks)
            + segmentation_loss(hamming_logits, masks)
            + 2 * (UNRELATED_DISTANCE - unrelated).relu().mean()
        )


class _Context(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.conv = _conv(DECODER_WIDTH, DECODER_WIDTH, 3, dilation=dilation)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.conv(features).relu()


def _conv(inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    padding = dilation * (size - 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(outputs),
    )


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


def _soft_sign(logits: Tensor, hardness: float) -> Tensor:
    """tanh at hardness 0; at 1, the true sign with a sharpened tanh's gradient."""
    soft = torch.tanh((1 + 2 * hardness) * logits)
    return soft + hardness * (soft.sign() - soft).detach()
