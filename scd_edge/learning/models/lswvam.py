"""The Local-Specificity and Wide-View Attention Module of LSWVANet (its Eq. 2 to 7)."""

import torch
from torch import Tensor, nn

from scd_edge.learning.models.layers import conv_block, conv_norm

PARTS = ((4, 4), (2, 2), (1, 2), (2, 1))
DILATIONS = ((1, 2), (2, 4), (4, 6), (6, 8))


class Lswvam(nn.Module):
    """Half of the channels become the features, and the other half a mask that weighs them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half, group = width // 2, width // 8
        self.feature = nn.Sequential(
            conv_block(half, half, dilation=2), conv_block(half, width, dilation=2)
        )
        self.lsfp = nn.ModuleList(PartConvolutions(group, *parts) for parts in PARTS)
        self.wvfp = nn.ModuleList(
            nn.Sequential(*(conv_block(group, group, dilation=rate) for rate in rates))
            for rates in DILATIONS
        )
        self.mask = conv_norm(width, 1, 1)
        nn.init.constant_(self.mask.get_parameter("1.weight"), 0.1)  # nearly even, to begin with

    def forward(self, features: Tensor) -> Tensor:
        half = features.shape[1] // 2
        kept, *groups = features.split([half, *[half // 4] * 4], dim=1)
        contexts = [
            branch(group)
            for pyramid in (self.lsfp, self.wvfp)
            for branch, group in zip(pyramid, groups, strict=True)
        ]
        return self.feature(kept) * self.mask(torch.cat(contexts, dim=1)).sigmoid()


class PartConvolutions(nn.Module):
    """Each part of the map has its own filters. Stacked as channels, they take one convolution."""

    def __init__(self, width: int, down: int, across: int) -> None:
        super().__init__()
        self._down, self._across = down, across
        count = down * across
        self.parts = conv_block(count * width, count * width, groups=count)

    def forward(self, features: Tensor) -> Tensor:
        batch, width, rows, columns = features.shape
        down, across = self._down, self._across
        part = rows // down, columns // across
        # The shuffling is done channels-last, the layout in which the convolutions are fast.
        parts = features.permute(0, 2, 3, 1).reshape(batch, down, part[0], across, part[1], width)
        stacked = parts.permute(0, 2, 4, 1, 3, 5).reshape(batch, *part, down * across * width)
        stacked = self.parts(stacked.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        parts = stacked.reshape(batch, *part, down, across, width).permute(0, 3, 1, 4, 2, 5)
        return parts.reshape(batch, rows, columns, width).permute(0, 3, 1, 2)
