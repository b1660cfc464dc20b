"""Whether two photos show one place, and how to lay the earlier one over the later.

The evidence is scd-nano's codes, which light hardly moves. The limits below were read off pairs
made from the training scenes.
"""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from scd_edge import hamming
from scd_edge.images import size_of

CELL_PX = 8
# A landmark is the codes of the four cells this far from its middle. One cell's is too common.
REACH, BORDER = 2, 3
TOLERANCE_PX, FINE_TOLERANCE_PX = 10, 1.5
LEAST_LANDMARKS, AMPLE_LANDMARKS = 24, 100
# Of the height, above and below. A date stamp or a logo there is the same in every place.
STAMP_MARGIN = 0.1
LEAST_CORNERS, MOST_CORNERS, LEAST_SPREAD = 9, 1500, 0.03
# Of the distance to the best shift by one cell: below it, a part of the view is in its place.
SHARP = 0.96
# Unrelated places correlate by less. Two stretches of one road often do not, but nor can they be
# told from one stretch whose houses have all gone.
LEAST_CORRELATION = 0.03
SAME_CODES = 0.02  # of the bits
# The models shrug off a smaller move, and resampling would only blur the picture.
LEAST_MOVE_PX = 3
SAME_LEVEL, MOSTLY_EQUAL = 8, 0.7  # of 255, and of the pixels
MOST_ZOOM, LEAST_OVERLAP = 3, 0.15
# Of the distance before aligning. Parallax makes small gains that are no better a fit.
WORTH_ALIGNING = 0.9


@dataclass(frozen=True)
class Placement:
    """How the earlier photo lies against the later."""

    is_same_place: bool = True
    # 3x3, from the later photo to the earlier, each as a unit square. None: they are in line.
    matrix: np.ndarray | None = field(default=None, repr=False)

    def lay(self, before: np.ndarray, size_wh: tuple[int, int], border: int) -> np.ndarray:
        """The earlier photo as the later one's camera would have seen it."""
        matrix = np.eye(3) if self.matrix is None else self.matrix
        pixels = np.linalg.inv(_to_unit(size_of(before))) @ matrix @ _to_unit(size_wh)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(before, pixels, size_wh, flags=flags, borderMode=border)

    def overlap(self, size_wh: tuple[int, int]) -> np.ndarray:
        """The pixels of the later photo that the earlier one shows too."""
        if self.matrix is None:
            return np.full(size_wh[::-1], self.is_same_place)
        # At either photo's very edge, half of a pixel's surroundings are missing from the other.
        inner = np.pad(np.full((254, 254), 255, np.uint8), 1)
        return self.lay(inner, size_wh, cv2.BORDER_CONSTANT) > 127

    def lay_over(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """With the later photo's own pixels outside the overlap, where nothing can then differ."""
        laid = self.lay(before, size_of(after), cv2.BORDER_REPLICATE)
        weight = cv2.blur(self.overlap(size_of(after)).astype(np.float32), (5, 5))
        return cv2.blendLinear(laid, after, weight, 1 - weight)


IN_LINE = Placement()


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
        return len(_homography(*self.matches(other), TOLERANCE_PX)[1])


def place(
    before: np.ndarray, after: np.ndarray, before_rgb: np.ndarray, after_rgb: np.ndarray
) -> Placement:
    """Two grids of codes of one shape, and the pictures that they were made from."""
    if _in_line(before, after):
        return IN_LINE
    size, (starts, ends) = size_of(after_rgb), Landmarks.of(after).matches(Landmarks.of(before))
    matrix, landmarks = _homography(starts, ends, TOLERANCE_PX)
    is_found = _bears_out(matrix, landmarks, size, LEAST_LANDMARKS)
    # A few landmarks tell that the place is the same, but not always how it lies.
    if not is_found or (len(landmarks) < AMPLE_LANDMARKS and _is_moved(matrix, landmarks)):
        by_corners = _corners_found(before_rgb, after_rgb)
        if _bears_out(*by_corners, size, max(LEAST_CORNERS, is_found * len(landmarks) // 2)):
            matrix, landmarks = by_corners
        elif not is_found:
            return Placement(_correlate(before, after))
    # If much stayed put, or all else is plain, it may be a thing that moved and not the camera.
    stayed = starts[(starts == ends).all(axis=1) & (_moves(matrix, starts) > 2 * CELL_PX)]
    if _spread(stayed, size, max(LEAST_LANDMARKS, len(landmarks) // 4)) > 3 * LEAST_SPREAD:
        return IN_LINE
    is_far = np.median(_moves(matrix, landmarks)) > 2 * CELL_PX
    if is_far and (cv2.absdiff(before_rgb, after_rgb) < SAME_LEVEL).mean() > MOSTLY_EQUAL:
        return IN_LINE
    matrix = _refined(matrix, landmarks, before_rgb, after_rgb)
    if not (_is_moved(matrix, landmarks) and _is_a_view(matrix, size)):
        return IN_LINE
    return Placement(matrix=_to_unit(size) @ matrix @ np.linalg.inv(_to_unit(size)))


def fits_better(
    placement: Placement, laid: np.ndarray, before: np.ndarray, after: np.ndarray
) -> bool:
    """Whether the codes of the aligned photo are nearer the later one's than its own were."""
    overlap = placement.overlap(size_of(after))
    aligned, as_taken = (hamming.distance(codes, after)[overlap].sum() for codes in (laid, before))
    return bool(overlap.mean() >= LEAST_OVERLAP and aligned < WORTH_ALIGNING * as_taken)


def pattern(grid: np.ndarray) -> np.ndarray:
    """How each cell's bits differ from those around it, as one unit vector.

    That leaves out what any two streets share: sky above, and ground below.
    """
    bits = np.unpackbits(grid, axis=2).astype(np.float32)
    margin = math.ceil(STAMP_MARGIN * len(grid))
    detail = (bits - cv2.blur(bits, (9, 9)))[margin:-margin, 2:-2].ravel()
    return detail / max(float(np.linalg.norm(detail)), 1)


def _in_line(before: np.ndarray, after: np.ndarray) -> bool:
    """Each quarter matches clearly best where it stands. A fixed camera's frames stop here."""
    rows, columns = (side // 2 for side in after.shape[:2])
    for y, x in np.ndindex(2, 2):
        quarter = np.s_[y * rows : (y + 1) * rows, x * columns : (x + 1) * columns]
        around = hamming.shift_distances(after[quarter], before[quarter][None], 1)[0].tolist()
        (_, up, _), (left, here, right), (_, down, _) = around
        for one, other in ((left, right), (up, down)):
            # The distance falls in a V, whose tip lies towards the lower side.
            slope = (max(one, other) - here) / CELL_PX
            if here > SHARP * min(one, other) or abs(one - other) > slope * LEAST_MOVE_PX:
                return False
    return True


def _correlate(before: np.ndarray, after: np.ndarray) -> bool:
    """By night, or after a flood, no single landmark may be left."""
    is_same = hamming.distance(before, after).mean() < SAME_CODES * 8 * after.shape[-1]
    return bool(is_same or pattern(before) @ pattern(after) > LEAST_CORRELATION)


def _bears_out(
    matrix: np.ndarray, points: np.ndarray, size_wh: tuple[int, int], least: int
) -> bool:
    return _spread(points, size_wh, least) >= LEAST_SPREAD and _is_a_view(matrix, size_wh)


def _is_moved(matrix: np.ndarray, points: np.ndarray) -> bool:
    return bool(np.quantile(_moves(matrix, points), 0.9) >= LEAST_MOVE_PX)


def _corners_found(before_rgb: np.ndarray, after_rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
    return _homography(starts, ends, 2 * FINE_TOLERANCE_PX)


def _spread(points: np.ndarray, size_wh: tuple[int, int], least: int) -> float:
    """The share of the picture that they span, or 0 if they are too few."""
    width, height = size_wh
    inner = points[np.abs(points[:, 1] / height - 0.5) < 0.5 - STAMP_MARGIN]
    return cv2.contourArea(cv2.convexHull(inner)) / (width * height) if len(inner) >= least else 0


def _refined(
    matrix: np.ndarray, landmarks: np.ndarray, before_rgb: np.ndarray, after_rgb: np.ndarray
) -> np.ndarray:
    """From the size of a cell to a part of a pixel, where the two pictures look alike enough."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpPerspective(_detail(before_rgb), matrix, size_of(after_rgb), flags=flags)
    ends, tracked, _ = cv2.calcOpticalFlowPyrLK(
        _detail(after_rgb), laid, landmarks, landmarks.copy(), winSize=(25, 25), maxLevel=1
    )
    kept = tracked.ravel() > 0
    correction, agreeing = _homography(landmarks[kept], ends[kept], FINE_TOLERANCE_PX)
    return matrix @ correction if len(agreeing) >= len(landmarks) / 3 else matrix


def _detail(picture: np.ndarray) -> np.ndarray:
    """Grey, with the same brightness and contrast everywhere."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = cv2.blur(grey, (3, 3)) - cv2.blur(grey, (15, 15))
    return cv2.convertScaleAbs(detail / (cv2.blur(np.abs(detail), (25, 25)) + 1), None, 25, 128)


def _homography(
    starts: np.ndarray, ends: np.ndarray, tolerance_px: float
) -> tuple[np.ndarray, np.ndarray]:
    if len(starts) >= 8:
        matrix, inliers = cv2.findHomography(starts, ends, cv2.USAC_FAST, tolerance_px)
        if matrix is not None:
            return matrix, starts[inliers.ravel() > 0]
    return np.eye(3), starts[:0]


def _is_a_view(matrix: np.ndarray, size_wh: tuple[int, int]) -> bool:
    """It neither mirrors nor folds the picture, and a hand-held camera could have caused it."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * np.array(size_wh, np.float32)
    moved = _through(matrix, corners)
    growth = cv2.contourArea(moved, oriented=True) / cv2.contourArea(corners, oriented=True)
    return cv2.isContourConvex(moved) and MOST_ZOOM**-2 < growth < MOST_ZOOM**2


def _moves(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(_through(matrix, points) - points, axis=1)


def _through(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(points[None], matrix)[0] if len(points) else points


def _to_unit(size_wh: tuple[int, int]) -> np.ndarray:
    width, height = size_wh
    return np.array([[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]])
