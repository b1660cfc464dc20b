"""What scd-nano's codes, which light hardly moves, tell of two views."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from scd_edge import hamming
from scd_edge.detection.alignment.fit import STAMP_MARGIN, Fit

CELL_PX = 8
# A landmark is the codes of the four cells this far from its middle. One cell's is too common.
REACH, BORDER = 2, 3
TOLERANCE_PX = 10
LEAST_LANDMARKS = 28  # chance gives fewer
# Of the distance to the best shift by one cell: below it, a part of the view is in its place.
SHARP = 0.96
# Unrelated places correlate by less. Two stretches of one road often do not, but nor can they be
# told from one stretch whose houses have all gone.
LEAST_CORRELATION = 0.04
SAME_CODES = 0.02  # of the bits


@dataclass(frozen=True)
class Landmarks:
    """What of a grid of codes can be found again in another."""

    codes: np.ndarray  # (count, bytes)
    places: np.ndarray  # (count, 2): x and y, in pixels
    sought: np.ndarray  # the indices of those on every other row and column

    @classmethod
    def of(cls, grid: np.ndarray) -> "Landmarks":
        rows, columns = (np.arange(BORDER, side - BORDER) for side in grid.shape[:2])
        corners = [
            grid[BORDER + dy : dy - BORDER, BORDER + dx : dx - BORDER]
            for dy in (-REACH, REACH)
            for dx in (-REACH, REACH)
        ]
        cells = np.dstack(np.meshgrid(columns, rows)).reshape(-1, 2)
        return cls(
            np.concatenate(corners, axis=2).reshape(len(cells), -1),
            (CELL_PX * (cells + 0.5) - 0.5).astype(np.float32),
            np.flatnonzero((cells % 2).all(axis=1)),
        )

    def matches(self, other: "Landmarks") -> tuple[np.ndarray, np.ndarray]:
        """The places, here and there, of the landmarks that are each other's nearest."""
        there = hamming.search(other.codes, self.codes[self.sought], 1)[1][:, 0]
        back = hamming.search(self.codes, other.codes[there], 1)[1][:, 0]
        starts = self.places[self.sought]
        mutual = np.abs(self.places[back] - starts).max(axis=1) <= CELL_PX
        return starts[mutual], other.places[there[mutual]]

    def count_in(self, other: "Landmarks") -> int:
        """How many of the matches one homography explains."""
        return len(Fit.of(*self.matches(other), TOLERANCE_PX).points)


def pattern(grid: np.ndarray) -> np.ndarray:
    """How each cell's bits differ from those around it, as one unit vector.

    That leaves out most of what any two streets share: sky above, and ground below. Each column's
    mean is left out too, for it holds the mark of the picture's sides.
    """
    bits = np.unpackbits(grid, axis=2).astype(np.float32)
    margin = math.ceil(STAMP_MARGIN * len(grid))
    detail = (bits - cv2.blur(bits, (9, 9)))[margin:-margin, 2:-2]
    detail -= detail.mean(0)
    return detail.ravel() / max(float(np.linalg.norm(detail)), 1)


def are_in_line(before: np.ndarray, after: np.ndarray, tolerance_px: float) -> bool:
    """Three quarters of the view match clearly best where they stand, as a fixed camera's do."""
    rows, columns = (side // 2 for side in after.shape[:2])
    quarters = (
        np.s_[y * rows : (y + 1) * rows, x * columns : (x + 1) * columns]
        for y, x in np.ndindex(2, 2)
    )
    return sum(_stands(before[quarter], after[quarter], tolerance_px) for quarter in quarters) >= 3


def _stands(before: np.ndarray, after: np.ndarray, tolerance_px: float) -> bool:
    around = hamming.shift_distances(after, before[None], 1)[0].tolist()
    (_, up, _), (left, here, right), (_, down, _) = around
    for one, other in ((left, right), (up, down)):
        # The distance falls in a V, whose tip lies towards the lower side.
        slope = (max(one, other) - here) / CELL_PX
        if here > SHARP * min(one, other) or abs(one - other) > slope * tolerance_px:
            return False
    return True


def correlate(before: np.ndarray, after: np.ndarray) -> bool:
    """By night, or after a flood, no single landmark may be left."""
    is_same = hamming.distance(before, after).mean() < SAME_CODES * 8 * after.shape[-1]
    return bool(is_same or pattern(before) @ pattern(after) > LEAST_CORRELATION)
