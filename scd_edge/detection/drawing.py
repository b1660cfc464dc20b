"""Marks on RGB pictures, in proportion to their size."""

import cv2
import numpy as np

from scd_edge.detection.change import Change
from scd_edge.detection.regions import Box
from scd_edge.io.images import BAND_PIXELS, size_of

Colour = tuple[int, int, int]
RED: Colour = (235, 45, 60)
AMBER: Colour = (225, 140, 0)
SLATE: Colour = (35, 40, 50)
FONT = cv2.FONT_HERSHEY_SIMPLEX


def mark_changes(image: np.ndarray, change: Change) -> None:
    """Tint and box them in the later image itself, which may be too large to copy."""
    tint, (width, height) = (
        np.column_stack([0.55 * np.eye(3), 0.45 * np.array(RED)]),
        size_of(image),
    )
    rows = max(1, BAND_PIXELS // width)
    for band in (np.s_[top : top + rows] for top in range(0, height, rows)):
        if change.mask[band].any():
            cv2.copyTo(cv2.transform(image[band], tint), change.mask[band], image[band])
    # A box stands off, or its line would hide a small change.
    x, y = 2 * _scale(image) / width, 2 * _scale(image) / height
    for x0, y0, x1, y1 in (region.box for region in change.regions):
        draw_box(image, (max(0, x0 - x), max(0, y0 - y), min(1, x1 + x), min(1, y1 + y)), RED)


def mask_of(polygons: list[list[tuple[float, float]]], side: int = 512) -> np.ndarray:
    """255 in polygons whose points run from 0 to 1."""
    mask = np.zeros((side, side), np.uint8)
    # One at a time, because OpenCV leaves the overlap of two unfilled.
    for polygon in polygons:
        cv2.fillPoly(mask, [(np.array(polygon) * side - 0.5).round().astype(np.int32)], (255,))
    return mask


def draw_box(image: np.ndarray, box: Box, colour: Colour, label: str = "") -> None:
    x0, y0, x1, y1 = (np.array(box) * (size_of(image) * 2)).round().astype(int).tolist()
    cv2.rectangle(image, (x0, y0), (x1 - 1, y1 - 1), colour, max(1, round(2 * _scale(image))))
    if label:
        draw_label(image, label, (x0, y0), colour)


def draw_label(image: np.ndarray, text: str, above_xy: tuple[int, int], colour: Colour) -> None:
    """White text on a patch of colour, kept inside the picture."""
    scale = _scale(image)
    thickness, margin = max(1, round(scale)), round(4 * scale)
    (width, height), _ = cv2.getTextSize(text, FONT, 0.5 * scale, thickness)
    width, height = width + 2 * margin, height + 2 * margin
    x, y = max(0, min(above_xy[0], image.shape[1] - width)), max(height, above_xy[1])
    cv2.rectangle(image, (x, y - height), (x + width, y), colour, -1)
    origin = (x + margin, y - margin)
    cv2.putText(image, text, origin, FONT, 0.5 * scale, (255, 255, 255), thickness, cv2.LINE_AA)


def _scale(image: np.ndarray) -> float:
    return max(0.7, max(size_of(image)) / 640)
