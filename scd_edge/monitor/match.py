"""A frame laid over the reference that it is most like."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from scd_edge import hamming
from scd_edge.io.images import resize, size_of
from scd_edge.monitor.cells import cell_detail, grown, shifted
from scd_edge.monitor.events import Blindness
from scd_edge.monitor.stillness import SAME_LOOK

# These were read off the training webcams: day against night, and against other views.
NEW_LIGHT_FLOOR, UNLIKE_FLOOR = 0.06, 0.1
VAGUE, BETTER_ELSEWHERE = 0.98, 1.02
LEAST_GAUGE_SHARE = 0.02
# Sun in the lens of the training webcams stays short of these.
DETAIL_LEFT_UNDER_COVER, COVERED_SHARE = 0.15, 0.6
TOO_DARK_TO_TELL = 40  # in a cell's brightest channel


@dataclass(frozen=True)
class View:
    """A picture at the working size, and its codes."""

    codes: np.ndarray
    picture: np.ndarray

    def shifted(self, shift: tuple[int, int]) -> "View":
        if shift == (0, 0):
            return self
        cell_px = len(self.picture) // len(self.codes)
        return View(shifted(self.codes, *shift), shifted_picture(self.picture, shift, cell_px))


@dataclass(frozen=True)
class Match:
    index: int
    shift: tuple[int, int]  # dy, dx: from the frame's cells to the reference's
    aligned: View  # the frame, shifted
    codes: np.ndarray  # its codes, but the reference's own where they cannot be compared
    reference: np.ndarray
    references: np.ndarray  # the codes of every reference, and their pictures
    pictures: tuple[np.ndarray, ...]
    donors: np.ndarray  # which of those pictures shows each cell of this reference
    comparable: np.ndarray
    # The half of those with most detail. A blank sky or wall has the same codes in any light.
    detailed: np.ndarray
    distances: np.ndarray  # each cell's share of differing bits
    # The mean distance here, over the least one just out of reach. About 1 for another view.
    vagueness: float

    @cached_property
    def borrowed(self) -> np.ndarray:
        """The cells that this reference knows only under another light."""
        return self.donors != self.index

    @cached_property
    def light_gauges(self) -> np.ndarray:
        """The cells by which to judge the light: detailed, and clear of anything in the way."""
        clear = self.detailed & ~grown(self.distances > SAME_LOOK, 2)
        return clear if clear.mean() >= LEAST_GAUGE_SHARE else self.detailed

    @property
    def is_new_light(self) -> bool:
        return self._floor(self.light_gauges) > NEW_LIGHT_FLOOR

    @cached_property
    def tampering(self) -> Blindness | None:
        if self._is_mostly_covered:
            return "covered"
        return "moved" if self._is_another_view else None

    @property
    def _is_another_view(self) -> bool:
        """Even by night a view matches best where it stands. A turned one matches nowhere."""
        is_unlike = self._floor(self.comparable) > UNLIKE_FLOOR
        return self.vagueness > (VAGUE if is_unlike else BETTER_ELSEWHERE)

    @property
    def _is_mostly_covered(self) -> bool:
        """Most of the detail has gone, and not into darkness. Models miss so plain a thing."""
        if not self.detailed.any() or np.median(self.distances[self.detailed]) < UNLIKE_FLOOR:
            return False
        shape = self.detailed.shape
        now, before = (
            cell_detail(p, shape) for p in (self.aligned.picture, self.pictures[self.index])
        )
        lost = (now < DETAIL_LEFT_UNDER_COVER * before) & ~self.dark
        return bool(lost[self.detailed].mean() > COVERED_SHARE)

    @cached_property
    def dark(self) -> np.ndarray:
        means = resize(self.aligned.picture, (self.donors.shape[1], self.donors.shape[0]))
        return means.max(-1) < TOO_DARK_TO_TELL

    def _floor(self, cells: np.ndarray) -> float:
        """The distance of the quarter of these cells that matches best, which no object lifts."""
        return float(np.quantile(self.distances[cells], 0.25)) if cells.any() else 0.0

    @cached_property
    def nearby(self) -> np.ndarray:
        """As `distances`, where a cell's content may have moved to the next."""
        there, _ = hamming.nearest(self.codes, self.reference[None], radius=1)
        back, _ = hamming.nearest(self.reference, self.codes[None], radius=1)
        return np.maximum(there, back) / (8 * self.codes.shape[-1])

    @cached_property
    def nudged(self) -> np.ndarray:
        """Cells whose content is still there, in the next cell."""
        # A faint object is near the reference everywhere, but no nearer next door than here.
        return self.nearby < np.minimum(SAME_LOOK, 0.75 * self.distances)

    def donor_of(self, cells: np.ndarray) -> int:
        """The reference whose picture shows most of these cells."""
        return int(np.bincount(self.donors[cells]).argmax())

    def picture_before(self, cells: np.ndarray) -> np.ndarray:
        """Shifted to lie under the frame."""
        picture = self.pictures[self.donor_of(cells)]
        back = -self.shift[0], -self.shift[1]
        return shifted_picture(picture, back, len(picture) // len(self.codes))


def shifted_picture(picture: np.ndarray, shift: tuple[int, int], cell_px: int) -> np.ndarray:
    matrix = np.array([[1, 0, shift[1] * cell_px], [0, 1, shift[0] * cell_px]], float)
    return cv2.warpAffine(
        picture, matrix, size_of(picture), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )
