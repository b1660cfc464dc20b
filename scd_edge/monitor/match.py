"""A frame laid over the reference that it is most like."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from scd_edge.inference.spec import CodeLimits
from scd_edge.io.images import resize, size_of
from scd_edge.monitor.cells import cell_detail, grown, shifted
from scd_edge.monitor.events import Blindness

# These were read off the training webcams: day against night, and against other views.
VAGUE, BETTER_ELSEWHERE = 0.98, 1.02
LEAST_GAUGE_SHARE = 0.02
# Sun in the lens of the training webcams stays short of these.
DETAIL_LEFT_UNDER_COVER, COVERED_SHARE = 0.15, 0.6
LEAST_BLACK_COVER = 0.15  # of the view
TOO_DARK_TO_TELL = 40  # in a cell's brightest channel

Shift = tuple[int, int]  # dy, dx: from the frame's cells to the reference's


@dataclass(frozen=True)
class View:
    """A picture at the working size, and its codes."""

    codes: np.ndarray
    picture: np.ndarray

    def shifted(self, shift: Shift) -> "View":
        if shift == (0, 0):
            return self
        cell_px = len(self.picture) // len(self.codes)
        return View(shifted(self.codes, *shift), shifted_picture(self.picture, shift, cell_px))


@dataclass(frozen=True)
class Match:
    index: int
    shift: Shift
    aligned: View  # the frame, shifted
    codes: np.ndarray  # its codes, but the reference's own where they cannot be compared
    reference: View  # its codes come from the next best, where this one does not show the place
    comparable: np.ndarray
    # The half of those with most detail. A blank sky or wall has the same codes in any light.
    detailed: np.ndarray
    distances: np.ndarray  # each cell's share of differing bits
    # The mean distance here, over the least one a few cells off. About 1 for another view.
    vagueness: float
    limits: CodeLimits

    @cached_property
    def is_new_light(self) -> bool:
        """It is judged on cells that are clear of anything in the way."""
        clear = self.detailed & ~grown(self.distances > self.limits.same_look, 2)
        gauges = clear if clear.mean() >= LEAST_GAUGE_SHARE else self.detailed
        return self._floor(gauges) > self.limits.new_light

    @cached_property
    def tampering(self) -> Blindness | None:
        if self._is_mostly_covered:
            return "covered"
        return "moved" if self._is_another_view else None

    @cached_property
    def dark(self) -> np.ndarray:
        return resize(self.aligned.picture, size_of(self.codes)).max(-1) < TOO_DARK_TO_TELL

    @cached_property
    def blacked_out(self) -> np.ndarray:
        """A large part that has turned black and blank, while the rest keeps its light."""
        cells = self.dark & self.comparable & (self.distances > self.limits.new_light)
        if cells.mean() < LEAST_BLACK_COVER:
            return np.zeros_like(cells)
        rest, detailed = self.detailed & ~grown(self.dark, 2), cells & self.detailed
        is_blank = self._lost_detail[detailed].sum() > COVERED_SHARE * detailed.sum()
        keeps_light = rest.any() and np.median(self.distances[rest]) < self.limits.new_light
        return cells & (is_blank and keeps_light)

    def under_frame(self, picture: np.ndarray) -> np.ndarray:
        """A reference's picture, shifted to line up with the frame as it came."""
        back = -self.shift[0], -self.shift[1]
        return shifted_picture(picture, back, len(picture) // len(self.codes))

    @property
    def _is_another_view(self) -> bool:
        """Even by night a view matches best where it stands. A turned one matches nowhere."""
        if self.vagueness <= VAGUE:
            return False
        is_unlike = self._floor(self.comparable) > self.limits.unlike
        return is_unlike or self.vagueness > BETTER_ELSEWHERE

    @property
    def _is_mostly_covered(self) -> bool:
        """Most of the detail has gone, and not into darkness. Models miss so plain a thing."""
        if (self.distances[self.detailed] >= self.limits.unlike).sum() <= self.detailed.sum() / 2:
            return False
        return bool((self._lost_detail & ~self.dark)[self.detailed].mean() > COVERED_SHARE)

    @cached_property
    def _lost_detail(self) -> np.ndarray:
        now, before = (
            cell_detail(view.picture, self.detailed.shape)
            for view in (self.aligned, self.reference)
        )
        return now < DETAIL_LEFT_UNDER_COVER * before

    def _floor(self, cells: np.ndarray) -> float:
        """The distance of the quarter of these cells that matches best, which no object lifts."""
        distances = self.distances[cells]
        quarter = len(distances) // 4
        return float(np.partition(distances, quarter)[quarter]) if len(distances) else 0.0


def shifted_picture(picture: np.ndarray, shift: Shift, cell_px: int) -> np.ndarray:
    matrix = np.array([[1, 0, shift[1] * cell_px], [0, 1, shift[0] * cell_px]], float)
    return cv2.warpAffine(
        picture, matrix, size_of(picture), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )
