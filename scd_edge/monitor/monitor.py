"""One camera's memory, fed a frame's codes at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from scd_edge.detection.change import Box
from scd_edge.monitor.cells import grown
from scd_edge.monitor.changes import Changes, OpenChange
from scd_edge.monitor.events import Blindness, CameraEvent, ChangeEvent, Event
from scd_edge.monitor.health import BLURRED_BELOW, Health
from scd_edge.monitor.match import Match, View
from scd_edge.monitor.references import References
from scd_edge.monitor.zones import Zones

LIGHT_SETTLES_S = 1.0
# A thing alters the codes of the cells around it too.
ACCEPTED_MARGIN = 2


@dataclass(frozen=True)
class Verdict:
    """A model's view of the cells. A faint thing's may be neither, and then keep their time."""

    changed: np.ndarray
    calm: np.ndarray


@dataclass(frozen=True)
class Observation:
    time_s: float
    view: View | None  # None only with `blindness`
    blindness: Blindness | None = None
    sharpness: float = 1.0


@dataclass(frozen=True)
class Settled:
    """A frame for the history. Its codes leave out what was only passing."""

    view: View
    unusual: np.ndarray  # the cells that lastingly differ from the reference
    hidden: np.ndarray  # the cells of which this frame tells nothing
    since_s: np.ndarray  # when each cell's present look was first seen


@dataclass(frozen=True)
class Report:
    """What one frame brought, and how things stand after it."""

    events: list[Event] = field(default_factory=list)
    open: list[ChangeEvent] = field(default_factory=list)
    pending: list[Box] = field(default_factory=list)
    blindness: Blindness | None = None
    has_compared: bool = False

    @property
    def status(self) -> str:
        """Never "clear" for a camera that cannot see, or has not yet compared a frame."""
        if self.blindness or not self.has_compared:
            return self.blindness or "learning"
        return "changed" if self.open else "clear"


class Monitor:
    def __init__(
        self,
        judge: Callable[[Match], Verdict],
        references: References,
        changes: Changes,
        zones: Zones,
        health: Health,
    ) -> None:
        self._judge, self.zones, self._health = judge, zones, health
        self.references, self.changes = references, changes
        self.match: Match | None = None  # of the last frame that could be compared
        self._calm = np.zeros_like(zones.watched)
        self._sees = False
        self._new_light_at_s: float | None = None

    def observe(self, seen: Observation) -> Report:
        blindness, changes = (seen.blindness, []) if seen.blindness else self._look(seen)
        self._sees = not blindness and self.match is not None
        if blindness:
            self.changes.hide(seen.time_s)
        health: list[CameraEvent] = self._health.update(seen.time_s, blindness)
        return self.report([*health, *changes])

    def report(self, events: list[Event]) -> Report:
        return Report(
            events=events,
            open=[self.changes.describe(change, "update") for change in self.changes.open.values()],
            pending=self.changes.pending(),
            blindness=self._health.state,
            has_compared=self.match is not None,
        )

    @property
    def drift_xy(self) -> tuple[float, float]:
        """How far the view has moved from the reference, in shares of its sides."""
        (dy, dx), (rows, columns) = self.match.shift if self.match else (0, 0), self._calm.shape
        return -dx / columns, -dy / rows

    def take_up(self, time_s: float, changes: list[OpenChange]) -> list[ChangeEvent]:
        """Go on with changes that were open before. Those that are no longer watched end."""
        self.changes.hide(time_s)
        self.changes.open = {change.id: change for change in changes}
        for change in changes:
            change.zones &= self.zones.names
        unwatched = [change for change in changes if not self.zones.watched[change.cells].any()]
        return [self.changes.end(change, "unwatched") for change in unwatched]

    def accept(self, change_id: str) -> ChangeEvent:
        """Make an open change part of every reference."""
        change = self.changes.open[change_id]
        event = self.changes.end(change, "accepted")
        cells = grown(change.cells, ACCEPTED_MARGIN) & ~self.changes.open_cells
        # Someone may be passing in front of it. Cells beside theirs wait to be learned too.
        steady = ~grown(self.changes.moving, 1)
        self.references.rewrite(cells, self.match if self._sees else None, steady)
        return event

    def settled(self) -> Settled | None:
        """The last frame, if it could be compared."""
        match, changes = self.match, self.changes
        if not (match and self._sees):
            return None
        unusual = changes.stayed | (changes.open_cells & ~self._calm)
        shown = (self._calm | grown(unusual, 1))[..., None]
        return Settled(
            view=View(np.where(shown, match.codes, match.reference), match.aligned.picture),
            unusual=unusual,
            hidden=~self._calm & ~grown(changes.stayed, 1),
            since_s=changes.since_s,
        )

    def _look(self, seen: Observation) -> tuple[Blindness | None, list[ChangeEvent]]:
        assert seen.view is not None
        references = self.references
        if not references.usable:
            references.learn(seen.time_s, seen.view)
            references.sharpness, self.match = seen.sharpness, None
            return (None if references.usable else "unsteady"), []
        if seen.sharpness < BLURRED_BELOW * references.sharpness:
            return "blurred", []
        match = references.match(seen.time_s, seen.view, self.zones.ignored)
        if match.is_mostly_covered:
            return "covered", []
        if match.is_another_view:
            return "moved", []

        verdict = self._judge(match)
        differs = match.comparable & verdict.changed
        self.match, self._calm = match, match.comparable & verdict.calm
        events = self.changes.update(seen.time_s, match, differs, self._calm)
        references.learn(seen.time_s, seen.view, match)
        self._follow_light(seen.time_s, match)
        return None, events

    def _follow_light(self, time_s: float, match: Match) -> None:
        unsure = self.changes.unsure_cells | (match.comparable & ~self._calm)
        if not match.is_new_light:
            self._new_light_at_s = None
            self.references.complete(match, unsure)
        elif self._new_light_at_s is None:
            self._new_light_at_s = time_s
        elif time_s - self._new_light_at_s >= LIGHT_SETTLES_S:
            self.references.add(time_s, match, unsure)
            # The references may have been renumbered, and the newest now fits best.
            self.match = replace(match, index=len(self.references) - 1)
            self._new_light_at_s = None
