"""From a verdict's score map to findings: how sure each region is, and what it shows.

docs/results/watching.md says how these numbers were chosen, and what each test buys.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from scd_edge.detection.regions import LEAST_PERSON_SHARE, Component, joined_components, words_for
from scd_edge.detection.verification import TILE_PX
from scd_edge.inference.spec import DIRECTIONS, LABELS, Direction, Label
from scd_edge.io.images import resize, size_of
from scd_edge.monitor.cells import box_around, cell_detail, grown
from scd_edge.monitor.health import SHARPEST, examine
from scd_edge.monitor.judge import Judge, Verdict

# A region's confidence as a logit: a bias, and the weights of its mean score's logit and of the
# logarithm of the gap in light around it.
CONFIDENCE_FIT = (-3.42, 2.62, -1.44)
SUREST_MEAN, LEAST_GAP = 0.98, 1 / 6
LEAST_SHARPNESS = 0.08
CLOCK_BAND, CLOCK_DETAIL = 0.15, 50  # of the height; in grey levels
LEAST_PX, SMALL_PX, MOST_GAP_TO_ENLARGE = 12, 20, 3.5
CLOSE_LOOK_PX, MOST_ZOOM, LEAST_CLOSE_SCORE = 128, 4, 0.35
# Shares of a region. Less is enough for what stirs, or has just been called a person.
PLAINLY_A_PERSON, A_LIVELY_PERSON = 0.9, 0.3
LIVELY_SHARE = 0.3
PERSON = len(DIRECTIONS) + LABELS.index("person")


@dataclass(frozen=True)
class Finding:
    """A region that differs from every picture that it was compared with."""

    cells: np.ndarray
    confidence: float
    direction: Direction | None
    label: Label | None
    strength: float  # the highest threshold that it meets


def findings(
    judge: Judge, verdict: Verdict, asked: np.ndarray, lively: np.ndarray, gaps: np.ndarray
) -> Iterator[Finding]:
    """Those that touch the `asked` cells. `lively` cells give a sign of life.

    `gaps` say how far each cell's code is from its reference's, where 1 is another light.
    """
    for component in joined_components(verdict.score, verdict.outline):
        mask = _mask(component, verdict.score)
        share = cv2.resize(mask, size_of(asked), interpolation=cv2.INTER_AREA)
        cells, scores = share > 0, component.of(verdict.score)
        if not (cells & asked).any() or _is_clock(verdict, cells):
            continue
        if not verdict.description:
            yield Finding(
                cells, float(scores.mean()), None, None, float(scores.max()) / judge.asked_share
            )
            continue
        shares = np.average(component.of(verdict.description.classes), 1, scores)
        gap = _gap(gaps[grown(cells, 5) & ~grown(cells, 2)])
        confidence = _confidence(float(scores.mean()), gap)
        mask = cv2.resize(mask, size_of(verdict.after), interpolation=cv2.INTER_NEAREST)
        if mask.sum() <= LEAST_PX**2:  # a speck, which can touch four cells all the same
            continue
        # A small region is mostly edge, where scores are low, until it is enlarged.
        is_small = mask.sum() < SMALL_PX**2 and gap < MOST_GAP_TO_ENLARGE
        if (confidence > verdict.outline or is_small) and shares[PERSON] < PLAINLY_A_PERSON:
            if words_for(shares)[0] == "appeared" and _sharpness(verdict, mask) < LEAST_SHARPNESS:
                continue  # on the lens
            if (closer := _close_look(judge, verdict, mask)) is not None:
                shares = (shares + closer[1:]) / 2
                if closer[0] < LEAST_CLOSE_SCORE:
                    confidence = _confidence(closer[0], gap)
                elif is_small:
                    confidence = max(confidence, _confidence(closer[0], gap))
        least_person = (
            A_LIVELY_PERSON if lively[cells].mean() > LIVELY_SHARE else LEAST_PERSON_SHARE
        )
        strength = min(confidence, float(scores.max()))
        yield Finding(cells, float(confidence), *words_for(shares, least_person), strength)


def _mask(component: Component, like: np.ndarray) -> np.ndarray:
    mask = np.zeros(like.shape, np.float32)
    mask[component.window] = component.inside
    return mask


def _gap(gaps: np.ndarray) -> float:
    return float(np.median(gaps)) if gaps.size else 1


def _confidence(mean: float, gap: float) -> float:
    """Under the reference's own light the verifier seldom errs, so a weak score is enough."""
    mean = min(max(mean, 1 - SUREST_MEAN), SUREST_MEAN)
    evidence = 1, math.log(mean / (1 - mean)), math.log(gap + LEAST_GAP)
    return 1 / (1 + math.exp(-np.dot(CONFIDENCE_FIT, evidence)))


def _is_clock(verdict: Verdict, cells: np.ndarray) -> bool:
    """Writing along the top or the bottom, which has become other writing."""
    _, top, _, bottom = box_around(cells)
    if bottom > CLOCK_BAND and top < 1 - CLOCK_BAND:
        return False
    pictures = verdict.before, verdict.after
    return all(cell_detail(each, cells.shape)[cells].mean() > CLOCK_DETAIL for each in pictures)


def _sharpness(verdict: Verdict, mask: np.ndarray) -> float:
    """The steepness of a region's new edges, over its contrast. A drop or a web has none."""
    inside, around = mask > 0, grown(mask > 0, 2)
    before, after = (
        np.hypot(*(cv2.Sobel(picture, cv2.CV_32F, x, 1 - x) for x in (0, 1))).max(2) / 8
        for picture in (verdict.before, verdict.after)
    )
    new = np.sort((after - cv2.dilate(before, np.ones((3, 3), np.uint8)))[around])
    # A large, plain thing has edges only along its outline.
    steepest = new[-math.ceil(min(0.02 * len(new), math.sqrt(len(new))))]
    contrast = np.quantile(cv2.absdiff(verdict.before, verdict.after).max(2)[inside], 0.9)
    return float(steepest / (contrast + 2))


def _close_look(judge: Judge, verdict: Verdict, mask: np.ndarray) -> np.ndarray | None:
    """The region's mean score and shares, with it in the middle of a tile and half as wide."""
    left, top, width, height = cv2.boundingRect((mask > 0).view(np.uint8))
    # A soft picture bears less enlarging, before all in it looks like a drop on the lens.
    zoom = max(1, MOST_ZOOM * min(1, examine(verdict.after)[1] / SHARPEST) ** 2)
    side = round(max(width, height, CLOSE_LOOK_PX / zoom) * TILE_PX / CLOSE_LOOK_PX)
    corner = np.array([side / 2 - left - width / 2, side / 2 - top - height / 2]).round()

    def tile(picture: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
        moved = cv2.warpAffine(picture, np.c_[np.eye(2), corner], (side, side), borderMode=border)
        return resize(moved, (TILE_PX, TILE_PX))

    maps = judge.describe_tile(tile(verdict.before), tile(verdict.after))
    if maps is None:
        return None
    weights = resize(tile(mask, cv2.BORDER_CONSTANT), size_of(maps[0]))
    return np.average(maps.reshape(len(maps), -1), 1, weights.ravel() + 1e-9)
