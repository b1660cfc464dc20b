"""Scoring a detector on data sets, and showing where it fails."""

import heapq
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.io.files import write_whole
from scd_edge.io.images import encoded, resize, size_of
from scd_edge.learning.data.datasets import DataSet, PairFiles
from scd_edge.learning.data.masks import CHANGED, UNCHANGED
from scd_edge.learning.evaluation.scoring import SetScore, score_set

WORST_PAIRS, PANEL_WIDTH, CAPTION_HEIGHT = 12, 480, 26
FOUND, MISSED, FALSE = (0, 170, 0), (40, 110, 255), (255, 40, 40)
KEY = "before | after | found (green), missed (blue), false (red)"


def score_pairs(
    detector: Detector, pairs: list[PairFiles], on_pair: Callable[[int], None] = lambda done: None
) -> SetScore:
    """The first threshold is the detector's own. The others, 0.01 to 0.99, are for plots."""

    def scores_and_masks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for done, files in enumerate(pairs):
            on_pair(done)
            pair = files.read()
            yield detector.compare(pair.before, pair.after).coarse_score, pair.mask

    return score_set(scores_and_masks(), [detector.threshold, *np.arange(1, 100) / 100])


def count_false_alarms(
    detector: Detector, pairs: list[PairFiles], score: SetScore
) -> tuple[int, int]:
    """How many wholly unchanged pairs get any verdict but "no change", and how many there are."""
    unchanged = [
        files
        for files, changed_pixels in zip(pairs, (score.tp + score.fn)[:, 0], strict=True)
        # Something may have changed where a mask is not scored.
        if not changed_pixels and (files.read().mask == UNCHANGED).all()
    ]
    # From the files, as `scd compare` does: it decodes a large JPEG at a reduced size.
    verdicts = (detector.compare(files.before, files.after).verdict for files in unchanged)
    return sum(verdict != "no change" for verdict in verdicts), len(unchanged)


def save_worst_pairs(
    detector: Detector, scored: list[tuple[DataSet, SetScore]], path: Path
) -> None:
    """The lowest F1 first. A pair with no change to find is as bad as the share that is flagged."""
    ranked = []
    for found, score in scored:
        counts = (each[:, 0] for each in (score.tp, score.fn, score.fp, score.tn))
        for files, tp, fn, fp, tn in zip(found.pairs, *counts, strict=True):
            if tp + fn:
                f1 = 2 * tp / (2 * tp + fn + fp)
                ranked.append((1 - f1, f"{found.name}/{files.name}: F1 {f1:.3f}", files))
            elif fp:
                share = fp / (fp + tn)
                ranked.append((share, f"{found.name}/{files.name}: {share:.2%} flagged", files))
    rows = [_caption(KEY)]
    for _, caption, files in heapq.nlargest(WORST_PAIRS, ranked, key=lambda item: item[0]):
        rows += [_caption(caption), _panels(detector, files)]
    write_whole(path, encoded(np.vstack(rows), path.suffix))


def _panels(detector: Detector, files: PairFiles) -> np.ndarray:
    pair = files.read()
    flagged = detector.compare(pair.before, pair.after).mask > 0
    marked = cv2.cvtColor(cv2.cvtColor(pair.after, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    changed, unchanged = pair.mask == CHANGED, pair.mask == UNCHANGED
    kinds = {FOUND: flagged & changed, MISSED: ~flagged & changed, FALSE: flagged & unchanged}
    for colour, pixels in kinds.items():
        marked[pixels] = 0.35 * marked[pixels] + 0.65 * np.array(colour)
    width, height = size_of(marked)
    size = PANEL_WIDTH, min(4 * PANEL_WIDTH, max(1, PANEL_WIDTH * height // width))
    return np.hstack([resize(image, size) for image in (pair.before, pair.after, marked)])


def _caption(text: str) -> np.ndarray:
    strip = np.full((CAPTION_HEIGHT, 3 * PANEL_WIDTH, 3), 255, np.uint8)
    plain = text.encode(errors="replace").decode()
    cv2.putText(strip, plain, (4, 19), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (0, 0, 0), 1, cv2.LINE_AA)
    return strip
