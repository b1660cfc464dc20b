"""Whether anything has moved between two thumbnails, as opposed to noise and compression."""

import cv2
import numpy as np

from scd_edge.io.images import resize

SHRINK = 4  # from the working size to a thumbnail
# Of 255: in one of its pixels, and over a square of four. Encoders keep colour less exactly.
SPOT_LEVELS, PATCH_COLOUR_LEVELS, PATCH_GREY_LEVELS = 24, 12, 6
TO_GREY = np.array([[0.299, 0.587, 0.114]])


def thumbnail(picture: np.ndarray) -> np.ndarray:
    return resize(picture, (picture.shape[1] // SHRINK, picture.shape[0] // SHRINK))


def has_moved(one: np.ndarray, other: np.ndarray, watched: np.ndarray | None = None) -> bool:
    if one.shape != other.shape or cv2.norm(one, other, cv2.NORM_INF, watched) > SPOT_LEVELS:
        return True
    # An encoder's errors have both signs, and so cancel out.
    change = cv2.blur(cv2.subtract(one, other, mask=watched, dtype=cv2.CV_16S), (2, 2))
    colour, grey = (cv2.norm(c, cv2.NORM_INF) for c in (change, cv2.transform(change, TO_GREY)))
    return colour > PATCH_COLOUR_LEVELS or grey > PATCH_GREY_LEVELS
