"""The picture of an alert: a change's surroundings before and after it, side by side."""

import numpy as np

from scd_edge.detection.drawing import RED, SLATE, draw_box, draw_label
from scd_edge.detection.regions import Box
from scd_edge.io.images import resize, size_of

HALF_PX = 640  # the longer side of each half
GAP_PX = 8
# What is shown is this many times the change's size, and at least this share of the view.
CONTEXT, LEAST_SHARE = 3.0, 0.35


def before_and_after(before: np.ndarray, after: np.ndarray, box: Box) -> np.ndarray:
    """The two may differ in resolution."""
    view = np.array(size_of(after), float)
    corners = np.reshape(box, (2, 2)) * view
    side = max(CONTEXT * np.ptp(corners, axis=0).max(), LEAST_SHARE * view.max())
    extent = np.minimum(side, view)
    origin = np.clip(corners.mean(0) - extent / 2, 0, view - extent)
    window = np.array([origin, origin + extent]) / view
    width, height = np.maximum(1, HALF_PX * extent / extent.max()).astype(int).tolist()
    marked = tuple(((corners - origin) / extent).ravel())

    def half(picture: np.ndarray, label: str) -> np.ndarray:
        (x0, y0), (x1, y1) = (window * size_of(picture)).round().astype(int)
        part = resize(picture[y0:y1, x0:x1], (width, height)).copy()
        draw_box(part, marked, RED)
        draw_label(part, label, (0, 0), SLATE)
        return part

    gap = np.full((height, GAP_PX, 3), 255, np.uint8)
    return np.hstack([half(before, "Before"), gap, half(after, "After")])
