"""What the place looks like when nothing has changed, under each light that it has had."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from scd_edge.inference.spec import CodeLimits
from scd_edge.io.depth import Levels
from scd_edge.io.images import size_of
from scd_edge.monitor.cells import cell_detail, differing_share, grown, shifted
from scd_edge.monitor.match import Match, Shift, View
from scd_edge.monitor.shifts import Located

MAX_REFERENCES, MAX_DISMISSED = 12, 50


@dataclass(frozen=True)
class Look:
    """A picture that shows some cells as they should be."""

    picture: np.ndarray
    cells: np.ndarray


@dataclass(frozen=True)
class Background:
    """References as pictures, which any encoder can read. Its arrays are never written to."""

    looks: tuple[Look, ...]
    dismissed: tuple[Look, ...]
    sharpness: float
    redacted: np.ndarray  # the cells that a privacy mask has made black
    levels: Levels | None = None  # how a camera of more than 8 bits was scaled
    photo: str | None = None  # the checksum of the user's photo that they began from
    presets: tuple["Background", ...] = ()  # a patrolling camera's other views


class References:
    """Each is a whole frame, which counts only in the cells that were seen unchanged in it."""

    def __init__(self, view: View, limits: CodeLimits) -> None:
        """Empty references, with the shapes of `view`."""
        self.codes, self.limits = view.codes[None].copy(), limits
        self._pictures = [view.picture]  # each is replaced, and never written to
        self._shows = np.zeros(self.codes.shape[:3], bool)
        self._matched_at_s = [-np.inf]
        self._detail: tuple[np.ndarray, np.ndarray] | None = None
        self.dismissed: list[Look] = []  # false alarms, which are normal too
        self.sharpness = 0.0  # of the first, when it was learned
        self.revision = 1  # rises whenever there is something new to store

    @classmethod
    def restored(
        cls, stored: Background, encode: Callable[[np.ndarray], np.ndarray], limits: CodeLimits
    ) -> "References":
        pictures = [look.picture for look in stored.looks]
        codes = np.stack([encode(picture) for picture in pictures])
        references = cls(View(codes[0], pictures[0]), limits)
        references.codes, references._pictures = codes, pictures
        references._shows = np.stack([look.cells for look in stored.looks])
        references._matched_at_s *= len(codes)
        references.dismissed, references.sharpness = list(stored.dismissed), stored.sharpness
        references.revision = 0
        return references

    def background(self, redacted: np.ndarray) -> Background:
        looks = tuple(self.look(index) for index in range(len(self)))
        return Background(looks, tuple(self.dismissed), self.sharpness, redacted)

    def __len__(self) -> int:
        return len(self.codes)

    def look(self, index: int) -> Look:
        return Look(self._pictures[index], self._shows[index].copy())

    @property
    def size_wh(self) -> tuple[int, int]:
        return size_of(self._pictures[0])

    @property
    def codes_shape(self) -> tuple[int, ...]:
        return self.codes.shape[1:]

    @property
    def known(self) -> np.ndarray:
        return np.logical_or.reduce(self._shows)

    @property
    def usable(self) -> bool:
        return bool(self.known.mean() >= 0.5)

    def match(self, time_s: float, view: View, found: Located, ignored: np.ndarray) -> Match:
        (index, *others), shift, known = found.order, found.shift, self.known
        self._matched_at_s[index] = time_s
        reference, missing = self.codes[index].copy(), known & ~self._shows[index]
        for other in others if missing.any() else ():
            cells = missing & self._shows[other]
            reference[cells] = self.codes[other, cells]
            missing &= ~cells
        # A camera's own clock and a privacy mask stay where they are in the frame.
        comparable = known & overlap(known.shape, shift) & ~ignored & ~shifted(ignored, *shift)
        aligned = view.shifted(shift)
        codes = aligned.codes.copy()
        codes[~comparable] = reference[~comparable]
        return Match(
            index=index,
            shift=shift,
            aligned=aligned,
            codes=codes,
            reference=View(reference, self._pictures[index]),
            comparable=comparable,
            detailed=comparable & self._detailed(),
            distances=differing_share(codes, reference),
            vagueness=found.vagueness,
            limits=self.limits,
        )

    def nearest(self, match: Match, cells: np.ndarray, count: int) -> tuple[int, ...]:
        """The references that show most of these cells, and are most like the frame around them."""
        around, shown = grown(cells, 3) & match.comparable, self._shows[:, cells].mean(1)
        distances = differing_share(self.codes[:, around], match.codes[around]).mean(1)
        best, *others = np.argsort(distances - shown, kind="stable").tolist()
        # In a much worse light a model overlooks things, so such a reference is no second opinion.
        is_fit = (shown > 0.5) & (distances < distances[best] + self.limits.new_light / 2)
        return (best, *(other for other in others if is_fit[other]))[:count]

    def gaps(self, match: Match, cells: np.ndarray) -> np.ndarray:
        """Each cell's distance from the reference nearest at these, where 1 is another light."""
        (index,) = self.nearest(match, cells, 1)
        return differing_share(self.codes[index], match.codes) / self.limits.new_light

    def adopt(self, index: int, view: View, cells: np.ndarray) -> None:
        """Let one reference alone show these cells, as `view` has them."""
        self._shows[:, cells] = False
        # Cells that are still unknown are painted too, so that they hold nothing stale.
        self._paint(index, view, cells | ~self.known)
        self._shows[index, cells] = True

    def forget(self, cells: np.ndarray) -> None:
        self._shows[:, cells] = False
        self.revision += 1

    def add(self, time_s: float, match: Match, cells: np.ndarray) -> None:
        """Keep these cells of a frame as the look of a new light."""
        self.codes = np.concatenate([self.codes, match.codes[None]])
        self._shows = np.concatenate([self._shows, cells[None]])
        self._pictures.append(match.aligned.picture)
        self._matched_at_s.append(time_s)
        self.revision += 1
        if len(self) > MAX_REFERENCES:
            self._drop(1 + int(np.argmin(self._matched_at_s[1:-1])))  # the first always stays

    def complete(self, match: Match, cells: np.ndarray) -> None:
        """Fill the matched reference's gaps among these cells, which are seen unchanged."""
        cells = cells & ~self._shows[match.index]
        if cells.any():
            self._paint(match.index, match.aligned, cells)
            self._shows[match.index] |= cells

    def dismiss(self, look: Look) -> None:
        self.dismissed = [*self.dismissed, look][-MAX_DISMISSED:]
        self.revision += 1

    def _detailed(self) -> np.ndarray:
        picture = self._pictures[0]
        if self._detail is None or self._detail[0] is not picture:
            detail = cell_detail(picture, self.codes_shape)
            self._detail = picture, detail >= np.median(detail)
        return self._detail[1]

    def _paint(self, index: int, view: View, cells: np.ndarray) -> None:
        mask = cv2.resize(cells.view(np.uint8), self.size_wh, interpolation=cv2.INTER_NEAREST)
        self._pictures[index] = cv2.copyTo(view.picture, mask, self._pictures[index].copy())
        self.codes[index, cells] = view.codes[cells]
        self.revision += 1

    def _drop(self, index: int) -> None:
        view, known = View(self.codes[index], self._pictures.pop(index)), self.known
        self.codes, self._shows = (np.delete(a, index, axis=0) for a in (self.codes, self._shows))
        del self._matched_at_s[index]
        if (orphans := known & ~self.known).any():
            self._paint(0, view, orphans)
            self._shows[0] |= orphans


def overlap(shape: tuple[int, ...], shift: Shift) -> np.ndarray:
    if shift == (0, 0):
        return np.ones(shape, bool)
    # Codes at an image's edge describe the edge too, so they match only another edge.
    inner = np.pad(np.ones((shape[0] - 4, shape[1] - 4), bool), 2)
    return inner & shifted(inner, *shift)
