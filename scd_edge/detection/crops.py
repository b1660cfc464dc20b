"""Where in a large pair the models should look closer, as small crops that are in line."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np

from scd_edge.detection.alignment import flow
from scd_edge.detection.alignment.placement import Placement
from scd_edge.detection.gate import standing_out
from scd_edge.detection.regions import Box, components, unit_box
from scd_edge.io.images import resized_part, size_of

Pictures = tuple[np.ndarray, np.ndarray]  # before, and after
CROP_PX = 128
ZOOM = 4  # from one level to the next, and from the gate's pixels to a crop's
# These are in the gate's pixels.
TILE, TILE_MARGIN = 1024, 32
CORE = 24  # a crop's side, less a margin that gives the models context
# The least that stands out: at the finest level, and at one that can leave things to a finer.
LEAST_AREA, LEAST_COARSE_AREA = 6, 16


@dataclass(frozen=True)
class Crop:
    box: Box  # in the later photo
    before: np.ndarray
    after: np.ndarray
    marked: np.ndarray  # bool, at the crop's size: what stood out
    is_rough: bool  # whether it holds the edge of a near thing, which has moved


def crops_of(
    pictures: Pictures,
    small: Pictures,
    placement: Placement,
    is_open: np.ndarray,
    is_finest: bool,
    jpeg_step: float,
) -> Iterator[Crop]:
    """Tile by tile, so that the memory needed does not grow with the pictures.

    `small` is the pictures at 1 / ZOOM, and `is_open` a mask of any size of where to look.
    """
    size = size_of(small[1])
    matrix, shown = placement.in_pixels(size, size), is_open.astype(np.uint8)
    for rows, columns in product(_spans(0, size[1], TILE), _spans(0, size[0], TILE)):
        window = _widened(rows, size[1]), _widened(columns, size[0])
        (places, is_rough), after = flow.followed(*small, matrix, window), small[1][window]
        marked = standing_out(flow.sampled(small[0], places), after, is_rough, jpeg_step)
        marked &= resized_part(shown, size, window) > 0
        marked &= cv2.inRange(places, (0, 0), (size[0] - 1, size[1] - 1)) > 0
        if not is_finest:
            kernel = np.ones((3, 3), np.uint8)
            marked = cv2.morphologyEx(marked.view(np.uint8), cv2.MORPH_OPEN, kernel) > 0
        origin = np.array([window[1].start, window[0].start])
        moves = places - flow.grid_of(window)
        for centre in _centres(marked, LEAST_AREA if is_finest else LEAST_COARSE_AREA):
            yield _crop(pictures, size, centre + origin, origin, moves, marked, is_rough)


def _crop(
    pictures: Pictures,
    small_wh: tuple[int, int],
    centre: np.ndarray,
    origin: np.ndarray,
    moves: np.ndarray,
    marked: np.ndarray,
    is_rough: np.ndarray,
) -> Crop:
    """The three maps are of a tile that starts at `origin` in the small pictures."""
    size = np.array(size_of(pictures[1]))
    zoom = size / small_wh
    left, top = (centre * zoom - CROP_PX / 2).clip(0, size - CROP_PX).astype(int).tolist()
    window = np.s_[top : top + CROP_PX, left : left + CROP_PX]
    grid, after = flow.grid_of(window), pictures[1][window]
    in_tile = ((grid + 0.5) / zoom - 0.5 - origin).astype(np.float32)
    places = grid + flow.sampled(moves, in_tile) * zoom.astype(np.float32)
    return Crop(
        unit_box((left, top, CROP_PX, CROP_PX), pictures[1].shape),
        flow.sampled(pictures[0], places),
        after,
        flow.sampled(marked.view(np.uint8), in_tile) > 0,
        bool(flow.sampled(is_rough.view(np.uint8), in_tile).any()),
    )


def _centres(marked: np.ndarray, least_area: int) -> Iterator[np.ndarray]:
    """The x and y of squares that cover each large enough patch. A small one is in the middle."""
    waiting = marked.copy()
    joined = cv2.morphologyEx(marked.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    for patch in components(joined, 0):
        if np.count_nonzero(patch.of(marked)) < least_area:
            continue
        for square in product(*(_spans(side.start, side.stop, CORE) for side in patch.window)):
            if np.count_nonzero(waiting[square]) >= LEAST_AREA:
                y, x = ((side.start + side.stop) // 2 for side in square)
                top, left = max(0, y - CORE // 2), max(0, x - CORE // 2)
                waiting[top : y + CORE // 2, left : x + CORE // 2] = False
                yield np.array([x, y])


def _spans(start: int, stop: int, longest: int) -> list[slice]:
    """As few equal parts as will do."""
    ends = np.linspace(start, stop, math.ceil((stop - start) / longest) + 1).astype(int).tolist()
    return [slice(*part) for part in pairwise(ends)]


def _widened(span: slice, length: int) -> slice:
    return slice(max(0, span.start - TILE_MARGIN), min(length, span.stop + TILE_MARGIN))
