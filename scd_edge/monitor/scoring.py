"""Running the model that draws the mask on a frame and its reference."""

from dataclasses import dataclass

import numpy as np

from scd_edge.inference.backends.base import Grid
from scd_edge.inference.spec import Date
from scd_edge.io.images import resize, size_of
from scd_edge.monitor.cells import cell_maxima, patches
from scd_edge.monitor.match import Match
from scd_edge.monitor.models import ModelPair

# Of the threshold. A decoder's scores lie near 0 or 1, but a distance is never near 0.
CALM_BELOW = {"probability": 0.5, "distance": 0.8}


@dataclass(frozen=True)
class ScoredCells:
    """A faint thing's cells may be neither changed nor calm, and then keep their time."""

    changed: np.ndarray
    calm: np.ndarray


class Scorer:
    SAVED = ("_changed",)

    def __init__(self, models: ModelPair) -> None:
        self._models = models
        self._encoded: list[tuple[np.ndarray, Grid]] = []
        self._changed: np.ndarray | None = None

    def score(self, match: Match) -> ScoredCells:
        detector, score = self._models.mask, self._score_map(match)
        changed = score > detector.threshold
        calm = score < detector.threshold * CALM_BELOW[detector.spec.score]
        if detector.spec.score == "distance":
            # Hysteresis, because a distance has no sharp edge in space or in time.
            seeds = changed if self._changed is None else changed | self._changed
            changed = self._changed = np.any([changed, *patches(~calm, touching=seeds)], axis=0)
        return ScoredCells(match.comparable & changed, match.comparable & calm)

    def _score_map(self, match: Match) -> np.ndarray:
        backend, shape = self._models.mask.backend, match.donors.shape
        if self._models.mask is self._models.codes:
            return cell_maxima(backend.compare(match.reference, match.codes), shape)
        score, frame = np.zeros(shape, np.float32), self._encode(match.aligned.picture, "after")
        donors = np.unique(match.donors[match.comparable]).tolist()
        self._encoded = [self._reference(match.pictures[donor]) for donor in donors]
        for donor, (_, reference) in zip(donors, self._encoded, strict=True):
            found = cell_maxima(backend.compare(reference, frame), shape)
            np.copyto(score, found, where=match.donors == donor)
        return score

    def _reference(self, picture: np.ndarray) -> tuple[np.ndarray, Grid]:
        """A reference's picture is replaced, never written to, when it learns something."""
        kept = next((pair for pair in self._encoded if pair[0] is picture), None)
        return kept or (picture, self._encode(picture, "before"))

    def _encode(self, picture: np.ndarray, date: Date) -> Grid:
        size = self._models.mask_size(size_of(picture))
        return self._models.mask.backend.encode(resize(picture, size), date)
