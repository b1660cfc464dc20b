"""The result of comparing two images."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from scd_edge.detection.alignment.placement import IN_LINE, Placement
from scd_edge.detection.patches import Patch, merged
from scd_edge.detection.regions import Description, regions_in, window_of
from scd_edge.io.images import BAND_PIXELS, resized_part, size_of

Verdict = Literal["changed", "no change", "not sure", "no match"]


class Change:
    """The result of `Detector.compare`. Read `verdict` first.

    The full-size `score`, `mask` and `overlap` are made only when they are asked for.

    Args:
        coarse_score: The model's score map, float32 from 0 to 1, at the model's own resolution.
        size_wh: The width and height of the later image.
        threshold: The score above which a pixel has changed.
        placement: How the earlier image lies against the later one.
        description: What a verifier says beside its score.
        patches: What was found at finer scales than the model's own.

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
        patches: Sequence[Patch] = (),
    ) -> None:
        if not placement.covers_all:
            coarse_score = coarse_score * placement.overlap(size_of(coarse_score))
        found, self._broad_score = regions_in(coarse_score, threshold, description)
        regions, self.coarse_score = merged(found, self._broad_score, patches, threshold)
        self._broad_windows = [component.window for component in found]
        self._patches = patches
        self.size_wh = size_wh
        self.threshold = threshold
        self.placement = placement
        self.regions = sorted(regions, key=lambda region: -region.area)

    @property
    def verdict(self) -> Verdict:
        """One of "changed", "no change", and "no match" for images of two different places.

        It is "not sure" if the images differ, but may only show two places that are alike.
        """
        if not self.placement.is_same_place:
            return "no match"
        if not self.regions:
            return "no change"
        return "changed" if self.placement.is_sure else "not sure"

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
        width, height = self.size_wh
        score = resized_part(self._broad_score, self.size_wh, np.s_[0:height, 0:width])
        for window, part in self._enlarged_patches():
            np.maximum(score[window], part, out=score[window])
        return score

    @cached_property
    def mask(self) -> np.ndarray:
        """uint8, 255 where changed and 0 elsewhere, at the size of the after image."""
        mask = np.zeros(self.size_wh[::-1], np.uint8)
        (width, height), rows = self.size_wh, max(1, BAND_PIXELS // self.size_wh[0])
        scale = len(self._broad_score) / height
        # In bands, because the whole score takes four times the memory of the mask.
        for top in range(0, height, rows):
            band = np.s_[top : min(height, top + rows), 0:width]
            first, last = top * scale - 1, band[0].stop * scale + 1
            if any(first < span.stop and span.start < last for span, _ in self._broad_windows):
                mask[band][resized_part(self._broad_score, self.size_wh, band) > self.threshold] = (
                    255
                )
        for window, part in self._enlarged_patches():
            mask[window][part > self.threshold] = 255
        return mask

    @property
    def area(self) -> float:
        """The share of the image that changed. NaN for "no match"."""
        return sum(r.area for r in self.regions) if self.placement.is_same_place else math.nan

    def _enlarged_patches(self) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
        for patch in self._patches:
            rows, columns = window = window_of(patch.box, self.size_wh)
            size = columns.stop - columns.start, rows.stop - rows.start
            yield window, cv2.resize(patch.score, size)

    def __repr__(self) -> str:
        if self.verdict == "no match":
            return "<Change: no match>"
        return f"<Change: {len(self.regions)} regions, {self.area:.1%} of the image>"
