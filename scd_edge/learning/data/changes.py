"""Masks that also say what happened: each changed pixel's direction and label.

They are codes in the mask itself, so cropping, turning and warping carry them along. CHANGED is
the code for a change of which neither is known.
"""

import numpy as np

from scd_edge.inference.spec import DIRECTIONS, LABELS, Direction, Label
from scd_edge.learning.data.masks import CHANGED

UNKNOWN = 3
FIRST_CODE = 240


def code(direction: Direction | None, label: Label | None) -> int:
    high = DIRECTIONS.index(direction) if direction else UNKNOWN
    return FIRST_CODE + 4 * high + (LABELS.index(label) if label else UNKNOWN)


def under_a_thing(codes: np.ndarray, is_later: bool, label: Label | None) -> np.ndarray:
    """What these pixels' codes become when a thing is put over them in one of the pictures."""
    direction: Direction = "appeared" if is_later else "removed"
    is_swap = (codes >= FIRST_CODE) & (directions(codes) != DIRECTIONS.index(direction))
    return np.where(is_swap, code("replaced", None), code(direction, label))


def undescribed(mask: np.ndarray) -> np.ndarray:
    """An ordinary mask of UNCHANGED, UNSCORED and CHANGED."""
    return np.where(mask >= FIRST_CODE, np.uint8(CHANGED), mask)


def directions(mask: np.ndarray) -> np.ndarray:
    """Indices into DIRECTIONS, and UNKNOWN where there is no change or it is not described."""
    return np.where(mask >= FIRST_CODE, mask >> 2 & 3, UNKNOWN)


def labels(mask: np.ndarray) -> np.ndarray:
    """Indices into LABELS, and UNKNOWN where there is no change or it is not described."""
    return np.where(mask >= FIRST_CODE, mask & 3, UNKNOWN)
