"""The small pictures that a report shows."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from scd_edge.detection.alignment.placement import IN_LINE, Placement
from scd_edge.detection.drawing import RED
from scd_edge.detection.regions import Box
from scd_edge.io.files import write_whole
from scd_edge.io.images import capped_size, encoded, resize, size_of
from scd_edge.survey.folder import PICTURES

LARGE_SIDE, SMALL_SIDE = 1024, 512  # of a square of the picture's area
CLOSE_UP_SIDE = 320  # the longer one
LEAST_CLOSE_UP_PX = 96  # of the photo
QUALITY = 75


@dataclass(frozen=True)
class Album:
    """Saves the pictures of one subject, and returns their paths below `out`."""

    out: Path
    subject: object

    def save(self, title: str, picture: np.ndarray) -> str:
        return self._saved(f"{title}.jpg", encoded(picture, ".jpg", QUALITY))

    def save_mask(self, mask: np.ndarray) -> str:
        """As an outline that lies over a picture of any size."""
        small = shrunk(mask, size_of(mask), LARGE_SIDE)
        shapes, _ = cv2.findContours(
            (small > 64).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )
        path = "".join("M" + " ".join(map(str, shape.ravel().tolist())) + "Z" for shape in shapes)
        svg = (
            '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-.5 -.5 {} {}" '
            'preserveAspectRatio="none"><path d="{}" fill="rgb{}" stroke="rgb{}" '
            'fill-opacity=".3" fill-rule="evenodd"/></svg>'
        )
        return self._saved("mask.svg", svg.format(*size_of(small), path, RED, RED).encode())

    def _saved(self, title: str, content: bytes) -> str:
        name = f"{PICTURES}/{hashlib.sha256(ascii(self.subject).encode()).hexdigest()[:16]}-{title}"
        write_whole(self.out / name, content)
        return name


def shrunk(picture: np.ndarray, shape_wh: tuple[int, int], side: int) -> np.ndarray:
    """In the photo's true shape, which a model's picture has not quite."""
    own_side = (picture.shape[0] * picture.shape[1]) ** 0.5
    return resize(picture, capped_size(shape_wh, min(side, own_side)))


def close_up(
    before: np.ndarray,
    after: np.ndarray,
    mask: np.ndarray,
    box: Box,
    placement: Placement = IN_LINE,
) -> np.ndarray:
    """A region and its surroundings, before and after side by side, with the mask's outline."""
    size = size_of(mask)
    start, end = np.reshape(box, (2, 2)) * size
    reach = np.maximum(1.5 * (end - start), LEAST_CLOSE_UP_PX)
    reach = np.minimum(np.maximum(reach, 0.6 * reach.max()), size)
    left, top = ((start + end - reach) / 2).clip(0, size - reach)
    width, height = np.maximum(CLOSE_UP_SIDE * reach / reach.max(), 1).astype(int).tolist()
    # Twice as fine as is shown, since a warp does not average.
    step = reach.max() / (2 * CLOSE_UP_SIDE)
    zoom = np.array([[step, 0, left + step / 2 - 0.5], [0, step, top + step / 2 - 0.5], [0, 0, 1]])

    def cut(picture: np.ndarray, lying: Placement) -> np.ndarray:
        matrix = lying.in_pixels(size_of(picture), size) @ zoom
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        fine = cv2.warpPerspective(picture, matrix, (2 * width, 2 * height), flags=flags)
        return resize(fine, (width, height))

    halves = cut(before, placement), cut(after, IN_LINE)
    # The line runs outside the change, so as not to hide a crack.
    around = cv2.dilate((cut(mask, IN_LINE) > 64).view(np.uint8), np.ones((7, 7), np.uint8))
    shapes, _ = cv2.findContours(around, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for half in halves:
        cv2.drawContours(half, shapes, -1, RED, 1, cv2.LINE_AA)
    return np.hstack([halves[0], np.full((height, 4, 3), 255, np.uint8), halves[1]])
