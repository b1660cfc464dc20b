"""The result of comparing two images."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from scd_edge.detection.alignment.placement import IN_LINE, Placement
from scd_edge.io.images import size_of

Verdict = Literal["changed", "no change", "no match"]
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Region:
    """One connected patch of change."""

    box: Box  # x0, y0, x1, y1 in 0..1
    area: float  # its share of the image
    confidence: float  # its mean score


class Change:
    """What differs. The full-size `score` and `mask` are made only when asked for."""

    def __init__(
        self,
        coarse_score: np.ndarray,
        size_wh: tuple[int, int],
        threshold: float,
        placement: Placement = IN_LINE,
    ) -> None:
        if not placement.covers_all:
            coarse_score = coarse_score * placement.overlap(size_of(coarse_score))
        self.coarse_score = coarse_score
        self.size_wh = size_wh
        self.threshold = threshold
        self.placement = placement
        self.regions = _regions(coarse_score, threshold)

    @property
    def verdict(self) -> Verdict:
        if not self.placement.is_same_place:
            return "no match"
        return "changed" if self.regions else "no change"

    @property
    def aligned(self) -> bool:
        """Whether the earlier image had to be moved."""
        return self.placement.matrix is not None

    @cached_property
    def overlap(self) -> np.ndarray:
        """bool, at the size of the after image: the pixels that could be compared."""
        return self.placement.overlap(self.size_wh)

    @cached_property
    def score(self) -> np.ndarray:
        """float32 in 0..1, at the size of the after image."""
        return cv2.resize(self.coarse_score, self.size_wh, interpolation=cv2.INTER_LINEAR)

    @cached_property
    def mask(self) -> np.ndarray:
        """uint8, 255 where changed and 0 elsewhere, at the size of the after image."""
        mask = np.zeros(self.size_wh[::-1], np.uint8)
        if self.regions:
            np.multiply(self.score > self.threshold, np.uint8(255), out=mask)
        return mask

    @property
    def area(self) -> float:
        """The share of the image that changed. NaN for "no match"."""
        return sum(r.area for r in self.regions) if self.placement.is_same_place else math.nan

    def __repr__(self) -> str:
        if self.verdict == "no match":
            return "<Change: no match>"
        return f"<Change: {len(self.regions)} regions, {self.area:.1%} of the image>"


def unit_box(rectangle_xywh: tuple[int, int, int, int], shape: tuple[int, ...]) -> Box:
    """A rectangle in an array of this shape -> x0, y0, x1, y1 in 0..1."""
    x, y, width, height = rectangle_xywh
    return x / shape[1], y / shape[0], (x + width) / shape[1], (y + height) / shape[0]


def _regions(score: np.ndarray, threshold: float) -> list[Region]:
    """Largest first."""
    changed = (score > threshold).view(np.uint8)
    # Labelling costs by area, and most of a frame has not changed.
    left, top, width, height = cv2.boundingRect(changed)
    if not width:
        return []
    window = np.s_[top : top + height, left : left + width]
    _, labels, stats, _ = cv2.connectedComponentsWithStats(changed[window])
    totals = np.bincount(labels.ravel(), score[window].ravel()).tolist()
    regions = [
        Region(unit_box((left + x, top + y, w, h), score.shape), area / score.size, total / area)
        for (x, y, w, h, area), total in zip(stats.tolist()[1:], totals[1:], strict=True)
    ]
    return sorted(regions, key=lambda region: -region.area)
