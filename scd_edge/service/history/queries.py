"""The questions that a history answers."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from scd_edge import hamming
from scd_edge.detection.change import Change
from scd_edge.detection.regions import Box
from scd_edge.errors import InputError
from scd_edge.io.images import require_same_shape, resize, size_of
from scd_edge.monitor.cells import box_around, cells_in, grown, resampled
from scd_edge.monitor.packing import unpack_cells
from scd_edge.service.history.encoders import Encoders
from scd_edge.service.store.coverage import STORE_EVERY_S
from scd_edge.service.store.database import Database
from scd_edge.service.store.moments import Moment, Moments

# A step counts in a region if it covers this many cells of it, or half of a smaller region.
MIN_STEP_CELLS = 4


@dataclass(frozen=True)
class Step:
    """A change between two moments in a row."""

    last_unchanged: float
    first_changed: float
    box: Box
    share: float  # of the region that was asked about
    recorded: float  # the later moment's date, by when the change had stayed


class History:
    def __init__(self, database: Database) -> None:
        assert database.folder is not None
        self._table, self._encoders = Moments(database), Encoders(database.folder)
        self._folder, self._with_copies = database.folder, self._table.all()

    @cached_property
    def moments(self) -> list[Moment]:
        """In the order in which they were recorded."""
        if moments := [moment for moment in self._with_copies if moment.began is not None]:
            return moments
        raise InputError(f"{self._folder} holds no history yet; let scd-run watch")

    @property
    def is_empty(self) -> bool:
        return not self._with_copies

    def steps(self, region: Box) -> list[Step]:
        """When this region changed. Each step was worked out from codes as it was recorded."""
        stored, moments, steps = self._table.steps(), self.moments, []
        cells_asked = cache(partial(cells_in, region))
        for index, moment in enumerate(moments):
            if not index or moment.number not in stored or (began := moment.began) is None:
                continue
            asked = cells_asked(moment.shape)
            cells = unpack_cells(stored[moment.number], asked.shape) & asked
            count, of = np.count_nonzero(cells), np.count_nonzero(asked)
            if count >= min(MIN_STEP_CELLS, of / 2):
                earlier = (moments[i].time for i in range(index - 1, -1, -1))
                unchanged = next((time for time in earlier if time < began), moments[0].time)
                box, share = box_around(cells), float(count / of)
                steps.append(Step(unchanged, began, box, share, moment.time))
        return steps

    def difference(self, one_time: float, other_time: float) -> tuple[Moment, Moment, Change]:
        """What differs between the last moments at or before two times."""
        first, last = (self.moments[i] for i in sorted(map(self._index_at, (one_time, other_time))))
        if first is last:
            raise InputError(
                "the history has no moment between those dates; give dates further apart"
            )
        size, threshold = (2 * last.columns, 2 * last.rows), self._threshold(last)
        scores = [
            resize(self._score(start, end), size) * (threshold / self._threshold(start))
            for start, end in self._stretches(first, last)
        ]
        # Where copies are missing, a thing that came in one stretch and went in the next is seen
        # twice. A place that matched its reference at both dates is as it was.
        twice = grown((np.array(scores) > threshold).sum(0) > 1, 4)
        unusual = [resampled(self._table.unusual(end), twice.shape) for end in (first, last)]
        undone = twice & ~grown(unusual[0] | unusual[1], 2)
        return first, last, Change(np.max(scores, axis=0) * ~undone, size, threshold)

    def most_like(self, picture: np.ndarray, region: Box, count: int) -> list[tuple[Moment, float]]:
        """The moments nearest to a picture within a region, with their share of differing bits."""
        require_same_shape(self.moments[-1].shape[::-1], size_of(picture))
        queries, found = {}, []
        for moment in self.moments:
            if moment.kind not in queries:
                asked = cells_in(region, moment.shape)
                window = tuple(slice(axis.min(), axis.max() + 1) for axis in asked.nonzero())
                queries[moment.kind] = (
                    window,
                    self._encoders.encode(picture, moment)[window].ravel(),
                )
            window, query = queries[moment.kind]
            bits = hamming.distance(self._table.codes(moment)[window].ravel(), query)
            found.append((moment, float(bits) / (8 * query.size)))
        return sorted(found, key=lambda item: item[1])[:count]

    def _stretches(self, first: Moment, last: Moment) -> Iterator[tuple[Moment, Moment]]:
        """Pairs in like codes that span these two. Each goes as far as its codes, or copies, do."""
        span = [m for m in self._with_copies if m.number >= first.number]
        span = [m for m in span if m.number <= last.number or m.time == last.time]
        start: Moment | None = first
        while start:
            end = next(moment for moment in reversed(span) if moment.kind == start.kind)
            yield start, end
            # The next starts from the frame at which this one ended.
            later = (m for m in span if m.began is not None and m.kind != end.kind)
            start = next((m for m in later if m.number > end.number or m.time == end.time), None)
            span = [moment for moment in span if moment.kind != end.kind]

    def _score(self, start: Moment, end: Moment) -> np.ndarray:
        codes = self._table.codes(start), self._table.codes(end)
        score = self._encoders.detector(start.encoder).backend.compare(*codes)
        # Elsewhere, only the light can differ.
        suspects = self._table.unusual(start)
        for step in self._table.steps(start.number, end.number).values():
            suspects = suspects | unpack_cells(step, start.shape)
        return score * grown(suspects, 1).repeat(2, 0).repeat(2, 1)

    def _threshold(self, moment: Moment) -> float:
        return self._encoders.detector(moment.encoder).threshold

    def _index_at(self, time: float) -> int:
        order = sorted(range(len(self.moments)), key=lambda index: self.moments[index].time)
        place = bisect_right(order, time, key=lambda index: self.moments[index].time)
        return order[max(place - 1, 0)]


def unwatched(
    database: Database, start: float, end: float, last_frame: float
) -> list[tuple[float, float]]:
    """The spans of a period in which nothing was watching a camera."""
    spans = database.select("began, ended", "watched", "ORDER BY number")
    # The end of the span that is going on is stored only now and then.
    if spans and 0 < last_frame - spans[-1][1] <= STORE_EVERY_S:
        spans[-1] = spans[-1][0], last_frame
    gaps, covered = [], start
    for began, ended in sorted([*spans, (end, end)]):
        if covered < min(began, end):
            gaps.append((covered, min(began, end)))
        covered = max(covered, ended)
    return gaps
