"""Small pictures of a change, so that a list of events need not load whole views."""

from collections.abc import Sequence

import cv2
import numpy as np

from scd_edge.detection.drawing import RED
from scd_edge.detection.regions import Box
from scd_edge.io.images import resize, size_of

ASPECT = 4 / 3
# What is shown is this many times the change's size, and at least this share of the view's width.
CONTEXT, LEAST_SHARE = 1.6, 0.2


def close_ups(pictures: Sequence[np.ndarray | None], box: Box, height: int) -> np.ndarray:
    """Side by side, each of the same size. A picture that is missing is black."""
    strip = np.zeros((height, len(pictures), round(ASPECT * height), 3), np.uint8)
    for index, picture in enumerate(pictures):
        if picture is not None:
            _draw(strip[:, index], picture, box)
    return strip.reshape(height, -1, 3)


def _draw(pane: np.ndarray, picture: np.ndarray, box: Box) -> None:
    view, shape = np.array(size_of(picture)), np.array([ASPECT, 1])
    corners = np.reshape(box, (2, 2)) * view
    side = max(CONTEXT * (np.ptp(corners, axis=0) / shape).max(), LEAST_SHARE * view[0] / ASPECT)
    extent = np.minimum(side * shape, view)
    origin = np.clip(corners.mean(0) - extent / 2, 0, view - extent)
    (x0, y0), (x1, y1) = np.floor(origin).astype(int), np.ceil(origin + extent).astype(int)
    # A change too large for the pane's shape gets black bars.
    room = np.array(size_of(pane))
    width, height = np.maximum(1, extent * (room / extent).min()).round().astype(int).tolist()
    part = resize(picture[y0:y1, x0:x1], (width, height)).copy()
    first, last = ((corners - origin) / extent * (width, height)).round().astype(int).tolist()
    cv2.rectangle(part, first, last, RED, max(2, len(pane) // 80))  # it is shown at half its size
    left, top = (room - (width, height)) // 2
    pane[top : top + height, left : left + width] = part
