"""What the place looks like when nothing has changed, under each light that it has had."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scd_edge import hamming
from scd_edge.monitor.cells import differing_share, shifted, shrunk
from scd_edge.monitor.stillness import SAME_LOOK, Stillness

STILL_TO_LEARN_S = 1.5
SHIFT_RADIUS = 3  # cells
MAX_REFERENCES = 8
# These were read off the training webcams: day against night, and against other views.
WHOLE_SCENE_FLOOR = 0.1
VAGUE, BETTER_ELSEWHERE = 0.98, 1.02


@dataclass(frozen=True)
class Match:
    """A frame laid over the reference that it is most like."""

    index: int
    shift: tuple[int, int]  # dy, dx: from the frame's cells to the reference's
    reference: np.ndarray
    codes: np.ndarray  # the frame's, shifted; the reference's own where they cannot be compared
    comparable: np.ndarray
    distances: np.ndarray  # each cell's share of differing bits
    # The mean distance here, over the least one just out of reach. About 1 for another view.
    vagueness: float

    @cached_property
    def differs_everywhere(self) -> bool:
        """Judged by the quarter of the view that matches best, which no object lifts."""
        distances = self.distances[self.comparable]
        return not distances.size or float(np.quantile(distances, 0.25)) > WHOLE_SCENE_FLOOR

    @property
    def is_another_view(self) -> bool:
        """Even by night a view matches best where it stands. A turned one matches nowhere."""
        return self.vagueness > (VAGUE if self.differs_everywhere else BETTER_ELSEWHERE)

    @cached_property
    def nudged(self) -> np.ndarray:
        """Cells whose content is still there, in the next cell."""
        there, _ = hamming.nearest(self.codes, self.reference[None], radius=1)
        back, _ = hamming.nearest(self.reference, self.codes[None], radius=1)
        nearby = np.maximum(there, back) / (8 * self.codes.shape[-1])
        # A faint object is near the reference everywhere, but no nearer next door than here.
        return nearby < np.minimum(SAME_LOOK, 0.75 * self.distances)


class References:
    def __init__(self, codes_shape: tuple[int, ...]) -> None:
        self._codes = np.zeros((1, *codes_shape), np.uint8)
        self._known = np.zeros(codes_shape[:2], bool)
        # Cells that a reference has not seen under its own light, and holds another's codes for.
        self._borrowed = np.zeros((1, *codes_shape[:2]), bool)
        self._matched_at_s = [0.0]
        self._stillness = Stillness(codes_shape, patience_s=2 * STILL_TO_LEARN_S)

    def __len__(self) -> int:
        return len(self._codes)

    @property
    def usable(self) -> bool:
        return bool(self._known.mean() >= 0.5)

    def learn(self, time_s: float, codes: np.ndarray, shift: tuple[int, int] = (0, 0)) -> None:
        """Fill in the cells that have never been seen still. Known cells are never rewritten."""
        if self._known.all():
            return
        codes, in_view = shifted(codes, *shift), shifted(np.ones_like(self._known), *shift)
        held = self._stillness.update(time_s, codes, in_view & ~self._known)
        # The middle of a slow walker can look still, but their outline does not.
        still = shrunk(self._known | (held.seen_s >= STILL_TO_LEARN_S), 2) & ~self._known
        self._codes[:, still] = codes[still]
        self._known |= still

    def match(self, time_s: float, codes: np.ndarray) -> Match:
        table = hamming.shift_distances(codes, self._codes, SHIFT_RADIUS + 1)
        in_reach = table[:, 1:-1, 1:-1].copy()
        in_reach[:, SHIFT_RADIUS, SHIFT_RADIUS] *= 0.95  # a shift must be clearly better than none
        index, y, x = map(int, np.unravel_index(in_reach.argmin(), in_reach.shape))
        shift = y - SHIFT_RADIUS, x - SHIFT_RADIUS
        beyond = min(table[index, [0, -1]].min(), table[index, :, [0, -1]].min())
        vagueness = table[index, y + 1, x + 1] / max(beyond, 1e-9)

        self._matched_at_s[index] = time_s
        reference = self._codes[index]
        comparable = self._known & self._overlap(shift)
        aligned = shifted(codes, *shift)
        aligned[~comparable] = reference[~comparable]
        distances = differing_share(aligned, reference)
        return Match(index, shift, reference, aligned, comparable, distances, float(vagueness))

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
        if len(self) == MAX_REFERENCES:
            stalest = 1 + int(np.argmin(self._matched_at_s[1:]))  # the first always stays
            self._codes = np.delete(self._codes, stalest, axis=0)
            self._borrowed = np.delete(self._borrowed, stalest, axis=0)
            del self._matched_at_s[stalest]
        self._codes = np.concatenate([self._codes, codes[None]])
        self._borrowed = np.concatenate([self._borrowed, borrowed[None]])
        self._matched_at_s.append(time_s)

    def complete(self, match: Match, unsure: np.ndarray) -> None:
        """Replace borrowed codes with the frame's own, where the place is seen unchanged."""
        if self._borrowed[match.index].any():
            cells = self._borrowed[match.index] & match.comparable & ~unsure
            self._codes[match.index, cells] = match.codes[cells]
            self._borrowed[match.index] &= ~cells
