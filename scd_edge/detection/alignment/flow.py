"""What a homography leaves over: a little parallax, a lens's distortion, a rolling shutter."""

import cv2
import numpy as np

from scd_edge.io.images import resize, size_of

# The flow is the median of a square of five of these, so a small change cannot bend it.
STEP_PX = 8
JUMP_PX = 1  # a flow that varies by more from step to step crosses the edge of a near thing
PLAIN_EDGE = 8  # of 128: where edges are weaker on average, the flow there counts for less
NEIGHBOURS = np.ones((3, 3), np.uint8)


def grid_of(window: tuple[slice, slice]) -> np.ndarray:
    """float32 (rows, columns, 2): the x and y of each of a window's pixels."""
    rows, columns = (np.arange(side.start, side.stop, dtype=np.float32) for side in window)
    return cv2.merge(np.meshgrid(columns, rows))


def sampled(picture: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Its colours at a map of x and y. OpenCV takes no picture of over 32,767 pixels a side."""
    ends = np.array([cv2.minMaxLoc(axis)[:2] for axis in cv2.split(places)]).T
    (left, top), (right, bottom) = ends.clip(0, np.subtract(size_of(picture), 1)).astype(int)
    part, offset = picture[top : bottom + 2, left : right + 2], (int(left), int(top), 0, 0)
    inside = cv2.subtract(places, offset)  # type: ignore[call-overload]
    return cv2.remap(part, inside, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def followed(
    before: np.ndarray, after: np.ndarray, matrix: np.ndarray, window: tuple[slice, slice]
) -> tuple[np.ndarray, np.ndarray]:
    """Where each pixel in a window of `after` lies in `before`, and where that is only roughly so.

    The matrix is the first guess.
    """
    grid = grid_of(window)
    laid = sampled(before, cv2.perspectiveTransform(grid, matrix))
    tracker = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    tracker.setFinestScale(1)
    greys = _even(after[window]), _even(laid)
    steps = _stepped(tracker.calc(*greys, None))  # type: ignore[call-overload]
    # On a plain wall the tracker chases the very thing that changed. Detail nearby knows better.
    edges = (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, NEIGHBOURS) for grey in greys)
    trust = _stepped(cv2.min(*edges).astype(np.float32))[..., None] ** 2 + 1e-3
    around = cv2.blur(steps * trust, (15, 15)) / cv2.blur(trust, (15, 15))[..., None]
    steps = (trust * steps + PLAIN_EDGE**2 * around) / (trust + PLAIN_EDGE**2)
    smooth = cv2.merge([cv2.medianBlur(axis, 5) for axis in cv2.split(steps)])
    jumps = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, NEIGHBOURS).max(2)
    places = cv2.perspectiveTransform(grid + cv2.resize(smooth, size_of(grid)), matrix)
    return places, cv2.resize(jumps, size_of(grid)) > JUMP_PX


def _stepped(values: np.ndarray) -> np.ndarray:
    width, height = size_of(values)
    return resize(values, (width // STEP_PX, height // STEP_PX))


def _even(picture: np.ndarray) -> np.ndarray:
    """Grey, at one brightness whatever the light."""
    grey = cv2.add(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), 8)
    return cv2.divide(grey, cv2.blur(grey, (31, 31)), scale=128)
