"""The result of comparing two images."""

import math
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from scd_edge.detection.alignment.placement import IN_LINE, Placement
from scd_edge.detection.regions import Description, described_regions, plain_regions
from scd_edge.io.images import size_of

Verdict = Literal["changed", "no change", "no match"]


class Change:
    """The result of `Detector.compare`. Read `verdict` first.

    The full-size `score`, `mask` and `overlap` are made only when they are asked for.

    Args:
        coarse_score: The model's score map, float32 from 0 to 1, at the model's own resolution.
        size_wh: The width and height of the later image.
        threshold: The score above which a pixel has changed.
        placement: How the earlier image lies against the later one.
        description: What a verifier says beside its score.

    Attributes:
        regions: The connected patches of change, largest first.

    Example:
        >>> import numpy as np
        >>> from scd_edge import Detector
        >>> before = np.full((360, 640, 3), 150, np.uint8)
        >>> after = before.copy()
        >>> after[180:270, 320:448] = (200, 30, 30)
        >>> change = Detector().compare(before, after)
        >>> change.verdict, len(change.regions), change.aligned, bool(change.overlap.all())
        ('changed', 1, False, True)
        >>> change.mask.shape, int(change.mask[225, 384]), int(change.mask[0, 0])
        ((360, 640), 255, 0)
        >>> bool(change.score[225, 384] > change.threshold), 0.03 < change.area < 0.07
        (True, True)
    """

    def __init__(
        self,
        coarse_score: np.ndarray,
        size_wh: tuple[int, int],
        threshold: float,
        placement: Placement = IN_LINE,
        description: Description | None = None,
    ) -> None:
        if not placement.covers_all:
            coarse_score = coarse_score * placement.overlap(size_of(coarse_score))
        if description:
            regions, coarse_score = described_regions(coarse_score, threshold, description)
        else:
            regions = plain_regions(coarse_score, threshold)
        self.coarse_score = coarse_score
        self.size_wh = size_wh
        self.threshold = threshold
        self.placement = placement
        self.regions = sorted(regions, key=lambda region: -region.area)

    @property
    def verdict(self) -> Verdict:
        """One of "changed", "no change", and "no match" for images of two different places."""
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
