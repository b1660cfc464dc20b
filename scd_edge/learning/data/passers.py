"""Finding the cars and people in a webcam's photos, which must not be taught as "no change".

Hard shadows and glare are found too, and they are worth teaching. So it is only for busy streets.
"""

import cv2
import numpy as np

from scd_edge.io.images import resize, size_of

WINDOW_PX = 7  # at half size
FAINT = 2e-3  # a variance of log brightness that noise and JPEG alone may give
UNLIKE = 0.62
THINNEST_PX, MARGIN_PX = 5, 9


def passers_in(picture: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """bool: where the picture's fine structure is like that of no other photo of the view."""
    size = picture.shape[1] // 2, picture.shape[0] // 2
    own = _detail(picture, size)
    likeness = [
        (_mean(own * other) + FAINT) / np.sqrt((_mean(own**2) + FAINT) * (_mean(other**2) + FAINT))
        for other in (_detail(other, size) for other in others)
    ]
    alone = (np.max(likeness, axis=0) < UNLIKE).view(np.uint8)
    solid = cv2.morphologyEx(alone, cv2.MORPH_OPEN, np.ones((THINNEST_PX,) * 2))
    return resize(cv2.dilate(solid, np.ones((MARGIN_PX,) * 2)), size_of(picture)) > 0


def _detail(picture: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
    level = np.log(cv2.cvtColor(resize(picture, size_wh), cv2.COLOR_RGB2GRAY) + np.float32(20))
    return level - _mean(level)


def _mean(values: np.ndarray) -> np.ndarray:
    return cv2.blur(values, (WINDOW_PX,) * 2)
