"""Things are seldom put back exactly, and what that leaves is no new change."""

import numpy as np

from scd_edge.monitor.cells import grown, is_solid
from scd_edge.monitor.match import Match

# A place that has matched the reference for this long has nothing left to excuse.
CLEAN_AFTER_S = 60.0


class PutBack:
    """The places where an event has ended. A solid thing that a van left there still counts."""

    SAVED = ("_places", "_untidy_at_s")

    def __init__(self, grid_shape: tuple[int, ...]) -> None:
        self._places = np.zeros(grid_shape, bool)
        self._untidy_at_s = np.zeros(grid_shape)

    def add(self, time_s: float, cells: np.ndarray) -> None:
        place = grown(cells, 2)
        self._places |= place
        self._untidy_at_s[place] = time_s

    def excused(self, time_s: float, match: Match, changed: np.ndarray) -> np.ndarray:
        """The cells in these places that differ only because their content sits a cell away."""
        self._untidy_at_s[grown(changed, 2)] = time_s
        self._places &= time_s - self._untidy_at_s < CLEAN_AFTER_S
        suspects = self._places & changed
        return self._places & grown(suspects & match.nudged, 1) if suspects.any() else suspects

    def is_sliver(self, cells: np.ndarray) -> bool:
        return bool(self._places[cells].all()) and not is_solid(cells)
