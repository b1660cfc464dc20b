"""The cheap test that spares the models most of a large photo: what stands out as different?

A difference counts against those around it. So grain, leaves and a poor fit raise the bar where
they are, and a small thing on a steady background passes.
"""

import cv2
import numpy as np

from scd_edge.io.images import resize, size_of

LEAST_LEVELS, LEAST_RATIO = 10, 2.5  # of 255, and of the difference that is usual around
EDGE_SLACK_PX = 0.5  # how far an edge that both pictures have may be out of line
ROUGH_PX = 4  # how far anything may be, where a near thing has moved across a far one
# "Around" is the median of a square of this many blocks. A thing fills less than half of it.
BLOCK_PX, AROUND = 4, 9
DARK = 16  # keeps the ratio of two nearly black places steady
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def standing_out(
    before: np.ndarray, after: np.ndarray, is_rough: np.ndarray, jpeg_step: float
) -> np.ndarray:
    """bool, for two RGB pictures that are in line, though only roughly so where `is_rough`."""
    size = size_of(after)
    toned, brighter = (cv2.GaussianBlur(rgb, (3, 3), 0) for rgb in _exposed_alike(before, after))
    light, wanted = (_around(rgb).astype(np.float32) + DARK for rgb in (toned, brighter))
    relit = cv2.multiply(toned, cv2.resize(wanted / light, size), dtype=cv2.CV_8U)
    # Another exposure explains a difference, or else the light that falls there.
    difference = cv2.min(_largest_gap(toned, brighter), _largest_gap(relit, brighter))
    shared_edges = cv2.min(_edges(relit), _edges(brighter))
    difference = cv2.addWeighted(difference, 1, shared_edges, -EDGE_SLACK_PX / 2, 0)
    if is_rough.any():
        novel = cv2.max(_not_near(relit, brighter), _not_near(brighter, relit))
        np.minimum(difference, novel, out=difference, where=is_rough)
    usual = cv2.resize(_around(difference), size)
    return difference > cv2.convertScaleAbs(usual, None, LEAST_RATIO, max(LEAST_LEVELS, jpeg_step))


def beyond_compression(
    before: np.ndarray, after: np.ndarray, jpeg_step: float, size_wh: tuple[int, int]
) -> np.ndarray:
    """bool, at this size: where the colours differ by more than a starved JPEG's bands do."""
    blurred = (cv2.blur(rgb, (9, 9)) for rgb in (before, after))
    return resize(_largest_gap(*_exposed_alike(*blurred)), size_wh) > jpeg_step


def _exposed_alike(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The darker, made like the brighter, whose highlights may be lost; and the brighter."""
    darker, brighter = sorted((one, other), key=lambda rgb: rgb[::8, ::8].mean())
    return cv2.LUT(darker, _tone_curves(darker, brighter)), brighter


def _tone_curves(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Matches the histograms, but for their tails, which may be the very thing that changed."""
    levels, shares = np.arange(256), np.linspace(0.02, 0.98, 25)
    old, new = (np.quantile(rgb[::8, ::8], shares, axis=(0, 1)).T for rgb in (source, target))
    curves = [levels + np.interp(levels, a, b - a) for a, b in zip(old, new, strict=True)]
    return np.dstack(curves).round().clip(0, 255).astype(np.uint8)


def _not_near(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """How far each colour lies outside the range of those near it in the other picture."""
    reach = np.ones((2 * ROUGH_PX + 1,) * 2, np.uint8)
    return _largest_gap(
        one, cv2.min(cv2.max(one, cv2.erode(other, reach)), cv2.dilate(other, reach))
    )


def _largest_gap(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(cv2.absdiff(one, other))
    return cv2.max(cv2.max(red, green), blue)


def _around(picture: np.ndarray) -> np.ndarray:
    width, height = size_of(picture)
    return cv2.medianBlur(resize(picture, (width // BLOCK_PX, height // BLOCK_PX)), AROUND)


def _edges(rgb: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _NEIGHBOURS)
