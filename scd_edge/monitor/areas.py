"""A camera's polygons, as cells and as redacted pixels."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from scd_edge.io.images import WORKING_SIDE, resize, size_of
from scd_edge.monitor.cells import grown
from scd_edge.monitor.health import examine
from scd_edge.monitor.models import ModelPair
from scd_edge.monitor.references import Background, Look
from scd_edge.monitor.settings import Areas, MonitorSettings, Polygon
from scd_edge.monitor.shifts import NUDGE_CELLS
from scd_edge.monitor.zones import Zone, Zones

RULES = ("dwell", "min_area", "threshold", "directions", "labels")  # in the order of a Zone
CELL_PX = 8
SUBPIXEL_BITS = 4
# Of the side of a square of the picture's area. No nudge that is aligned away uncovers anything.
PRIVACY_MARGIN = (NUDGE_CELLS + 0.5) * CELL_PX / WORKING_SIDE

Outlines = tuple[tuple[tuple[float, float], ...], ...]


def zones_on_grid(
    settings: MonitorSettings, shape: tuple[int, ...], threshold: float, preset: int = 0
) -> Zones:
    """Zones are drawn on a camera's first view, so its other presets have nothing in them."""
    usual: dict[str, Any] = settings.model_dump(include=set(RULES))
    usual["threshold"] = settings.threshold or threshold

    def zone(name: str, cells: np.ndarray, own: dict[str, Any]) -> Zone:
        return Zone(name, cells, *((usual | own)[rule] for rule in RULES))

    zones = [
        zone(name, _cells([] if preset else [own.points], shape), own.model_dump(exclude_none=True))
        for name, own in settings.zones.items()
    ]
    ignored = _cells(settings.ignore, shape) | redacted_cells(settings, shape)
    return Zones(zones or [zone("", np.ones(shape[:2], bool), {})], ignored, settings.dwell)


def redacted_cells(settings: Areas, shape: tuple[int, ...]) -> np.ndarray:
    """The cells that a privacy mask makes black, and those beside them."""
    return grown(_cells(settings.privacy, shape, PRIVACY_MARGIN), 1)


def redacted(image: np.ndarray, settings: Areas) -> np.ndarray:
    if not settings.privacy:
        return image
    outside = _outside(tuple(map(tuple, settings.privacy)), size_of(image), PRIVACY_MARGIN)
    return cv2.bitwise_and(image, image, mask=outside)


def redacted_background(background: Background, settings: Areas) -> Background:
    """Black under these privacy masks, as well as under those that it had."""
    looks, dismissed = (
        tuple(Look(redacted(look.picture, settings), look.cells) for look in each)
        for each in (background.looks, background.dismissed)
    )
    hidden = background.redacted | redacted_cells(settings, background.redacted.shape)
    # Nothing says where a mask would lie in another view.
    presets = () if settings.privacy else background.presets
    return replace(background, looks=looks, dismissed=dismissed, redacted=hidden, presets=presets)


def fitted_background(background: Background, settings: Areas, models: ModelPair) -> Background:
    """Stored references at these models' size, and under the present privacy masks."""
    first = background.looks[0].picture
    size = models.picture_size(size_of(first))
    shape = models.grid_shape(size)

    def on_grid(cells: np.ndarray) -> np.ndarray:
        grid = cv2.resize(cells.view(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return grid.view(bool)

    hidden = redacted_cells(settings, shape)
    never_seen = on_grid(background.redacted) & ~hidden  # what a mask no longer hides
    looks, dismissed = (
        tuple(Look(resize(look.picture, size), on_grid(look.cells) & ~never_seen) for look in each)
        for each in (background.looks, background.dismissed)
    )
    fitted = replace(
        background,
        looks=looks,
        dismissed=dismissed,
        redacted=hidden,
        sharpness=background.sharpness * _sharpness_gain(first, size),
        presets=tuple(fitted_background(each, settings, models) for each in background.presets),
    )
    return redacted_background(fitted, settings)


def _sharpness_gain(picture: np.ndarray, size_wh: tuple[int, int]) -> float:
    """Sharpness depends on the size, so a camera must not seem blurred to a finer model."""
    if size_of(picture) == size_wh:
        return 1
    before, after = examine(picture)[1], examine(resize(picture, size_wh))[1]
    return after / before if before else 1


def _cells(polygons: list[Polygon], shape: tuple[int, ...], margin: float = 0) -> np.ndarray:
    """Those that a polygon reaches into by more than a pixel."""
    size = CELL_PX * shape[1], CELL_PX * shape[0]
    inside = ~_outside.__wrapped__(tuple(map(tuple, polygons)), size, margin)
    return cv2.resize(inside, (shape[1], shape[0]), interpolation=cv2.INTER_AREA) > 256 / CELL_PX


@lru_cache(maxsize=32)
def _outside(polygons: Outlines, size_wh: tuple[int, int], margin: float) -> np.ndarray:
    mask = np.full(size_wh[::-1], 255, np.uint8)
    # One at a time, because OpenCV leaves the overlap of two unfilled.
    for polygon in polygons:
        points = (np.array(polygon) * size_wh - 0.5) * 2**SUBPIXEL_BITS
        cv2.fillPoly(mask, [points.round().astype(np.int32)], (0,), shift=SUBPIXEL_BITS)
    reach = math.ceil(margin * math.sqrt(mask.size))
    return cv2.erode(mask, np.ones((2 * reach + 1,) * 2, np.uint8))
