"""The models that a site shares: scd-nano for codes, and whichever draws the mask."""

from dataclasses import dataclass

import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.inference.backends.base import Grid
from scd_edge.inference.catalogue import DEFAULT_MODEL
from scd_edge.inference.spec import Date
from scd_edge.io.images import resize, size_of, working_size
from scd_edge.monitor.cells import cell_maxima, patches
from scd_edge.monitor.match import Match
from scd_edge.monitor.monitor import Verdict

# Of the threshold. A decoder's scores lie near 0 or 1, but a distance is never near 0.
CALM_BELOW = {"probability": 0.5, "distance": 0.8}


@dataclass(frozen=True)
class Models:
    mask: Detector
    codes: Detector

    @classmethod
    def around(cls, mask: Detector) -> "Models":
        # The history keeps the encoder of its codes, which only a bundle can give it.
        if mask.spec.name == DEFAULT_MODEL and mask.backend.bundle:
            return cls(mask, mask)
        return cls(mask, Detector(backend=mask.backend.name if mask.backend.bundle else "auto"))

    @property
    def working_side(self) -> int:
        return max(self.mask.spec.working_side, self.codes.spec.working_side)

    def picture_size(self, frame_wh: tuple[int, int]) -> tuple[int, int]:
        return working_size(frame_wh, self.working_side)

    def grid_shape(self, picture_wh: tuple[int, int]) -> tuple[int, int]:
        return picture_wh[1] // self.codes.spec.cell_px, picture_wh[0] // self.codes.spec.cell_px


class Judge:
    """Scores one camera's frames against its references."""

    def __init__(self, models: Models) -> None:
        self._mask, self._reads_codes = models.mask, models.mask is models.codes
        self._encoded: list[tuple[np.ndarray, Grid]] = []
        self._changed: np.ndarray | None = None

    def __call__(self, match: Match) -> Verdict:
        backend, shape = self._mask.backend, match.donors.shape
        if self._reads_codes:
            score = cell_maxima(backend.compare(match.reference, match.codes), shape)
        else:
            score, frame = np.zeros(shape, np.float32), self._encode(match.aligned.picture, "after")
            donors = np.unique(match.donors[match.comparable]).tolist()
            self._encoded = [self._reference(match.pictures[donor]) for donor in donors]
            for donor, (_, reference) in zip(donors, self._encoded, strict=True):
                found = cell_maxima(backend.compare(reference, frame), shape)
                np.copyto(score, found, where=match.donors == donor)
        threshold = self._mask.threshold
        changed, calm = score > threshold, score < threshold * CALM_BELOW[backend.spec.score]
        if backend.spec.score == "distance":
            # A distance has no sharp edge, so a change reaches and lasts until it is calm.
            seeds = changed if self._changed is None else changed | self._changed
            changed = self._changed = np.any([changed, *patches(~calm, touching=seeds)], axis=0)
        return Verdict(changed, calm)

    def _reference(self, picture: np.ndarray) -> tuple[np.ndarray, Grid]:
        """A reference's picture is replaced, never written to, when it learns something."""
        kept = next((pair for pair in self._encoded if pair[0] is picture), None)
        return kept or (picture, self._encode(picture, "before"))

    def _encode(self, picture: np.ndarray, date: Date) -> Grid:
        size = working_size(size_of(picture), self._mask.spec.working_side)
        return self._mask.backend.encode(resize(picture, size), date)
