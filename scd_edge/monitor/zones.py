"""Where on the grid changes count, and what they must be to count there."""

from dataclasses import dataclass

import numpy as np

from scd_edge.inference.spec import Direction, Label
from scd_edge.monitor.findings import Finding


@dataclass(frozen=True)
class Zone:
    name: str  # empty for the whole view of a camera that has no zones
    cells: np.ndarray
    dwell_s: float
    min_area: float
    threshold: float
    directions: tuple[Direction, ...]
    labels: tuple[Label, ...]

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
            if age_s >= zone.dwell_s and np.count_nonzero(cells & zone.cells) >= zone.min_cells
        }

    def wanting(self, direction: Direction | None, label: Label | None) -> set[str]:
        """What a model cannot describe is wanted everywhere."""
        return {
            zone.name
            for zone in self._zones
            if direction in (None, *zone.directions) and label in (None, *zone.labels)
        }

    def sure_of(self, finding: Finding) -> set[str]:
        return {zone.name for zone in self._zones if finding.strength > zone.threshold}

    def least_threshold(self, cells: np.ndarray) -> float:
        touched = [zone for zone in self._zones if zone.cells[cells].any()]
        return min(zone.threshold for zone in touched or self._zones)

    def shares(self, cells: np.ndarray) -> dict[str, float]:
        """How much of each named zone these cells cover."""
        watched = {zone.name: zone.cells & self.watched for zone in self._zones if zone.name}
        return {name: float(cells[own].mean()) if own.any() else 0 for name, own in watched.items()}
