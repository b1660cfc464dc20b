"""A homography from the later picture's pixels to the earlier one's, and its evidence."""

from dataclasses import dataclass

import cv2
import numpy as np

# Of the height, above and below. A date stamp or a logo there is the same in every place.
STAMP_MARGIN = 0.1
MOST_ZOOM = 3


@dataclass(frozen=True)
class Fit:
    matrix: np.ndarray
    points: np.ndarray  # in the later picture: those that bear it out

    @classmethod
    def of(cls, starts: np.ndarray, ends: np.ndarray, tolerance_px: float) -> "Fit":
        if len(starts) >= 8:
            matrix, inliers = cv2.findHomography(starts, ends, cv2.USAC_FAST, tolerance_px)
            if matrix is not None:
                return cls(matrix, starts[inliers.ravel() > 0])
        return cls(np.eye(3), starts[:0])

    @classmethod
    def rigid(cls, starts: np.ndarray, ends: np.ndarray, tolerance_px: float) -> "Fit":
        """Of a zoom, a turn and a shift alone."""
        if len(starts) >= 8:
            rows, inliers = cv2.estimateAffinePartial2D(
                starts, ends, None, cv2.RANSAC, tolerance_px
            )
            if rows is not None:
                return cls(np.vstack([rows, [0, 0, 1]]), starts[inliers.ravel() > 0])
        return cls(np.eye(3), starts[:0])

    def moves(self, points: np.ndarray) -> np.ndarray:
        """How far it takes each."""
        return np.linalg.norm(self.through(points) - points, axis=1)

    def is_a_view(self, size_wh: tuple[int, int]) -> bool:
        """It neither mirrors nor folds the picture, and a hand-held camera could have caused it."""
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * np.array(
            size_wh, np.float32
        )
        moved = self.through(corners)
        growth = cv2.contourArea(moved, oriented=True) / cv2.contourArea(corners, oriented=True)
        return cv2.isContourConvex(moved) and MOST_ZOOM**-2 < growth < MOST_ZOOM**2

    def through(self, points: np.ndarray) -> np.ndarray:
        return cv2.perspectiveTransform(points[None], self.matrix)[0] if len(points) else points


def spread(points: np.ndarray, size_wh: tuple[int, int], least: int) -> float:
    """The share of the picture that they span, or 0 if they are too few."""
    width, height = size_wh
    inner = points[np.abs(points[:, 1] / height - 0.5) < 0.5 - STAMP_MARGIN]
    return cv2.contourArea(cv2.convexHull(inner)) / (width * height) if len(inner) >= least else 0
