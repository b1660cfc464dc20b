"""From changed cells to events: one when a change has stayed, and one when it is undone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from scd_edge.detection.regions import Box
from scd_edge.monitor.cells import box_around, grown, is_solid, patches, resampled, shifted
from scd_edge.monitor.doubt import Doubt, may_still_be_there
from scd_edge.monitor.events import ChangeEvent, EndReason, new_id
from scd_edge.monitor.match import Match
from scd_edge.monitor.put_back import PutBack
from scd_edge.monitor.stillness import Held, Stillness
from scd_edge.monitor.zones import Zones

# A thing is seldom put back exactly, so an event ends when this much of it is back, or nearly.
RESTORED_SHARE = 0.7
GROWTH_FOR_UPDATE = 1.3
LONGEST_WAIT_TO_END_S = 5.0
CLOCK_SLACK_S = 1e-6


@dataclass
class OpenChange:
    SAVED = ("opened_s", "announced_cells", "restored_at_s", "look")

    cells: np.ndarray
    since_s: float
    opened_s: float
    id: str = field(default_factory=new_id)
    zones: set[str] = field(default_factory=set)
    announced_cells: int = 0
    restored_at_s: float | None = None
    look: np.ndarray | None = None  # the codes of a frame that showed it


class Tracker:
    """Works on the reference's grid, and reports boxes in the frame's."""

    SAVED = (
        *("_stillness", "_put_back", "_doubt", "_time_s", "_shift"),
        *("moving", "_pending", "stayed", "since_s"),
    )

    def __init__(self, camera: str, codes_shape: tuple[int, ...], zones: Zones) -> None:
        self._camera, self._zones = camera, zones
        self._stillness = Stillness(codes_shape, patience_s=zones.dwell_s / 2)
        self.open: dict[str, OpenChange] = {}
        # Changed cells: those that have not settled, that have, and that have stayed their time.
        self.moving, self._pending, self.stayed = np.zeros((3, *codes_shape[:2]), bool)
        self.since_s = np.zeros(codes_shape[:2])
        self._put_back, self._doubt = PutBack(codes_shape[:2]), Doubt(codes_shape)
        self._time_s, self._shift = 0.0, (0, 0)

    @property
    def open_cells(self) -> np.ndarray:
        return np.any([np.zeros_like(self.moving), *(c.cells for c in self.open.values())], axis=0)

    @property
    def unsure_cells(self) -> np.ndarray:
        """Those of open changes, and of any that might become one."""
        return self.open_cells | self._stillness.remembered

    def pending(self) -> list[Box]:
        """Boxes around what has changed and stopped moving, but has not yet stayed long enough."""
        if not self._pending.any():
            return []
        cells = self._pending & ~grown(self.open_cells, 1)
        return [self._box(patch) for patch in patches(cells, cells) if self._counts(patch)]

    def update(
        self, time_s: float, match: Match, changed: np.ndarray, restored: np.ndarray
    ) -> list[ChangeEvent]:
        """`changed` cells differ from the reference and `restored` ones plainly match it."""
        self._time_s, self._shift = time_s, match.shift
        self._doubt.update(time_s, match, changed, restored)
        events = self._end_restored(match, restored)
        excused = self._put_back.excused(time_s, match, changed)
        changed, restored = changed & ~excused, restored | excused
        # Seeing the background again is no occlusion: whatever stood there has gone.
        self._stillness.forget(restored)
        held = self._stillness.update(time_s, match.codes, changed)
        dwell_s, age_s = self._zones.dwell_s, time_s - held.since_s + CLOCK_SLACK_S
        self.since_s = held.since_s
        self.moving = changed & (held.seen_s < np.minimum(1.0, dwell_s / 2))
        self.stayed = changed & (age_s >= dwell_s) & (held.seen_s >= dwell_s / 2)
        self._pending = changed & ~self.moving & self._zones.watched
        self._gather(match, changed, held)
        for change in self.open.values():
            count = int(change.cells.sum())
            zones = self._zones.reporting(change.cells, time_s - change.since_s + CLOCK_SLACK_S)
            if count >= GROWTH_FOR_UPDATE * change.announced_cells or zones - change.zones:
                change.zones |= zones
                events.append(self._describe(change, "update" if change.announced_cells else "new"))
                change.announced_cells, change.look = count, None
            if change.look is None and self.stayed[change.cells].mean() > 0.5:
                change.look = match.codes
        return events

    def hide(self, time_s: float) -> None:
        """While the camera cannot see, everything is hidden, and nothing gains time."""
        self._time_s = time_s
        self._stillness.pass_time(time_s)
        self._pending = np.zeros_like(self._pending)

    def end(self, change: OpenChange, reason: EndReason) -> ChangeEvent:
        del self.open[change.id]
        return self._describe(change, "end", reason)

    def end_all(self, reason: EndReason) -> list[ChangeEvent]:
        return [self.end(change, reason) for change in list(self.open.values())]

    def open_events(self) -> list[ChangeEvent]:
        return [self._describe(change, "update") for change in self.open.values()]

    def resume(self, time_s: float, events: Sequence[ChangeEvent]) -> list[ChangeEvent]:
        """Go on with changes that were open before. Those that are no longer watched end."""
        self.hide(time_s)
        watched = self._zones.watched
        for event in events:
            cells = resampled(event.cells, watched.shape)
            zones = {*event.zones, ""} & self._zones.names
            # It opened before anything that will be seen now, whatever the clock said then.
            change = OpenChange(cells, event.since, -np.inf, event.id, zones, int(cells.sum()))
            self.open[event.id] = change
        unwatched = [change for change in self.open.values() if not watched[change.cells].any()]
        return [self.end(change, "unwatched") for change in unwatched]

    def _describe(
        self,
        change: OpenChange,
        type_: Literal["new", "update", "end"],
        reason: EndReason | None = None,
    ) -> ChangeEvent:
        box, area = self._box(change.cells), float(change.cells.mean())
        zones = tuple(sorted(change.zones - {""}))
        head = type_, change.id, self._camera, change.since_s, self._time_s
        return ChangeEvent(*head, box, area, zones, reason, change.cells)

    def _end_restored(self, match: Match, restored: np.ndarray) -> list[ChangeEvent]:
        events = []
        for change in list(self.open.values()):
            cells = change.cells & match.comparable
            share = restored[cells].mean() if cells.any() else 0
            # A thin thing on a ledge looks like a nudged ledge, but never partly restored.
            if share > 0.1 and is_solid(cells):
                share = (restored | match.nudged)[cells].mean()
            if share < RESTORED_SHARE or may_still_be_there(match, cells, change.look):
                change.restored_at_s = None
                continue
            if change.restored_at_s is None:
                change.restored_at_s = self._time_s
            wait_s = min(self._zones.dwell_s[cells].min() / 2, LONGEST_WAIT_TO_END_S)
            if self._time_s - change.restored_at_s >= wait_s:
                events.append(self.end(change, "restored"))
                self._put_back.add(self._time_s, change.cells)
        return events

    def _gather(self, match: Match, changed: np.ndarray, held: Held) -> None:
        """Give cells that have stayed to the open change that they belong to, or to a new one."""
        unclaimed = changed & self._zones.watched & ~self.open_cells
        stayed = unclaimed & self.stayed
        if not stayed.any():
            return
        age_s = self._time_s - held.since_s + CLOCK_SLACK_S
        overdue = stayed & (age_s >= 2 * self._zones.dwell_s)
        for patch in patches(unclaimed, touching=stayed):
            # The still feet of someone who fidgets are not an object. But a box beside a busy
            # road is one, so the wait for the rest of the patch to settle has an end.
            if stayed[patch].mean() < 0.5 and not overdue[patch].any():
                continue
            cells = patch & stayed
            since_s = float(np.median(held.since_s[cells]))
            if not self._doubt.is_convincing(match, patch):
                self._pending &= ~patch
                self.stayed &= ~patch
            elif owner := self._owner(cells, since_s):
                owner.cells = owner.cells | cells
            elif self._counts(cells, self._time_s - since_s + CLOCK_SLACK_S):
                change = OpenChange(cells, since_s, self._time_s)
                self.open[change.id] = change

    def _owner(self, cells: np.ndarray, since_s: float) -> OpenChange | None:
        """An open change's fringe and latecomers are its own; a solid later arrival is not."""
        solid = is_solid(cells)
        around = grown(cells, 3)
        for change in self.open.values():
            if (around & change.cells).any() and not (solid and since_s > change.opened_s):
                return change
        return None

    def _counts(self, cells: np.ndarray, age_s: float = np.inf) -> bool:
        return bool(self._zones.reporting(cells, age_s)) and not self._put_back.is_sliver(cells)

    def _box(self, cells: np.ndarray) -> Box:
        in_frame = shifted(cells, -self._shift[0], -self._shift[1])
        return box_around(in_frame if in_frame.any() else cells)
