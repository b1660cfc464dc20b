"""Asking the larger model whether cells have really changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.detection.regions import Description
from scd_edge.io.images import resize, size_of, working_size
from scd_edge.monitor.cells import cell_maxima, grown
from scd_edge.monitor.references import Look

# Of the threshold. A decoder's scores lie near 0 or 1, but a distance is never near 0.
CALM_BELOW = {"probability": 0.5, "distance": 0.8}


@dataclass(frozen=True)
class Verdict:
    before: np.ndarray
    after: np.ndarray
    score: np.ndarray
    description: Description | None
    outline: float  # the score at a region's edge
    differs: np.ndarray  # the cells that are not plainly unchanged
    unchanged: np.ndarray  # those that are, and have no such neighbour


class Judge:
    """The detector's verifier if it has one, or else its own model."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self.threshold = detector, detector.threshold
        self._kind = (detector.verifier or detector).spec.score
        # Of the threshold. A distance has no sharp edge, and the codes agree already.
        self.asked_share = CALM_BELOW["distance"] if self._kind == "distance" else 1

    def judge(
        self, picture: np.ndarray, looks: Sequence[Look], cells: np.ndarray, threshold: float
    ) -> Verdict:
        """A change must show against the first look, and any other that shows its place."""
        first, *others = looks
        score, description = self._compare(first.picture, picture, cells, threshold)
        score = score * _spread(first.cells, score)
        for look in others:
            score = self._least(score, picture, look, threshold)
        calm = CALM_BELOW[self._kind] * threshold
        differs = cell_maxima(score, cells.shape) > calm
        outline = self.asked_share * threshold
        unchanged = first.cells & ~grown(differs, 1)
        return Verdict(first.picture, picture, score, description, outline, differs, unchanged)

    def excuse(
        self, verdict: Verdict, picture: np.ndarray, look: Look, threshold: float
    ) -> Verdict:
        """Without the findings that this look explains. Their cells do not become `unchanged`."""
        return replace(verdict, score=self._least(verdict.score, picture, look, threshold))

    def describe_tile(self, before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
        """The verifier's maps for one tile, if there is a verifier."""
        if not self._detector.verifier:
            return None
        backend = self._detector.verifier.backend
        return backend.describe(backend.encode(before), backend.encode(after))

    def _least(
        self, score: np.ndarray, picture: np.ndarray, look: Look, threshold: float
    ) -> np.ndarray:
        suspects = look.cells & (cell_maxima(score, look.cells.shape) > threshold)
        if not suspects.any():
            return score
        other, _ = self._compare(look.picture, picture, suspects, threshold)
        asked = _spread(look.cells & grown(suspects, 2), score)
        return np.where(asked, np.minimum(score, other), score)

    def _compare(
        self, before: np.ndarray, after: np.ndarray, cells: np.ndarray, threshold: float
    ) -> tuple[np.ndarray, Description | None]:
        detector, backend = self._detector, self._detector.backend
        if detector.verifier:
            return detector.verifier.judge_marked(cells, before, after, threshold)
        size = working_size(size_of(after), detector.spec.working_side)
        grids = backend.encode(resize(before, size), "before"), backend.encode(resize(after, size))
        if not (fit := detector.spec.confidence):
            return backend.compare(*grids), None
        maps = backend.describe(*grids)
        return maps[0], Description(maps[1:], fit)


def _spread(cells: np.ndarray, like: np.ndarray) -> np.ndarray:
    return cv2.resize(cells.view(np.uint8), size_of(like), interpolation=cv2.INTER_NEAREST) > 0
