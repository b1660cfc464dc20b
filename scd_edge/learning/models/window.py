"""Each cell against its neighbours in another map: the core of attention and of correlation.

Shifting a map once for each neighbour moves far more memory than it computes. Here a tile of
cells meets everything around it in one matrix product, and the window is picked from the result.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Window(nn.Module):
    """Maps are (batch, height, width, channels), with sides that `tile` divides.

    Neighbours are in reading order, and those outside the map are zero.
    """

    wanted: Tensor
    places: Tensor

    def __init__(self, radius_y: int, radius_x: int, tile: int) -> None:
        super().__init__()
        self._radii = radius_y, radius_x
        self._tile = tile if radius_y else 1, tile if radius_x else 1
        self._halo = self._tile[0] + 2 * radius_y, self._tile[1] + 2 * radius_x
        corners = _indices(*self._tile, self._halo[1])
        offsets = _indices(2 * radius_y + 1, 2 * radius_x + 1, self._halo[1])
        halo_cells = self._halo[0] * self._halo[1]
        # Where each cell's neighbours are in a tile's product, and the way back.
        wanted = ((torch.arange(len(corners)) * halo_cells + corners)[:, None] + offsets).flatten()
        places = torch.full((len(corners) * halo_cells,), len(wanted))
        places[wanted] = torch.arange(len(wanted))
        self.register_buffer("wanted", wanted, persistent=False)
        self.register_buffer("places", places, persistent=False)

    def products(self, queries: Tensor, keys: Tensor) -> Tensor:
        """The dot product of each query with each key near it: (batch, height, width, window)."""
        every = self._tiled(queries) @ self._halos(keys).transpose(1, 2)
        return self._untiled(every.flatten(1).index_select(1, self.wanted), queries)

    def blend(self, weights: Tensor, values: Tensor) -> Tensor:
        """For each cell, the sum of the values near it under its own weights."""
        tiles, halos = self._tiled(weights), self._halos(values)
        spread = functional.pad(tiles.flatten(1), (0, 1)).index_select(1, self.places)
        return self._untiled(spread.unflatten(1, (tiles.shape[1], -1)) @ halos, values)

    def _tiled(self, cells: Tensor) -> Tensor:
        (_, _, width, channels), (down, across) = cells.shape, self._tile
        rows = cells.reshape(-1, down, width // across, across * channels)
        return rows.transpose(1, 2).reshape(-1, down * across, channels)

    def _untiled(self, tiles: Tensor, like: Tensor) -> Tensor:
        (batch, height, width, _), (down, across) = like.shape, self._tile
        per_row = tiles.flatten(1).shape[1] // down
        rows = tiles.reshape(-1, width // across, down, per_row).transpose(1, 2)
        return rows.reshape(batch, height, width, per_row // across)

    def _halos(self, cells: Tensor) -> Tensor:
        (batch, height, width, channels), (down, across) = cells.shape, self._tile
        (radius_y, radius_x), device = self._radii, cells.device
        padded = functional.pad(cells, (0, 0, radius_x, radius_x, radius_y, radius_y))
        pitch = width + 2 * radius_x
        starts = torch.arange(batch, device=device)[:, None] * ((height + 2 * radius_y) * pitch)
        corners = _indices(height // down, width // across, down * pitch, across, device)
        around = _indices(*self._halo, pitch, device=device)
        chosen = (starts + corners).reshape(-1, 1) + around
        found = padded.reshape(-1, channels).index_select(0, chosen.flatten())
        return found.reshape(-1, around.shape[0], channels)


def _indices(
    rows: int, columns: int, pitch: int, step: int = 1, device: torch.device | None = None
) -> Tensor:
    """The flat indices of a block of cells, whose rows are `pitch` apart."""
    down, across = torch.arange(rows, device=device), torch.arange(columns, device=device)
    return (down[:, None] * pitch + across * step).flatten()
