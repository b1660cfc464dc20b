"""How score maps are judged against masks, under the protocols that the papers use."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from scd_edge.io.images import size_of
from scd_edge.learning.data.masks import CHANGED, UNCHANGED

PROTOCOLS = {
    "per-pair": "F1 of the changed class for each pair, at its mask's size, averaged over pairs",
    "pooled": "F1 of the changed class over all the pixels of a set together",
    "two-class": "The mean of the changed and the unchanged class's F1, averaged over pairs",
}


@dataclass(frozen=True)
class SetScore:
    """Counts of pixels, each (pairs, thresholds). Its figures have a value for each threshold."""

    hits: np.ndarray
    misses: np.ndarray
    false: np.ndarray
    quiet: np.ndarray  # unchanged, and called so

    @property
    def pairs(self) -> int:
        return len(self.hits)

    @property
    def f1(self) -> np.ndarray | None:
        return self.f1_under("per-pair")

    @property
    def flagged(self) -> np.ndarray:
        """The share of unchanged pixels that were called changed, averaged over pairs."""
        scored = (self.hits + self.misses + self.false + self.quiet)[:, 0] > 0
        return _ratio(self.false, self.quiet)[scored].sum(0) / max(scored.sum(), 1)

    def f1_under(self, protocol: str) -> np.ndarray | None:
        """None where the set holds no change."""
        return self._overlap(protocol, weight=2)

    def iou_under(self, protocol: str) -> np.ndarray | None:
        return self._overlap(protocol, weight=1)

    def precision_and_recall(self) -> tuple[np.ndarray, np.ndarray]:
        """Pooled. Precision is NaN where nothing is flagged."""
        hits, misses, false = (counts.sum(0) for counts in (self.hits, self.misses, self.false))
        return np.where(hits + false, _ratio(hits, false), np.nan), _ratio(hits, misses)

    def _overlap(self, protocol: str, weight: int) -> np.ndarray | None:
        has_change = (self.hits + self.misses)[:, 0] > 0
        if not has_change.any():
            return None
        wrong = self.misses + self.false
        if protocol == "pooled":
            return _ratio(weight * self.hits.sum(0), wrong.sum(0))
        classes = (self.hits, self.quiet) if protocol == "two-class" else (self.hits,)
        return np.mean([_ratio(weight * right, wrong)[has_change] for right in classes], (0, 1))


def score_set(
    scores_and_masks: Iterable[tuple[np.ndarray, np.ndarray]], thresholds: Sequence[float]
) -> SetScore:
    """Each pair is scored at its mask's size."""
    levels, counts = np.array(thresholds, np.float32), []
    for score, mask in scores_and_masks:
        score = cv2.resize(score, size_of(mask), interpolation=cv2.INTER_LINEAR)
        changed, unchanged = np.sort(score[mask == CHANGED]), np.sort(score[mask == UNCHANGED])
        misses, quiet = (values.searchsorted(levels, "right") for values in (changed, unchanged))
        counts.append([changed.size - misses, misses, unchanged.size - quiet, quiet])
    return SetScore(*np.array(counts).swapaxes(0, 1))


def mean_f1(sets: Mapping[str, SetScore], protocol: str = "per-pair") -> np.ndarray | None:
    """The mean over the sets that hold changes. Those named GROUP/SET are averaged first."""
    groups = defaultdict(list)
    for name, score in sets.items():
        if (curve := score.f1_under(protocol)) is not None:
            groups[name.rsplit("/", 1)[0]].append(curve)
    return np.mean([np.mean(curves, 0) for curves in groups.values()], 0) if groups else None


def _ratio(right: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    return right / np.maximum(right + wrong, 1)
