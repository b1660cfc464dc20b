"""How a score map is judged against a mask."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from scd_edge.images import size_of
from scd_edge.pairs import CHANGED, UNCHANGED


@dataclass(frozen=True)
class SetScore:
    """One set's result. Each array has a value for each threshold tried."""

    pairs: int
    f1: np.ndarray | None  # mean over the pairs with a change; None where there are none
    flagged: np.ndarray  # mean share of unchanged pixels that were called changed


def score_set(
    scores_and_masks: Iterable[tuple[np.ndarray, np.ndarray]], thresholds: Sequence[float]
) -> SetScore:
    """F1 of the changed class for each pair at its mask's size, averaged over the pairs."""
    f1, flagged = [], []
    for score, mask in scores_and_masks:
        score = cv2.resize(score, size_of(mask), interpolation=cv2.INTER_LINEAR)
        changed, unchanged = score[mask == CHANGED], score[mask == UNCHANGED]
        hits = np.array([np.count_nonzero(changed > level) for level in thresholds])
        false = np.array([np.count_nonzero(unchanged > level) for level in thresholds])
        flagged.append(false / max(unchanged.size, 1))
        if changed.size:
            f1.append(2 * hits / (changed.size + hits + false))
    return SetScore(len(flagged), np.mean(f1, axis=0) if f1 else None, np.mean(flagged, axis=0))


def mean_f1(sets: Iterable[SetScore]) -> np.ndarray | None:
    """The mean over the sets that hold changes."""
    curves = [score.f1 for score in sets if score.f1 is not None]
    return np.mean(curves, axis=0) if curves else None


def overlap(score: np.ndarray, expected: np.ndarray) -> float:
    """How alike two score maps are: 1 when equal. It is IoU, without a threshold."""
    # The 1 keeps two all but empty maps from being judged on their noise.
    return float((np.minimum(score, expected).sum() + 1) / (np.maximum(score, expected).sum() + 1))
