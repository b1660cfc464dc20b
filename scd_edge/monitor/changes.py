"""The changes that are open in one view, and the events that tell of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from scd_edge.detection.regions import Box
from scd_edge.inference.spec import Direction, Label
from scd_edge.monitor.cells import box_around, resampled, shifted
from scd_edge.monitor.events import ChangeEvent, EndReason, new_id
from scd_edge.monitor.timers import CLOCK_SLACK_S
from scd_edge.monitor.zones import Zones

GROWTH_FOR_UPDATE = 1.3


@dataclass
class OpenChange:
    SAVED = ("opened_at_s", "grown_at_s", "judged_at_s", "shown_at_s", "announced_cells")

    cells: np.ndarray
    since_s: float
    direction: Direction | None
    label: Label | None
    confidence: float | None
    may_count_in: set[str]  # the zones whose threshold, labels and directions it meets
    picture: np.ndarray | None = None  # a frame that showed it; None after a restart
    opened_at_s: float = -np.inf
    judged_at_s: float = -np.inf
    shown_at_s: float = -np.inf  # when `picture` was taken
    grown_at_s: float = -np.inf
    id: str = field(default_factory=new_id)
    zones: set[str] = field(default_factory=set)
    announced_cells: int = 0
    is_swapped: bool = False


class OpenChanges:
    """Their cells are on the reference's grid, and their boxes in the frame's."""

    SAVED = ("_now_at_s",)

    def __init__(self, camera: str, preset: int, zones: Zones) -> None:
        self._camera, self._preset, self._zones = camera, preset, zones
        self.by_id: dict[str, OpenChange] = {}
        self._now_at_s, self.shift = 0.0, (0, 0)

    def __iter__(self) -> Iterator[OpenChange]:
        return iter(list(self.by_id.values()))

    @property
    def cells(self) -> np.ndarray:
        return np.logical_or.reduce([np.zeros_like(self._zones.watched), *(c.cells for c in self)])

    def advance(self, time_s: float) -> None:
        self._now_at_s = time_s

    def add(self, change: OpenChange) -> None:
        self.by_id[change.id] = change

    def news(self) -> Iterator[ChangeEvent]:
        """For each that is new, has grown, was swapped, or counts in a further zone."""
        for change in self:
            count, age_s = int(change.cells.sum()), self._now_at_s - change.since_s + CLOCK_SLACK_S
            zones = self._zones.reporting(change.cells, age_s) & change.may_count_in
            has_grown = count >= GROWTH_FOR_UPDATE * change.announced_cells
            if has_grown or change.is_swapped or zones - change.zones:
                change.zones |= zones
                yield self._describe(change, "update" if change.announced_cells else "new")
                change.announced_cells, change.is_swapped = count, False

    def end(self, change: OpenChange, reason: EndReason) -> ChangeEvent:
        del self.by_id[change.id]
        return self._describe(change, "end", reason)

    def events(self) -> list[ChangeEvent]:
        return [self._describe(change, "update") for change in self]

    def resume(self, events: Sequence[ChangeEvent]) -> list[ChangeEvent]:
        """Go on with changes that were open before. Those that are no longer watched end."""
        watched = self._zones.watched
        for event in events:
            cells, words = resampled(event.cells, watched.shape), (event.direction, event.label)
            wanted = self._zones.wanting(*words)
            change = OpenChange(cells, event.since, *words, event.confidence, wanted, id=event.id)
            change.zones = {*event.zones, ""} & self._zones.names
            change.announced_cells = int(cells.sum())
            self.add(change)
        return [self.end(change, "unwatched") for change in self if not watched[change.cells].any()]

    def box(self, cells: np.ndarray) -> Box:
        in_frame = shifted(cells, -self.shift[0], -self.shift[1])
        return box_around(in_frame if in_frame.any() else cells)

    def _describe(
        self,
        change: OpenChange,
        type_: Literal["new", "update", "end"],
        reason: EndReason | None = None,
    ) -> ChangeEvent:
        head = type_, change.id, self._camera, change.since_s, self._now_at_s
        zones = tuple(sorted(change.zones - {""}))
        place = self.box(change.cells), float(change.cells.mean()), zones
        words = change.direction, change.label, change.confidence
        return ChangeEvent(*head, *place, reason, change.cells, *words, self._preset)
