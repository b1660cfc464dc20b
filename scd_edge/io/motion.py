"""Whether anything has moved between two thumbnails, as opposed to noise and compression."""

import cv2
import numpy as np

SHRINK = 4  # from the working size to a thumbnail
# Of 255, in any colour: in one of its pixels, and over a square of four.
SPOT_LEVELS, PATCH_LEVELS = 24, 7


def has_moved(one: np.ndarray, other: np.ndarray, watched: np.ndarray | None = None) -> bool:
    if cv2.norm(one, other, cv2.NORM_INF, watched) > SPOT_LEVELS:
        return True
    # An encoder's errors have both signs, and so cancel out.
    change = cv2.subtract(one, other, mask=watched, dtype=cv2.CV_16S)
    return cv2.norm(cv2.blur(change, (2, 2)), cv2.NORM_INF) > PATCH_LEVELS
