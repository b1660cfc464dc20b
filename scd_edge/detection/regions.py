"""From a model's maps to regions: where each is, how sure it is, and what happened there."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from scd_edge.inference.spec import DIRECTIONS, LABELS, ConfidenceFit, Direction, Label

Box = tuple[float, float, float, float]
# Calling a bag a person would hide an alarm, so "person" needs more than a majority.
LEAST_PERSON_SHARE = 0.7
JOINED_GAP = 4  # in a verifier's score map, which is 8 pixels at the working size
# One false region makes a wrong verdict, so a region needs this many times a pixel's odds.
# On held-out scenes, that much loses no F1.
REGION_ODDS = 7
SUREST = 0.995  # INT8 cannot tell higher scores apart


@dataclass(frozen=True)
class Region:
    """One connected patch of change.

    Attributes:
        box: Its bounding box as x0, y0, x1, y1, each from 0 to 1 across the later image.
        area: The share of the image that it covers, from 0 to 1.
        confidence: From 0 to 1. With a verifier it is the calibrated chance that the region is
            real. Without one it is the region's mean score.
        direction: "appeared", "removed", or "replaced" if it is both or neither. It is None
            without a verifier.
        label: "object", "person" or "vehicle". It is None without a verifier.

    Example:
        >>> from scd_edge import Region
        >>> region = Region(box=(0.25, 0.5, 0.5, 0.75), area=0.05, confidence=0.9)
        >>> [round(edge * side) for edge, side in zip(region.box, (640, 360) * 2)]  # in pixels
        [160, 180, 320, 270]
    """

    box: Box
    area: float
    confidence: float
    direction: Direction | None = None
    label: Label | None = None


@dataclass(frozen=True, eq=False)
class Component:
    """Connected pixels whose scores are above a threshold."""

    window: tuple[slice, slice]
    inside: np.ndarray  # bool, in the window

    def of(self, maps: np.ndarray) -> np.ndarray:
        """Its pixels' values in a map, or in each of a stack of them."""
        return maps[(..., *self.window)][..., self.inside]

    def region(self, score: np.ndarray) -> Region:
        (rows, columns), values = self.window, self.of(score)
        box = unit_box((columns.start, rows.start, *self.inside.shape[::-1]), score.shape)
        return Region(box, values.size / score.size, values.mean().item())

    def evidence(self, score: np.ndarray) -> tuple[float, float, float]:
        """What a ConfidenceFit weighs: 1, the peak's logit, and the logarithm of the area."""
        values = self.of(score)
        peak = min(values.max().item(), SUREST)
        return 1, math.log(peak / (1 - peak)), math.log(values.size)


@dataclass(frozen=True)
class Description:
    """What a describing model says beside its score."""

    classes: np.ndarray  # a map of probabilities for each of DIRECTIONS, and then of LABELS
    fit: ConfidenceFit
    proposed: np.ndarray | None = None  # bool: a region must touch this, if it is given

    def confidence(self, component: Component, score: np.ndarray) -> float:
        if self.proposed is not None and not component.of(self.proposed).any():
            return 0
        return 1 / (1 + math.exp(-np.dot(self.fit, component.evidence(score))))

    def words(self, component: Component, score: np.ndarray) -> tuple[Direction, Label]:
        return words_for(np.average(component.of(self.classes), 1, component.of(score)))


def words_for(
    shares: np.ndarray, least_person: float = LEAST_PERSON_SHARE
) -> tuple[Direction, Label]:
    """From a region's share of each of DIRECTIONS, and then of LABELS."""
    return _direction(shares[: len(DIRECTIONS)]), _label(shares[len(DIRECTIONS) :], least_person)


def least_confidence(threshold: float) -> float:
    """What a region needs, where a pixel needs `threshold`."""
    return REGION_ODDS * threshold / (1 + (REGION_ODDS - 1) * threshold)


def components(score: np.ndarray, threshold: float) -> Iterator[Component]:
    changed = (score > threshold).view(np.uint8)
    # Labelling costs by area, and most of a frame has not changed.
    left, top, width, height = cv2.boundingRect(changed)
    if not width:
        return
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(
        changed[top : top + height, left : left + width]
    )
    for number, (x, y, w, h, _) in enumerate(stats.tolist()[1:], 1):
        window = np.s_[top + y : top + y + h, left + x : left + x + w]
        yield Component(window, numbers[y : y + h, x : x + w] == number)


def joined_components(score: np.ndarray, threshold: float) -> Iterator[Component]:
    """Pieces that nearly touch count as one, for a fine score map can break one thing up."""
    reach = cv2.dilate(score, np.ones((JOINED_GAP + 1,) * 2, np.uint8))
    for group in components(reach, threshold):
        inside = group.inside & (score[group.window] > threshold)
        x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
        top, left = group.window[0].start + y, group.window[1].start + x
        window = np.s_[top : top + height, left : left + width]
        yield Component(window, inside[y : y + height, x : x + width])


def regions_in(
    score: np.ndarray, threshold: float, description: Description | None
) -> tuple[dict[Component, Region], np.ndarray]:
    """Those with enough confidence, and the score with the others lowered below the threshold."""
    if not description:
        return {part: part.region(score) for part in components(score, threshold)}, score
    regions, lowered = {}, score.copy()
    for component in joined_components(score, threshold):
        confidence = description.confidence(component, score)
        if confidence <= least_confidence(threshold):
            lowered[component.window][component.inside] = confidence * threshold
            continue
        plain, words = component.region(score), description.words(component, score)
        regions[component] = Region(plain.box, plain.area, confidence, *words)
    return regions, lowered


def window_of(box: Box, size_wh: tuple[int, int]) -> tuple[slice, slice]:
    """The pixels of a box in a picture of this size. There is at least one."""
    left, top, right, bottom = (round(e * side) for e, side in zip(box, size_wh * 2, strict=True))
    left, top = min(left, size_wh[0] - 1), min(top, size_wh[1] - 1)
    return np.s_[top : max(bottom, top + 1), left : max(right, left + 1)]


def enclosing(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def unit_box(rectangle_xywh: tuple[int, int, int, int], shape: tuple[int, ...]) -> Box:
    """A rectangle in an array of this shape -> x0, y0, x1, y1 in 0..1."""
    x, y, width, height = rectangle_xywh
    return x / shape[1], y / shape[0], (x + width) / shape[1], (y + height) / shape[0]


def _direction(shares: np.ndarray) -> Direction:
    return DIRECTIONS[shares.argmax()] if shares.max() > 0.5 else "replaced"


def _label(shares: np.ndarray, least_person: float) -> Label:
    of = dict(zip(LABELS, shares.tolist(), strict=True))
    if of["person"] > least_person:
        return "person"
    return "vehicle" if of["vehicle"] > 0.5 else "object"
