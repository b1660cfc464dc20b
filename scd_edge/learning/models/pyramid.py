"""Feature maps at strides 4, 8, 16 and 32, laid out as one grid of vectors.

A cell of the grid holds all that the maps have for its 32x32 pixels, so bundles and back ends
treat a pyramid as they do any other signature.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

CELL_PX = 32
CELLS_A_SIDE = (8, 4, 2, 1)  # of each map, in one cell of the grid


def packed_widths(widths: Sequence[int]) -> list[int]:
    return [width * side**2 for width, side in zip(widths, CELLS_A_SIDE, strict=True)]


def pack(maps: Sequence[Tensor]) -> Tensor:
    """NCHW maps, finest first -> (batch, rows, columns, channels)."""
    batch, _, rows, columns = maps[-1].shape
    blocks = [
        level.permute(0, 2, 3, 1).reshape(batch, rows, side, columns, -1).transpose(2, 3).flatten(3)
        for level, side in zip(maps, CELLS_A_SIDE, strict=True)
    ]
    return torch.cat(blocks, dim=3)


def unpack(grid: Tensor, widths: Sequence[int]) -> list[Tensor]:
    batch, rows, columns, _ = grid.shape
    return [
        block.unflatten(3, (side, side * width))
        .transpose(2, 3)
        .reshape(batch, rows * side, columns * side, width)
        .permute(0, 3, 1, 2)
        for block, side, width in zip(
            grid.split(packed_widths(widths), dim=3), CELLS_A_SIDE, widths, strict=True
        )
    ]
