"""Finding the band in which a trail camera writes the time, the moon and the temperature."""

import cv2
import numpy as np

LEAST_ROWS, MOST_SHARE = 5, 0.15  # of the height
BLACK, WHITE, SAME, INK = 40, 215, 16, 64  # of 255
PLAIN_SHARE = 0.85  # of a row that has no writing
LEAST_MARKS = 8


def info_strips(picture: np.ndarray) -> np.ndarray | None:
    """255 in a black or white band with writing, along the top or the bottom, if there is one."""
    top, bottom = _rows_of_strip(picture), _rows_of_strip(picture[::-1])
    if not (top or bottom):
        return None
    mask = np.full(picture.shape[:2], 255, np.uint8)
    mask[top : len(mask) - bottom] = 0
    return mask


def _rows_of_strip(picture: np.ndarray) -> int:
    rows = picture[: int(MOST_SHARE * len(picture)), :, 1].astype(np.int16)
    ground = np.median(rows[0])
    if BLACK < ground < WHITE:
        return 0
    gaps = np.abs(rows - ground)
    plain = (gaps < SAME).mean(1)
    # It ends along a straight line, past its writing. A night sky or a white wall does not.
    ends = np.flatnonzero((plain[:-2] > PLAIN_SHARE) & (plain[2:] < 0.5)) + 2
    for end in ends[ends > LEAST_ROWS][::-1].tolist():
        marks = cv2.connectedComponents((gaps[: end - 1] > INK).view(np.uint8))[0] - 1
        if marks >= LEAST_MARKS and np.median(gaps[:end]) < SAME and plain[0] > PLAIN_SHARE:
            return end
    return 0
