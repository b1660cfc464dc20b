"""What the place looks like when nothing has changed, under each light that it has had."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from scd_edge import hamming
from scd_edge.io.depth import Levels
from scd_edge.io.images import size_of
from scd_edge.monitor.cells import cell_detail, differing_share, shifted, shrunk
from scd_edge.monitor.match import Match, View
from scd_edge.monitor.stillness import Stillness

STILL_TO_LEARN_S = 1.5
SHIFT_RADIUS = 3  # cells
# Codes this near a picture's edge describe the edge too, so any two views match best unshifted.
EDGE_CELLS = 4
MAX_REFERENCES = 12


@dataclass(frozen=True)
class Background:
    """References as pictures, which any encoder can read. Its arrays are never written to."""

    pictures: tuple[np.ndarray, ...]
    donors: np.ndarray
    known: np.ndarray
    sharpness: float
    redacted: np.ndarray  # the cells that a privacy mask has made black
    levels: Levels | None  # how a camera of more than 8 bits was scaled


class References:
    """A reference that has not seen a cell unchanged borrows that cell from one that has."""

    SAVED = ("_codes", "_matched_at_s", "_stillness")

    def __init__(self, view: View) -> None:
        """Empty references, with the shapes of `view`."""
        self._codes = np.zeros_like(view.codes)[None]
        self._pictures = [np.zeros_like(view.picture)]
        self._known = np.zeros(view.codes.shape[:2], bool)
        # For each reference and cell, the reference whose picture shows that cell.
        self._donors = np.zeros((1, *self._known.shape), np.uint8)
        self._matched_at_s = [-np.inf]
        self._stillness = Stillness(view.codes.shape, patience_s=2 * STILL_TO_LEARN_S)
        self._detail: tuple[np.ndarray, np.ndarray] | None = None
        self.sharpness = 0.0  # of the first, when it was learned
        self.revision = 0  # rises whenever there is something new to store

    @classmethod
    def restored(
        cls, stored: Background, encode: Callable[[np.ndarray], np.ndarray]
    ) -> "References":
        own = np.stack([encode(picture) for picture in stored.pictures])
        references = cls(View(own[0], stored.pictures[0]))
        references._codes = np.take_along_axis(own, stored.donors[..., None], axis=0)
        references._pictures = list(stored.pictures)
        references._known, references._donors = stored.known.copy(), stored.donors.copy()
        references._matched_at_s *= len(own)
        references.sharpness = stored.sharpness
        return references

    def background(self, redacted: np.ndarray, levels: Levels | None) -> Background:
        grids = self._donors.copy(), self._known.copy()
        return Background(tuple(self._pictures), *grids, self.sharpness, redacted, levels)

    def __len__(self) -> int:
        return len(self._codes)

    @property
    def size_wh(self) -> tuple[int, int]:
        return size_of(self._pictures[0])

    @property
    def codes_shape(self) -> tuple[int, ...]:
        return self._codes.shape[1:]

    @property
    def usable(self) -> bool:
        return bool(self._known.mean() >= 0.5)

    def learn(self, time_s: float, view: View, match: Match | None = None) -> None:
        """Fill in the cells that have never been seen still. Known cells are never rewritten."""
        if self._known.all():
            return
        index, shift = (match.index, match.shift) if match else (0, (0, 0))
        in_view = shifted(np.ones_like(self._known), *shift)
        held = self._stillness.update(time_s, shifted(view.codes, *shift), in_view & ~self._known)
        # The middle of a slow walker can look still, but their outline does not.
        still = shrunk(self._known | (held.seen_s >= STILL_TO_LEARN_S), 2) & ~self._known
        if still.any():
            self._adopt(index, view.shifted(shift), still)

    def rewrite(self, cells: np.ndarray, match: Match | None, steady: np.ndarray) -> None:
        """Take the `steady` ones of these cells from a frame now, and learn the rest afresh."""
        self._known &= ~cells
        self._stillness.forget(cells)
        self.revision += 1
        if match:
            self._adopt(match.index, match.aligned, cells & steady & match.comparable)

    def match(self, time_s: float, view: View, ignored: np.ndarray) -> Match:
        edge = min(EDGE_CELLS, min(self._known.shape) // 8)
        inner = np.s_[..., edge:-edge, edge:-edge, :]
        table = hamming.shift_distances(view.codes[inner], self._codes[inner], SHIFT_RADIUS + 1)
        in_reach = table[:, 1:-1, 1:-1].copy()
        in_reach[:, SHIFT_RADIUS, SHIFT_RADIUS] *= 0.95  # a shift must be clearly better than none
        index, y, x = map(int, np.unravel_index(in_reach.argmin(), in_reach.shape))
        shift = y - SHIFT_RADIUS, x - SHIFT_RADIUS
        beyond = min(table[index, [0, -1]].min(), table[index, :, [0, -1]].min())

        self._matched_at_s[index] = time_s
        reference = self._codes[index].copy()
        # A camera's own clock and a privacy mask stay where they are in the frame.
        comparable = self._known & self._overlap(shift) & ~ignored & ~shifted(ignored, *shift)
        codes = np.where(comparable[..., None], shifted(view.codes, *shift), reference)
        return Match(
            index=index,
            shift=shift,
            aligned=view.shifted(shift),
            codes=codes,
            reference=reference,
            references=self._codes,
            pictures=tuple(self._pictures),
            donors=self._donors[index].copy(),
            comparable=comparable,
            detailed=comparable & self._detailed(),
            distances=differing_share(codes, reference),
            vagueness=float(table[index, y + 1, x + 1] / max(beyond, 1e-9)),
        )

    def _detailed(self) -> np.ndarray:
        picture = self._pictures[0]
        if self._detail is None or self._detail[0] is not picture:
            detail = cell_detail(picture, self._known.shape)
            self._detail = picture, detail >= np.median(detail)
        return self._detail[1]

    def _overlap(self, shift: tuple[int, int]) -> np.ndarray:
        if shift == (0, 0):
            return np.ones_like(self._known)
        # Codes at an image's edge describe the edge too, so they match only another edge.
        inner = np.pad(np.ones_like(self._known[2:-2, 2:-2]), 2)
        return inner & shifted(inner, *shift)

    def add(self, time_s: float, match: Match, unsure: np.ndarray) -> None:
        """Keep this frame as the look of a new light, but for the `unsure` cells."""
        borrowed = unsure | ~match.comparable
        codes = np.where(borrowed[..., None], match.reference, match.codes)
        donors = np.where(borrowed, match.donors, len(self)).astype(np.uint8)
        self._codes = np.concatenate([self._codes, codes[None]])
        self._donors = np.concatenate([self._donors, donors[None]])
        self._pictures.append(match.aligned.picture)
        self._matched_at_s.append(time_s)
        self.revision += 1
        if len(self) > MAX_REFERENCES:
            self._drop(1 + int(np.argmin(self._matched_at_s[1:-1])))  # the first always stays

    def complete(self, match: Match, unsure: np.ndarray) -> None:
        """Replace borrowed cells with the frame's own, where the place is seen unchanged."""
        cells = match.borrowed & match.comparable & ~unsure
        if cells.any():
            self._codes[match.index, cells] = match.codes[cells]
            self._paint(match.index, match.aligned.picture, cells)

    def _adopt(self, index: int, view: View, cells: np.ndarray) -> None:
        self._codes[:, cells] = view.codes[cells]
        self._donors[:, cells] = index
        self._paint(index, view.picture, cells)
        self._known |= cells

    def _paint(self, index: int, source: np.ndarray, cells: np.ndarray) -> None:
        # Unknown cells are painted too: black beside a known cell would spoil its code.
        painted = (cells | ~self._known).view(np.uint8)
        mask = cv2.resize(painted, self.size_wh, interpolation=cv2.INTER_NEAREST)
        self._pictures[index] = cv2.copyTo(source, mask, self._pictures[index].copy())
        self._donors[index, cells] = index
        self.revision += 1

    def _drop(self, index: int) -> None:
        for other, borrowed in enumerate(self._donors == index):
            if other != index and borrowed.any():
                self._paint(other, self._pictures[index], borrowed)
        self._codes = np.delete(self._codes, index, axis=0)
        self._donors = np.delete(self._donors, index, axis=0)
        self._donors[self._donors > index] -= 1
        del self._pictures[index], self._matched_at_s[index]
