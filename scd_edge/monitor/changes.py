"""From changed cells to events: one when a change has stayed, and one when it is undone."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from scd_edge.change import Box
from scd_edge.monitor.cells import box_around, grown, is_solid, patches, shifted
from scd_edge.monitor.events import ChangeEvent, new_id
from scd_edge.monitor.put_back import PutBack
from scd_edge.monitor.references import Match
from scd_edge.monitor.stillness import Held, Stillness

# A thing is seldom put back exactly, so an event ends when this much of it is back, or nearly.
RESTORED_SHARE = 0.7
GROWTH_FOR_UPDATE = 1.3
LONGEST_WAIT_TO_END_S = 5.0
CLOCK_SLACK_S = 1e-6


@dataclass
class OpenChange:
    cells: np.ndarray
    since_s: float
    opened_s: float
    id: str = field(default_factory=new_id)
    announced_cells: int = 0
    restored_at_s: float | None = None


class Changes:
    """Works on the reference's grid, and reports boxes in the frame's."""

    def __init__(self, codes_shape: tuple[int, ...], dwell_s: float, min_area: float) -> None:
        self._dwell_s = dwell_s
        self._min_cells = max(1, round(min_area * codes_shape[0] * codes_shape[1]))
        self._stillness = Stillness(codes_shape, patience_s=dwell_s / 2)
        self._open: list[OpenChange] = []
        self._pending = np.zeros(codes_shape[:2], bool)
        self._put_back = PutBack(codes_shape[:2])
        self._time_s, self._shift = 0.0, (0, 0)

    @property
    def open_cells(self) -> np.ndarray:
        return np.any([np.zeros_like(self._pending), *(c.cells for c in self._open)], axis=0)

    @property
    def unsure_cells(self) -> np.ndarray:
        """Those of open changes, and of any that might become one."""
        return self.open_cells | self._stillness.remembered

    def open(self) -> list[ChangeEvent]:
        return [self._event("update", change) for change in self._open]

    def pending(self) -> list[Box]:
        """Boxes around what has changed and stopped moving, but has not yet stayed long enough."""
        cells = self._pending & ~grown(self.open_cells, 1)
        return [self._box(patch) for patch in patches(cells, cells) if self._counts(patch)]

    def update(
        self, time_s: float, match: Match, changed: np.ndarray, restored: np.ndarray
    ) -> list[ChangeEvent]:
        """`changed` cells differ from the reference and `restored` ones plainly match it."""
        self._time_s, self._shift = time_s, match.shift
        events = self._end_restored(match, restored)
        excused = self._put_back.excused(time_s, match, changed)
        changed, restored = changed & ~excused, restored | excused
        # Seeing the background again is no occlusion: whatever stood there has gone.
        self._stillness.forget(restored)
        held = self._stillness.update(time_s, match.codes, changed)
        self._pending = changed & (held.seen_s >= min(1.0, self._dwell_s / 2))
        self._gather(changed, held)
        for change in self._open:
            count = int(change.cells.sum())
            if count >= GROWTH_FOR_UPDATE * change.announced_cells:
                events.append(self._event("update" if change.announced_cells else "new", change))
                change.announced_cells = count
        return events

    def hide(self, time_s: float) -> None:
        """While the camera cannot see, everything is hidden, and nothing gains time."""
        self._stillness.pass_time(time_s)
        self._pending[:] = False

    def _end_restored(self, match: Match, restored: np.ndarray) -> list[ChangeEvent]:
        events = []
        for change in list(self._open):
            share = restored[change.cells].mean()
            # A thin thing on a ledge looks like a nudged ledge, but never partly restored.
            if share > 0.1 and is_solid(change.cells):
                share = (restored | match.nudged)[change.cells].mean()
            if share < RESTORED_SHARE:
                change.restored_at_s = None
                continue
            if change.restored_at_s is None:
                change.restored_at_s = self._time_s
            if self._time_s - change.restored_at_s >= min(self._dwell_s / 2, LONGEST_WAIT_TO_END_S):
                events.append(self._event("end", change))
                self._open = [other for other in self._open if other is not change]
                self._put_back.add(self._time_s, change.cells)
        return events

    def _gather(self, changed: np.ndarray, held: Held) -> None:
        """Give cells that have stayed to the open change that they belong to, or to a new one."""
        age_s = self._time_s - held.since_s + CLOCK_SLACK_S
        unclaimed = changed & ~self.open_cells
        stayed = unclaimed & (age_s >= self._dwell_s) & (held.seen_s >= self._dwell_s / 2)
        if not stayed.any():
            return
        for patch in patches(unclaimed, touching=stayed):
            # The still feet of someone who fidgets are not an object. But a box beside a busy
            # road is one, so the wait for the rest of the patch to settle has an end.
            if stayed[patch].mean() < 0.5 and age_s[patch & stayed].max() < 2 * self._dwell_s:
                continue
            cells = patch & stayed
            since_s = float(np.median(held.since_s[cells]))
            if owner := self._owner(cells, since_s):
                owner.cells = owner.cells | cells
            elif self._counts(cells):
                self._open.append(OpenChange(cells, since_s, self._time_s))

    def _owner(self, cells: np.ndarray, since_s: float) -> OpenChange | None:
        """An open change's fringe and latecomers are its own; a solid later arrival is not."""
        solid = is_solid(cells)
        around = grown(cells, 3)
        for change in self._open:
            if (around & change.cells).any() and not (solid and since_s > change.opened_s):
                return change
        return None

    def _counts(self, cells: np.ndarray) -> bool:
        return cells.sum() >= self._min_cells and not self._put_back.is_sliver(cells)

    def _box(self, cells: np.ndarray) -> Box:
        in_frame = shifted(cells, -self._shift[0], -self._shift[1])
        return box_around(in_frame if in_frame.any() else cells)

    def _event(self, type_: Literal["new", "update", "end"], change: OpenChange) -> ChangeEvent:
        box, area = self._box(change.cells), float(change.cells.mean())
        return ChangeEvent(type_, change.id, change.since_s, self._time_s, box, area)
