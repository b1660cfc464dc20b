"""The attention modules that LSWVANet's Table 4 compares it with.

That paper gives only their sources, so the widths here are ours.
"""

import torch
from torch import Tensor, nn

from scd_edge.learning.models.layers import conv_block, conv_norm, doubled

SQUEEZE = 16


class Cbam(nn.Module):
    """A gate on channels, then one on places (Woo et al. 2018)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channel = _bottleneck(width)
        self.spatial = conv_norm(2, 1, 7)

    def forward(self, features: Tensor) -> Tensor:
        pooled = features.mean((2, 3), keepdim=True), features.amax((2, 3), keepdim=True)
        features = features * (self.channel(pooled[0]) + self.channel(pooled[1])).sigmoid()
        summary = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], 1)
        return features * self.spatial(summary).sigmoid()


class Bam(nn.Module):
    """Gates on channels and on places, side by side (Park et al. 2018)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = width // SQUEEZE
        self.channel = _bottleneck(width)
        self.spatial = nn.Sequential(
            conv_block(width, narrow, 1),
            conv_block(narrow, narrow, dilation=4),
            conv_block(narrow, narrow, dilation=4),
            conv_norm(narrow, 1, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        gate = self.channel(features.mean((2, 3), keepdim=True)) + self.spatial(features)
        return features + features * gate.sigmoid()


class Tmam(nn.Module):
    """A trunk times one plus an hourglass-shaped mask (Wang et al. 2017)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = width // 4
        self.down = nn.Sequential(
            conv_block(width, narrow, 1), conv_block(narrow, narrow, stride=2)
        )
        self.waist = nn.Sequential(conv_block(narrow, narrow, stride=2), conv_block(narrow, narrow))
        self.up = conv_block(narrow, narrow)
        self.mask = conv_norm(narrow, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        halved = self.down(features)
        hourglass = doubled(self.up(halved + doubled(self.waist(halved))))
        return features + features * self.mask(hourglass).sigmoid()


class Uam(nn.Module):
    """A U-shaped gate, with a branch at each of three scales (after Siam-UNet++, 2021)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = width // 2
        self.entry = conv_block(width, narrow, 1)
        self.down = nn.ModuleList(conv_block(narrow, narrow, stride=2) for _ in range(2))
        self.up = nn.ModuleList(conv_block(narrow, narrow) for _ in range(2))
        self.mask = conv_norm(narrow, 1, 1)

    def forward(self, features: Tensor) -> Tensor:
        fine = self.entry(features)
        middle = self.down[0](fine)
        middle = middle + doubled(self.up[0](self.down[1](middle)))
        return features * self.mask(fine + doubled(self.up[1](middle))).sigmoid()


class PositionAttention(nn.Module):
    """Every place attends to every other, as in STANet (Chen and Shi 2020)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key = (nn.Conv2d(width, width // 8, 1) for _ in range(2))
        self.value = nn.Conv2d(width, width, 1)
        self.gain = nn.Parameter(torch.tensor(0.1))

    def forward(self, features: Tensor) -> Tensor:
        query, key, value = (
            layer(features).flatten(2) for layer in (self.query, self.key, self.value)
        )
        weights = ((query * query.shape[1] ** -0.5).mT @ key).softmax(-1)
        return features + self.gain * (value @ weights.mT).reshape(features.shape)


class DualAttention(nn.Module):
    """Attention among places, plus attention among channels, as in DASNet (Chen et al. 2021)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.position = PositionAttention(width)
        self.gain = nn.Parameter(torch.tensor(0.1))

    def forward(self, features: Tensor) -> Tensor:
        flat = features.flatten(2)
        # Scaled before the sum over thousands of places, which would overflow FP16.
        weights = ((flat / 4096) @ flat.mT).softmax(-1)
        return self.position(features) + self.gain * (weights @ flat).reshape(features.shape)


def _bottleneck(width: int) -> nn.Module:
    narrow = width // SQUEEZE
    return nn.Sequential(nn.Conv2d(width, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, width, 1))
