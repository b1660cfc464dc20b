"""What two videos of one route add to a survey: a thing passes through several frames."""

from bisect import bisect
from collections.abc import Mapping
from itertools import groupby, pairwise

import numpy as np

from scd_edge.detection.alignment.fit import Fit
from scd_edge.detection.alignment.landmarks import CELL_PX, LEAST_LANDMARKS, TOLERANCE_PX, Landmarks
from scd_edge.detection.regions import Region
from scd_edge.io.images import size_of
from scd_edge.survey.inputs import Shot
from scd_edge.survey.pairing import SURE_LANDMARKS
from scd_edge.survey.rows import Row

Codes = Mapping[Shot, np.ndarray]
SLACK = 0.03  # of the frame: a near thing moves further than the view does


def mark_repeats(rows: list[Row], codes: Codes) -> None:
    """Follow each region into the next changed frame. Its largest sighting stands for the rest."""
    changed = [row for row in rows if row.result.regions]
    things = {(row.shot, n): [(row, n)] for row in changed for n in range(len(row.result.regions))}
    for last, row in pairwise(changed):
        here, there = (Landmarks.of(codes[each.shot]) for each in (row, last))
        fit, size = Fit.of(*here.matches(there), TOLERANCE_PX), size_of(codes[row.shot])
        size = CELL_PX * size[0], CELL_PX * size[1]
        if len(fit.points) < LEAST_LANDMARKS or not fit.is_a_view(size):
            continue
        for index, region in enumerate(row.result.regions):
            corners = (np.reshape(region.box, (2, 2)) * size).astype(np.float32)
            box = fit.through(corners) / size
            for number, earlier in enumerate(last.result.regions):
                if _is_one_thing(region, box, earlier):
                    things[row.shot, index] = things[last.shot, number]
                    things[row.shot, index].append((row, index))
                    break
    for sightings in things.values():
        best, _ = max(sightings, key=lambda seen: seen[0].result.regions[seen[1]].area)
        for row, index in sightings:
            if row is not best:
                row.repeats[index] = best.shot


def missed_stretches(earlier: list[Shot], rows: list[Row], codes: Codes) -> list[list[Shot]]:
    """The runs of earlier frames whose views no later frame shows."""
    partners = {row.before: row.shot for row in rows if row.before and row.shot in codes}
    used = [(index, partners[shot]) for index, shot in enumerate(earlier) if shot in partners]

    def is_missed(index: int) -> bool:
        if earlier[index] in partners or earlier[index] not in codes:
            return False
        at, own = bisect(used, index, key=lambda item: item[0]), Landmarks.of(codes[earlier[index]])
        beside = (Landmarks.of(codes[later]) for _, later in used[max(0, at - 1) : at + 1])
        return all(own.count_in(other) < SURE_LANDMARKS for other in beside)

    runs = groupby(range(len(earlier)), is_missed)
    return [[earlier[index] for index in run] for missed, run in runs if missed]


def _is_one_thing(region: Region, box: np.ndarray, earlier: Region) -> bool:
    """`box` is the region's two corners, as they lie in the earlier region's frame."""
    start, end = np.reshape(earlier.box, (2, 2))
    touches = (box[0] - SLACK < end).all() and (start < box[1] + SLACK).all()
    return bool(touches and {region.direction, earlier.direction} != {"appeared", "removed"})
