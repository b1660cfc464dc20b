"""Asking the larger model whether cells have really changed, and what happened there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.detection.regions import (
    Component,
    Description,
    joined_components,
    least_confidence,
)
from scd_edge.inference.spec import Direction, Label
from scd_edge.io.images import resize, size_of, working_size
from scd_edge.monitor.cells import cell_maxima
from scd_edge.monitor.references import Look

# Of the threshold. A decoder's scores lie near 0 or 1, but a distance is never near 0.
CALM_BELOW = {"probability": 0.5, "distance": 0.8}
# Where a person has just been seen, this share of a region keeps it a person.
STILL_A_PERSON = 0.3


@dataclass(frozen=True)
class Finding:
    """A region that differs from every picture that it was compared with."""

    cells: np.ndarray
    confidence: float
    direction: Direction | None
    label: Label | None
    peak: float

    def passes(self, threshold: float) -> bool:
        is_sure = self.label is None or self.confidence > least_confidence(threshold)
        return is_sure and self.peak > threshold


@dataclass(frozen=True)
class Verdict:
    score: np.ndarray
    description: Description | None
    differs: np.ndarray  # the cells that are not plainly unchanged
    outline: float  # the score at a region's edge

    def findings(self, people: np.ndarray) -> Iterator[Finding]:
        """`people` are the cells that held a person when they were last judged."""
        for component in joined_components(self.score, self.outline):
            cells, values = self._cells(component), component.of(self.score)
            if not (description := self.description):
                yield Finding(cells, float(values.mean()), None, None, float(values.max()))
                continue
            lenient = [STILL_A_PERSON] if (people & cells).sum() > cells.sum() / 2 else []
            words = description.words(component, self.score, *lenient)
            confidence = description.confidence(component, self.score)
            yield Finding(cells, confidence, *words, float(values.max()))

    def _cells(self, component: Component) -> np.ndarray:
        inside = np.zeros(self.score.shape, np.float32)
        inside[component.window] = component.inside
        share = cv2.resize(inside, size_of(self.differs), interpolation=cv2.INTER_AREA)
        return share >= min(0.2, share.max())


class Judge:
    """The detector's verifier if it has one, or else its own model."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self.threshold = detector, detector.threshold
        self._kind = (detector.verifier or detector).spec.score

    def judge(
        self, picture: np.ndarray, looks: Sequence[Look], cells: np.ndarray, threshold: float
    ) -> Verdict:
        """A change must show against the first look, and any other that shows its place."""
        calm = CALM_BELOW[self._kind] * threshold
        score, description = self._compare(looks[0].picture, picture, cells, threshold)
        score = score * _spread(looks[0].cells, score)
        for look in looks[1:]:
            if (suspects := look.cells & (cell_maxima(score, cells.shape) > calm)).any():
                other, _ = self._compare(look.picture, picture, suspects, threshold)
                score = np.where(_spread(look.cells, score), np.minimum(score, other), score)
        # A distance has no sharp edge, so its regions are outlined generously.
        outline = calm if self._kind == "distance" else threshold
        return Verdict(score, description, cell_maxima(score, cells.shape) > calm, outline)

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
