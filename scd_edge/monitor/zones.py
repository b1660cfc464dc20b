"""Where on the grid changes count, and how large and lasting they must be there."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Zone:
    name: str  # empty for the whole view of a camera that has no zones
    cells: np.ndarray
    dwell_s: float
    min_area: float

    @property
    def min_cells(self) -> int:
        return max(1, round(self.min_area * self.cells.size))


class Zones:
    def __init__(self, zones: list[Zone], ignored: np.ndarray, dwell_s: float) -> None:
        """`ignored` cells are in no zone, and play no part in matching a frame to a reference."""
        self._zones, self.ignored = zones, ignored
        self.watched = np.any([zone.cells for zone in zones], axis=0) & ~ignored
        dwells = np.min([np.where(zone.cells, zone.dwell_s, np.inf) for zone in zones], axis=0)
        self.dwell_s = np.where(self.watched, dwells, dwell_s)

    @property
    def names(self) -> set[str]:
        return {zone.name for zone in self._zones}

    def unable_to_report(self) -> list[str]:
        return sorted(self.names - self.reporting(self.watched))

    def reporting(self, cells: np.ndarray, age_s: float = np.inf) -> set[str]:
        """The zones for which these cells are a large and old enough change."""
        return {
            zone.name
            for zone in self._zones
            if age_s >= zone.dwell_s and (cells & zone.cells).sum() >= zone.min_cells
        }
