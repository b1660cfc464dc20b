"""Masks that also say what happened: each changed pixel's direction and label.

They are codes in the mask itself, so cropping, turning and warping carry them along. CHANGED is
the code for a change of which neither is known.
"""

from typing import Literal, get_args

import numpy as np

from scd_edge.learning.data.masks import CHANGED

Direction = Literal["appeared", "removed", "replaced"]
Label = Literal["object", "person", "vehicle"]
DIRECTIONS: tuple[Direction, ...] = get_args(Direction)
LABELS: tuple[Label, ...] = get_args(Label)
UNKNOWN = 3
FIRST_CODE = 240


def code(direction: Direction | None, label: Label | None) -> int:
    high = DIRECTIONS.index(direction) if direction else UNKNOWN
    return FIRST_CODE + 4 * high + (LABELS.index(label) if label else UNKNOWN)


def undescribed(mask: np.ndarray) -> np.ndarray:
    """An ordinary mask of UNCHANGED, UNSCORED and CHANGED."""
    return np.where(mask >= FIRST_CODE, np.uint8(CHANGED), mask)


def directions(mask: np.ndarray) -> np.ndarray:
    """Indices into DIRECTIONS, and UNKNOWN where there is no change or it is not described."""
    return np.where(mask >= FIRST_CODE, mask >> 2 & 3, UNKNOWN)


def labels(mask: np.ndarray) -> np.ndarray:
    """Indices into LABELS, and UNKNOWN where there is no change or it is not described."""
    return np.where(mask >= FIRST_CODE, mask & 3, UNKNOWN)
