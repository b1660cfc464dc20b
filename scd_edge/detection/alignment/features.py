"""What the verifier's features, which know a house from a tree, tell of two doubtful views."""

from dataclasses import replace

import cv2
import numpy as np

from scd_edge.detection.alignment import place_roughly
from scd_edge.detection.alignment.fit import Fit
from scd_edge.detection.alignment.placement import Placement
from scd_edge.inference.backends.base import Backend
from scd_edge.io.images import size_of

# scd-base's signature starts with DINOv2's features, which repeat over two by two cells.
CHANNELS, PATCH_PX = 96, 16
TOLERANCE_PX = 1.2 * PATCH_PX
SURE_MATCHES = 32  # two similar streets give fewer
LEAST_LIKENESS = 0.15  # two views of one place have more


def second_opinion(
    placement: Placement, verifier: Backend, before_rgb: np.ndarray, after_rgb: np.ndarray
) -> Placement:
    """For a placement that is not sure."""
    size = size_of(after_rgb)
    here, there = (_patches(verifier, rgb) for rgb in (after_rgb, before_rgb))
    likeness = here @ there.T
    rows, columns = np.divmod(np.arange(len(here)), size[0] // PATCH_PX)
    places = (PATCH_PX * (np.column_stack([columns, rows]) + 0.5) - 0.5).astype(np.float32)
    nearest = likeness.argmax(1)
    mutual = likeness.argmax(0)[nearest] == np.arange(len(here))
    starts, ends = places[mutual], places[nearest[mutual]]
    fit = Fit.rigid(starts, ends, TOLERANCE_PX)
    if len(fit.points) >= SURE_MATCHES and fit.is_a_view(size):
        if (
            placement.matrix is None
            and (rough := place_roughly(starts, ends, size)).matrix is not None
        ):
            return rough
        return replace(placement, is_same_place=True, is_sure=True)
    is_alike = placement.is_same_place or likeness.diagonal().mean() > LEAST_LIKENESS
    return replace(placement, is_same_place=bool(is_alike))


def _patches(verifier: Backend, rgb: np.ndarray) -> np.ndarray:
    """Unit vectors of how each differs from those around it, for all streets have a sky."""
    step = PATCH_PX // verifier.spec.cell_px
    grid = np.asarray(verifier.encode(rgb))[::step, ::step, :CHANNELS].astype(np.float32)
    detail = (grid - cv2.blur(grid, (7, 7))).reshape(-1, CHANNELS)
    return detail / (np.linalg.norm(detail, axis=1, keepdims=True) + 1e-6)
