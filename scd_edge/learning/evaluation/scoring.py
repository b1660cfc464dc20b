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

    tp: np.ndarray  # true positives: changed, and called so
    fn: np.ndarray  # false negatives
    fp: np.ndarray  # false positives
    tn: np.ndarray  # true negatives

    @property
    def pairs(self) -> int:
        return len(self.tp)

    @property
    def f1(self) -> np.ndarray | None:
        return self.f1_under("per-pair")

    @property
    def flagged(self) -> np.ndarray:
        """The share of unchanged pixels that were called changed, averaged over pairs."""
        scored = (self.tp + self.fn + self.fp + self.tn)[:, 0] > 0
        return _ratio(self.fp, self.tn)[scored].sum(0) / max(scored.sum(), 1)

    def f1_under(self, protocol: str) -> np.ndarray | None:
        """None where the set holds no change."""
        return self._overlap(protocol, weight=2)

    def iou_under(self, protocol: str) -> np.ndarray | None:
        return self._overlap(protocol, weight=1)

    def precision_and_recall(self) -> tuple[np.ndarray, np.ndarray]:
        """Pooled. Precision is NaN where nothing is flagged."""
        tp, fn, fp = (counts.sum(0) for counts in (self.tp, self.fn, self.fp))
        return np.where(tp + fp, _ratio(tp, fp), np.nan), _ratio(tp, fn)

    def _overlap(self, protocol: str, weight: int) -> np.ndarray | None:
        has_change = (self.tp + self.fn)[:, 0] > 0
        if not has_change.any():
            return None
        wrong = self.fn + self.fp
        if protocol == "pooled":
            return _ratio(weight * self.tp.sum(0), wrong.sum(0))
        classes = (self.tp, self.tn) if protocol == "two-class" else (self.tp,)
        return np.mean([_ratio(weight * right, wrong)[has_change] for right in classes], (0, 1))


def score_set(
    scores_and_masks: Iterable[tuple[np.ndarray, np.ndarray]], thresholds: Sequence[float]
) -> SetScore:
    """Each pair is scored at its mask's size."""
    levels, counts = np.array(thresholds, np.float32), []
    for score, mask in scores_and_masks:
        score = cv2.resize(score, size_of(mask), interpolation=cv2.INTER_LINEAR)
        changed, unchanged = np.sort(score[mask == CHANGED]), np.sort(score[mask == UNCHANGED])
        fn, tn = (values.searchsorted(levels, "right") for values in (changed, unchanged))
        counts.append([changed.size - fn, fn, unchanged.size - tn, tn])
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
