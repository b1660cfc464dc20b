"""Finding which reference a frame is most like, and how far the camera has shifted from it."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from scd_edge import hamming
from scd_edge.monitor.cells import grown, shifted
from scd_edge.monitor.match import Shift

NUDGE_CELLS = 3
FARTHEST = 0.15  # of the view's longer side
# Among so many shifts one fits by chance, so a far one must fit this clearly.
SHARP = 0.85
# Codes this near a picture's edge describe the edge too, so any two views match best unshifted.
EDGE_CELLS = 4


@dataclass(frozen=True)
class Located:
    order: list[int]  # the references, the best first
    shift: Shift
    vagueness: float  # as in a Match

    @property
    def is_vague(self) -> bool:
        return self.vagueness >= SHARP


def locate_near(
    codes: np.ndarray, references: np.ndarray, fixed: np.ndarray, last: Shift
) -> Located:
    """Within a nudge of the `last` shift. `fixed` cells are those that move with the camera."""
    table = _distances(codes, references, fixed, last, NUDGE_CELLS + 1)
    in_reach = table[:, 1:-1, 1:-1].copy()
    in_reach[:, NUDGE_CELLS, NUDGE_CELLS] *= 0.95  # a shift must be clearly better than none
    index, y, x = map(int, np.unravel_index(in_reach.argmin(), in_reach.shape))
    beyond = min(table[index, [0, -1]].min(), table[index, :, [0, -1]].min())
    return Located(
        order=np.argsort(in_reach[:, y, x], kind="stable").tolist(),
        shift=(last[0] + y - NUDGE_CELLS, last[1] + x - NUDGE_CELLS),
        vagueness=float(table[index, y + 1, x + 1] / max(beyond, 1e-9)),
    )


def locate_far(codes: np.ndarray, references: np.ndarray, fixed: np.ndarray) -> Located | None:
    radius = min(farthest(codes.shape), min(codes.shape[:2]) // 3)
    table = _distances(codes, references, fixed, (0, 0), radius)
    _, y, x = map(int, np.unravel_index(table.argmin(), table.shape))
    found = locate_near(codes, references, fixed, (y - radius, x - radius))
    return None if found.is_vague else found


def farthest(shape: tuple[int, ...]) -> int:
    return round(FARTHEST * max(shape[:2]))


def _distances(
    codes: np.ndarray, references: np.ndarray, fixed: np.ndarray, centre: Shift, radius: int
) -> np.ndarray:
    """As `hamming.shift_distances`, around `centre`."""
    rows, columns = codes.shape[:2]
    edge, (dy, dx) = min(EDGE_CELLS, min(rows, columns) // 8), centre
    window = np.s_[
        edge + max(dy, 0) : rows - edge + min(dy, 0),
        edge + max(dx, 0) : columns - edge + min(dx, 0),
    ]
    # A mask or a clock would match at no shift in any view. Noise is as far off at every shift.
    blank = grown(fixed, 2)
    if blank.any():
        codes = np.where(blank[..., None], _noise(codes.shape), codes)
    table = hamming.shift_distances(
        shifted(codes, dy, dx)[window], references[:, window[0], window[1]], radius
    )
    for_noise = 4 * codes.shape[2] * shifted(blank, dy, dx)[window].mean()
    return np.maximum(table - for_noise, 0)


@cache
def _noise(shape: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)
