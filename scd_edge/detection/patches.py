"""Small changes that were found at finer scales, and how they join those of the whole view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scd_edge.detection.regions import Box, Component, Region, enclosing, joined_components


@dataclass(frozen=True, eq=False)
class Patch:
    region: Region  # in the whole photo
    score: np.ndarray  # in which nothing else is over the threshold
    box: Box  # where the score lies in the photo

    def coverage(self, shape: tuple[int, ...], threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """The flat indices of the cells that it touches in a coarse grid, and its share of each."""
        (x0, y0, x1, y1), (height, width) = self.box, self.score.shape
        rows, columns = np.nonzero(self.score > threshold)
        rows = ((y0 + (y1 - y0) * (rows + 0.5) / height) * shape[0]).astype(int)
        columns = ((x0 + (x1 - x0) * (columns + 0.5) / width) * shape[1]).astype(int)
        cells, counts = np.unique(rows * shape[1] + columns, return_counts=True)
        return cells, counts / len(rows) * self.region.area * shape[0] * shape[1]


def merged(
    broad: dict[Component, Region], score: np.ndarray, patches: Sequence[Patch], threshold: float
) -> tuple[list[Region], np.ndarray]:
    """Regions in which what nearly touches is one, and the coarse score with the patches in it."""
    if not patches:
        return list(broad.values()), score
    score, covered = score.copy(), (score > threshold).astype(np.float32)
    anchors = [_anchor(component, score.shape) for component in broad]
    for patch in patches:
        cells, shares = patch.coverage(score.shape, threshold)
        covered.flat[cells] = np.maximum(covered.flat[cells], shares)
        filled = cells[shares >= 0.5]
        score.flat[filled] = np.maximum(score.flat[filled], patch.score.max())
        anchors.append(cells[0])
    groups, numbers = list(joined_components(covered, 0)), np.zeros(score.shape, int)
    for number, group in enumerate(groups):
        numbers[group.window][group.inside] = number
    members: list[list[Region]] = [[] for _ in groups]
    for anchor, region in zip(
        anchors, [*broad.values(), *(p.region for p in patches)], strict=True
    ):
        members[numbers.flat[anchor]].append(region)
    regions = [
        replace(
            max(parts, key=lambda region: region.area),
            box=enclosing(region.box for region in parts),
            area=group.of(covered).sum().item() / covered.size,
            confidence=max(region.confidence for region in parts),
        )
        for group, parts in zip(groups, members, strict=True)
        if parts
    ]
    return regions, score


def _anchor(component: Component, shape: tuple[int, ...]) -> int:
    """The flat index of one of its pixels."""
    rows, columns = component.window
    return rows.start * shape[1] + columns.start + int(component.inside[0].argmax())
