"""Finding what is too small to see at a model's own size, up to the photos' own resolution.

Each level is four times finer than the last. On each, a gate picks crops, the proposer sifts them,
and the verifier judges what is left. Four crops make one of the verifier's tiles.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import TypeVar

import cv2
import numpy as np

from scd_edge import hamming
from scd_edge.detection.change import Change
from scd_edge.detection.crops import CROP_PX, ZOOM, Crop, crops_of
from scd_edge.detection.patches import Patch
from scd_edge.detection.regions import JOINED_GAP, Component, Description, components, regions_in
from scd_edge.detection.verification import TILE_PX, RegionVerifier
from scd_edge.inference.backends.base import Backend
from scd_edge.io.images import capped_size, resize, size_of

Item = TypeVar("Item")
LEAST_GAIN = 1.5  # how much finer than the model's own size a level must be
LEAST_PIXELS = 14**2  # of a region that no verifier judges, as it would need with one
# Of the bits, in half of a crop's cells. Where more differ, as between day and night or summer and
# winter, a crop holds too little to tell a thing from the light.
MOST_DISTANCE = 0.16
SHORTEST_LINE_PX, WIDEST_LINE_PX = 56, 12
ACROSS = TILE_PX // CROP_PX


def has_details(size_wh: tuple[int, int], working_side: int) -> bool:
    return min(size_wh) >= CROP_PX and math.sqrt(math.prod(size_wh)) >= LEAST_GAIN * working_side


@dataclass(frozen=True)
class DetailSearch:
    proposer: Backend
    guide: Backend  # the shipped scd-nano, which may well be the proposer
    verifier: RegionVerifier | None
    threshold: float
    jpeg_step: float  # of the more compressed photo

    def run(self, before: np.ndarray, after: np.ndarray, coarse: Change) -> list[Patch]:
        """What `coarse` has not found. Neither picture is ever enlarged."""
        size = capped_size(size_of(after), math.sqrt(math.prod(size_of(before))))
        levels = [(resize(before, size), resize(after, size))]
        while has_details(size, self.proposer.spec.working_side):
            size = size[0] // ZOOM, size[1] // ZOOM
            levels.append((resize(levels[-1][0], size), resize(levels[-1][1], size)))
        found = (coarse.coarse_score > self.threshold).astype(np.uint8)
        overlap, patches = coarse.placement.overlap(size_of(found)), list[Patch]()
        for small, pictures in pairwise(levels[::-1]):
            for patch in patches:
                found.flat[patch.coverage(found.shape, self.threshold)[0]] = 1
            is_open = overlap & (cv2.dilate(found, np.ones((JOINED_GAP + 1,) * 2, np.uint8)) == 0)
            crops = crops_of(
                pictures, small, coarse.placement, is_open, pictures is levels[0], self.jpeg_step
            )
            patches += self._verified(crops) if self.verifier else self._unverified(crops)
        return patches

    def _proposed(self, crops: Iterable[Crop]) -> Iterator[tuple[Crop, np.ndarray]]:
        """Those whose background is steady, with the proposer's score."""
        for crop in crops:
            pictures = crop.before, crop.after
            codes = [self.guide.encode(picture) for picture in pictures]
            if np.median(hamming.distance(*codes)) > MOST_DISTANCE * self.guide.spec.channels:
                continue
            is_own = self.proposer is self.guide
            score = (
                self.guide.compare(*codes) if is_own else self.proposer.compare_images(*pictures)
            )
            yield crop, cv2.resize(score, (CROP_PX, CROP_PX))

    def _unverified(self, crops: Iterable[Crop]) -> Iterator[Patch]:
        for crop, score in self._proposed(crops):
            yield from self._patches(crop, score, None)

    def _verified(self, crops: Iterable[Crop]) -> Iterator[Patch]:
        assert self.verifier
        least = self.verifier.least_proposal(self.threshold)
        proposals = self._proposed(crops)
        sifted = ((crop, score) for crop, score in proposals if (score > least)[crop.marked].any())
        for batch in _batches(sifted):
            sides = zip(*((crop.marked, crop.before, crop.after) for crop, _ in batch), strict=True)
            marked, before, after = map(_tile, sides)
            scores, said = self.verifier.judge_marked(marked, before, after, self.threshold)
            parts = zip(batch, _split(scores), _split(said.classes), strict=False)
            for (crop, proposal), score, classes in parts:
                score = _with_lines(score, crop.marked, proposal)
                yield from self._patches(crop, score, Description(classes, said.fit))

    def _patches(
        self, crop: Crop, score: np.ndarray, description: Description | None
    ) -> Iterator[Patch]:
        marked = resize(crop.marked.astype(np.float32), size_of(score)) > 0
        x0, y0, x1, y1 = crop.box
        width, height = x1 - x0, y1 - y0
        for component, region in regions_in(score, self.threshold, description)[0].items():
            is_large = description or region.area * CROP_PX**2 >= LEAST_PIXELS
            if not (is_large and component.of(marked).any()):
                continue
            if crop.is_rough and _is_line(component, score):  # a near thing has uncovered it
                continue
            own = np.where(score > self.threshold, np.float32(0), score)
            own[component.window][component.inside] = component.of(score)
            left, top, right, bottom = region.box
            box = x0 + left * width, y0 + top * height, x0 + right * width, y0 + bottom * height
            yield Patch(replace(region, box=box, area=region.area * width * height), own, crop.box)


def _with_lines(score: np.ndarray, marked: np.ndarray, proposal: np.ndarray) -> np.ndarray:
    """The models see a crack only in bits, so its best bits speak for all that stood out."""
    score, size = score.copy(), size_of(score)
    best, outline = np.maximum(score, resize(proposal, size)), resize(marked * np.uint8(255), size)
    # The gate's blur has widened it.
    for line in components(cv2.erode(outline, np.ones((3, 3), np.uint8)), 127):
        if _is_line(line, score):
            score[line.window][line.inside] = line.of(score).clip(np.quantile(line.of(best), 0.9))
    return score


def _is_line(component: Component, score: np.ndarray) -> bool:
    scale = CROP_PX / len(score)
    length = scale * math.hypot(*component.inside.shape)
    return (
        length >= SHORTEST_LINE_PX and component.inside.sum() * scale**2 <= length * WIDEST_LINE_PX
    )


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    waiting = iter(items)
    while batch := list(islice(waiting, ACROSS**2)):
        yield batch


def _tile(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Side by side. If they are too few, they repeat."""
    rows = np.arange(ACROSS**2).reshape(ACROSS, ACROSS) % len(parts)
    return np.vstack([np.hstack([parts[index] for index in row]) for row in rows])


def _split(maps: np.ndarray) -> list[np.ndarray]:
    """Undoes `_tile`, for a map or a stack of them."""
    return [part for row in np.split(maps, ACROSS, -2) for part in np.split(row, ACROSS, -1)]
