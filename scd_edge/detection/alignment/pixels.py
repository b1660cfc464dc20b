"""What the pictures' own pixels tell of two views."""

import cv2
import numpy as np

from scd_edge.detection.alignment.fit import Fit
from scd_edge.io.images import size_of

MOST_CORNERS = 1500
TOLERANCE_PX = 1.5


def fit_corners(before_rgb: np.ndarray, after_rgb: np.ndarray) -> Fit:
    """SIFT is slower and minds the light, but sees through gaps, and past a turn or a zoom."""
    sift = cv2.SIFT.create(MOST_CORNERS, contrastThreshold=0.01)
    (here, looks), (there, other_looks) = (
        sift.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None)
        for rgb in (after_rgb, before_rgb)
    )
    nearest = cv2.BFMatcher().knnMatch(looks, other_looks, 2) if here and len(there) > 1 else []
    clear = [best for best, second in nearest if best.distance < 0.8 * second.distance]
    # One place has several keypoints, and several may claim one partner.
    partners = {there[match.trainIdx].pt: here[match.queryIdx].pt for match in clear}
    starts, ends = (
        np.array(list(points), np.float32).reshape(-1, 2)
        for points in (partners.values(), partners)
    )
    return Fit.of(starts, ends, 2 * TOLERANCE_PX)


def refined(fit: Fit, before_rgb: np.ndarray, after_rgb: np.ndarray) -> Fit:
    """From the size of a cell to a part of a pixel, where the two pictures look alike enough."""
    flags, starts = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, fit.points
    laid = cv2.warpPerspective(_detail(before_rgb), fit.matrix, size_of(after_rgb), flags=flags)
    ends, tracked, _ = cv2.calcOpticalFlowPyrLK(
        _detail(after_rgb), laid, starts, starts.copy(), winSize=(25, 25), maxLevel=1
    )
    kept = tracked.ravel() > 0
    correction = Fit.of(starts[kept], ends[kept], TOLERANCE_PX)
    is_agreed = len(correction.points) >= len(starts) / 3
    return Fit(fit.matrix @ correction.matrix, starts) if is_agreed else fit


def _detail(picture: np.ndarray) -> np.ndarray:
    """Grey, with the same brightness and contrast everywhere."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = cv2.blur(grey, (3, 3)) - cv2.blur(grey, (15, 15))
    return cv2.convertScaleAbs(detail / (cv2.blur(np.abs(detail), (25, 25)) + 1), None, 25, 128)
