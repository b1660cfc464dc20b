"""Telling, at almost no cost, that a frame shows what the last analysed one did."""

import cv2
import numpy as np

from scd_edge.io.motion import has_moved, thumbnail

# A change that is too faint for the gate is seen this often all the same.
FULL_LOOK_EVERY_S = 60.0


class Gate:
    """It compares with the last frame that it let through, so a slow drift adds up."""

    def __init__(self, ignored: np.ndarray) -> None:
        watched = (~ignored).view(np.uint8)
        self._watched = cv2.resize(watched, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        self._last = np.zeros(0, np.uint8)
        self._passed_at_s = -np.inf

    def has_moved(self, time_s: float, picture: np.ndarray, or_stale: bool) -> bool:
        """`or_stale` says that the last result cannot be used again in any case."""
        small = thumbnail(picture)
        is_due = or_stale or time_s - self._passed_at_s >= FULL_LOOK_EVERY_S
        if not is_due and not has_moved(small, self._last, self._watched):
            return False
        self._last, self._passed_at_s = small, time_s
        return True
