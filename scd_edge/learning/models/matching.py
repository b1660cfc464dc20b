"""Warping and correlation of NCHW maps, in operators that TensorRT 10.3 reads correctly."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from scd_edge.learning.models.window import Window

RADIUS = 4
GLOBAL_SIDE = 16
# Turns cosines into the odds of a match. A decoder takes thousands of steps to learn that itself.
SHARPNESS = 40
# One cell of plain wall matches anywhere, so this many a side vote together.
VOTERS = 15


def warp(features: Tensor, flow: Tensor) -> Tensor:
    """Each cell takes what lies `flow` cells away from it, which is zero outside the map."""
    places = _places(features)
    size = places[-1, -1] + 1
    grid = (2 * (places + flow.permute(0, 2, 3, 1)) + 1) / size - 1
    return functional.grid_sample(features.float(), grid, align_corners=False).to(features.dtype)


class GlobalCorrelation(nn.Module):
    """Each cell of `after` against every cell of `before`."""

    CHANNELS = GLOBAL_SIDE**2

    def forward(self, before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
        """The scores, resampled to one size for all shapes, and the way to the likeliest match."""
        batch, _, rows, columns = after.shape
        scores = (after.flatten(2).transpose(1, 2) @ before.flatten(2)).relu()
        # A match counts as far as each side is also the other's best.
        mutual = scores / (scores.amax(1, True) + 1e-3) * (scores / (scores.amax(2, True) + 1e-3))
        scores = scores * mutual
        places = _places(after).flatten(0, 1)
        offsets = ((SHARPNESS * scores).softmax(-1) @ places - places).to(scores.dtype)
        resampled = functional.interpolate(
            scores.reshape(-1, 1, rows, columns), (GLOBAL_SIDE, GLOBAL_SIDE), mode="bilinear"
        )
        # A sixteenth gives the 256 scores together about the weight of one of the offsets.
        by_cell = resampled.reshape(batch, rows, columns, self.CHANNELS) / GLOBAL_SIDE
        return by_cell.permute(0, 3, 1, 2), offsets.reshape(batch, rows, columns, 2).permute(
            0, 3, 1, 2
        )


class LocalCorrelation(nn.Module):
    """Each cell of `after` against the cells of `before` within RADIUS of it."""

    CHANNELS = (2 * RADIUS + 1) ** 2
    offsets: Tensor

    def __init__(self, tile: int) -> None:
        super().__init__()
        self.window = Window(RADIUS, RADIUS, tile)
        square = torch.empty(2 * RADIUS + 1, 2 * RADIUS + 1)
        self.register_buffer("offsets", _places(square).flatten(0, 1) - RADIUS, persistent=False)

    def forward(self, before: Tensor, after: Tensor) -> Tensor:
        scores = self.window.products(after.permute(0, 2, 3, 1), before.permute(0, 2, 3, 1))
        return scores.permute(0, 3, 1, 2)

    def best_offsets(self, scores: Tensor) -> Tensor:
        """The way to the likeliest match."""
        odds = (SHARPNESS * smoothed(scores, VOTERS).permute(0, 2, 3, 1)).softmax(-1)
        return (odds @ self.offsets).permute(0, 3, 1, 2)


def smoothed(maps: Tensor, side: int) -> Tensor:
    for size, padding in (((side, 1), (side // 2, 0)), ((1, side), (0, side // 2))):
        maps = functional.avg_pool2d(maps, size, 1, padding, count_include_pad=False)
    return maps


def _places(like: Tensor) -> Tensor:
    """(rows, columns, 2): each cell's x and y."""
    down, across = (torch.arange(side, device=like.device).float() for side in like.shape[-2:])
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1)
