"""Small operations on grids of cells."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from scd_edge import hamming
from scd_edge.detection.regions import Box, unit_box
from scd_edge.io.images import resize


def differing_share(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The share of each code's bits that differ."""
    return hamming.distance(a, b) / np.float32(8 * a.shape[-1])


def grown(cells: np.ndarray, radius: int) -> np.ndarray:
    kernel = np.ones((2 * radius + 1,) * 2, np.uint8)
    return cv2.dilate(cells.view(np.uint8), kernel).view(bool)


def shrunk(cells: np.ndarray, radius: int) -> np.ndarray:
    return ~grown(~cells, radius)


def is_solid(cells: np.ndarray) -> bool:
    """At least three cells across, somewhere."""
    return bool(shrunk(cells, 1).any())


def patches(cells: np.ndarray, touching: np.ndarray) -> Iterator[np.ndarray]:
    """The groups of `cells`, joined over gaps of two, that include a cell of `touching`."""
    _, labels = cv2.connectedComponents(grown(cells, 1).view(np.uint8))
    for label in np.unique(labels[cells & touching]):
        yield cells & (labels == label)


def box_around(cells: np.ndarray) -> Box:
    x, y, width, height = cv2.boundingRect(cells.view(np.uint8))
    return unit_box((x, y, width, height), cells.shape)


def cells_in(box: Box, shape: tuple[int, int]) -> np.ndarray:
    """Those that a box touches."""
    x0, y0, x1, y1 = np.array(box) * (shape[::-1] * 2)
    cells = np.zeros(shape, bool)
    cells[int(y0) : math.ceil(y1), int(x0) : math.ceil(x1)] = True
    return cells


def resampled(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The cells of another grid that these touch."""
    return cv2.resize(cells * np.uint8(255), (shape[1], shape[0]), interpolation=cv2.INTER_AREA) > 0


def cell_maxima(score: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Each cell's highest score, so that a thin object is not averaged away."""
    score = resize(score, (2 * shape[1], 2 * shape[0]))
    return np.max([score[y::2, x::2] for y, x in np.ndindex(2, 2)], axis=0)


def cell_detail(picture: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """How strong each cell's edges are. At half size, little of that is sensor noise."""
    grey = resize(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), (4 * shape[1], 4 * shape[0]))
    return resize(np.abs(cv2.Laplacian(grey, cv2.CV_32F)), (shape[1], shape[0]))


def shifted(grid: np.ndarray, dy: int, dx: int) -> np.ndarray:
    """Cell (y, x) goes to (y + dy, x + dx). Zeros come in at the edges."""
    rows, columns = grid.shape[:2]
    moved = np.zeros_like(grid)
    moved[max(dy, 0) : rows + min(dy, 0), max(dx, 0) : columns + min(dx, 0)] = grid[
        max(-dy, 0) : rows - max(dy, 0), max(-dx, 0) : columns - max(dx, 0)
    ]
    return moved
