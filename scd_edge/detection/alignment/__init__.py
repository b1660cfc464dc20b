"""Whether two photos show one place, and how the earlier one lies against the later.

The limits in this package suit the bundled model's codes. benchmarks/hand_held.py checks them.
"""

from dataclasses import replace

import cv2
import numpy as np

from scd_edge import hamming
from scd_edge.detection.alignment import landmarks, pixels
from scd_edge.detection.alignment.fit import Fit, spread
from scd_edge.detection.alignment.landmarks import LEAST_LANDMARKS, Landmarks
from scd_edge.detection.alignment.placement import IN_LINE, Placement
from scd_edge.io.images import size_of

SURE_LANDMARKS, AMPLE_LANDMARKS, LEAST_CORNERS = 40, 100, 9
LEAST_SPREAD, LEAST_OVERLAP = 0.03, 0.15  # of the picture
# The models shrug off a smaller move, and resampling would only blur the picture.
LEAST_MOVE_PX = 3
PLAIN_MOVE_PX = 16  # more than a match can be wrong by
SAME_LEVEL, MOSTLY_EQUAL = 8, 0.7  # of 255, and of the pixels
# Of the distance before aligning. Parallax makes small gains that are no better a fit.
WORTH_ALIGNING = 0.9
PLAINLY_MORE = 1.7  # times as many matches as stayed put


def place(
    before: np.ndarray, after: np.ndarray, before_rgb: np.ndarray, after_rgb: np.ndarray
) -> Placement:
    """Two grids of codes of one shape, and the pictures that they were made from."""
    if landmarks.are_in_line(before, after, LEAST_MOVE_PX):
        return IN_LINE
    size, (starts, ends) = size_of(after_rgb), Landmarks.of(after).matches(Landmarks.of(before))
    fit = Fit.of(starts, ends, landmarks.TOLERANCE_PX)
    is_found = _is_sound(fit, size, LEAST_LANDMARKS)
    is_sure = len(fit.points) >= SURE_LANDMARKS
    # A few landmarks tell that the place is the same, but not always how it lies.
    if not is_found or (len(fit.points) < AMPLE_LANDMARKS and _is_moved(fit)):
        by_corners = pixels.fit_corners(before_rgb, after_rgb)
        if _is_sound(by_corners, size, max(LEAST_CORNERS, len(fit.points) // 2 if is_found else 0)):
            fit, is_sure = by_corners, True
        elif not is_found:
            is_alike = landmarks.correlate(before, after)
            is_sure = is_alike and _are_mostly_equal(before_rgb, after_rgb)
            return Placement(is_same_place=is_alike, is_sure=is_sure)
    if _may_be_a_thing(fit, starts[(starts == ends).all(axis=1)], before_rgb, after_rgb):
        return IN_LINE
    fit = pixels.refined(fit, before_rgb, after_rgb)
    if _is_moved(fit) and fit.is_a_view(size):
        return replace(Placement.from_pixels(fit.matrix, size), is_sure=is_sure)
    return IN_LINE if is_sure else Placement(is_sure=False)


def place_roughly(starts: np.ndarray, ends: np.ndarray, size_wh: tuple[int, int]) -> Placement:
    """A zoom, a turn and a shift, for views whose parallax defeats a homography."""
    fit = Fit.rigid(starts, ends, PLAIN_MOVE_PX)
    stayed = np.count_nonzero(np.linalg.norm(ends - starts, axis=1) <= PLAIN_MOVE_PX)
    if _is_sound(fit, size_wh, LEAST_LANDMARKS) and len(fit.points) >= PLAINLY_MORE * stayed:
        return Placement.from_pixels(fit.matrix, size_wh)
    return Placement(is_out_of_line=True)


def fits_better(
    placement: Placement, laid: np.ndarray, before: np.ndarray, after: np.ndarray
) -> bool:
    """Whether the codes of the aligned photo are nearer the later one's than its own were."""
    overlap = placement.overlap(size_of(after))
    aligned, as_taken = (hamming.distance(codes, after)[overlap].sum() for codes in (laid, before))
    return bool(overlap.mean() >= LEAST_OVERLAP and aligned < WORTH_ALIGNING * as_taken)


def _is_sound(fit: Fit, size_wh: tuple[int, int], least_points: int) -> bool:
    return spread(fit.points, size_wh, least_points) >= LEAST_SPREAD and fit.is_a_view(size_wh)


def _is_moved(fit: Fit) -> bool:
    return bool(np.quantile(fit.moves(fit.points), 0.9) >= LEAST_MOVE_PX)


def _may_be_a_thing(
    fit: Fit, unmoved: np.ndarray, before_rgb: np.ndarray, after_rgb: np.ndarray
) -> bool:
    """If much stayed put, or all else is plain, then a thing moved and not the camera."""
    stayed = unmoved[fit.moves(unmoved) > PLAIN_MOVE_PX]
    least = max(LEAST_LANDMARKS, len(fit.points) // 4)
    if spread(stayed, size_of(after_rgb), least) > 3 * LEAST_SPREAD:
        return True
    is_far = np.median(fit.moves(fit.points)) > PLAIN_MOVE_PX
    return bool(is_far and _are_mostly_equal(before_rgb, after_rgb))


def _are_mostly_equal(before_rgb: np.ndarray, after_rgb: np.ndarray) -> bool:
    return bool((cv2.absdiff(before_rgb, after_rgb) < SAME_LEVEL).mean() > MOSTLY_EQUAL)
