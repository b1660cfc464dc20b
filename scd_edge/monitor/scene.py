"""All that a monitor knows of one view: its references, its zones, and the changes in it."""

from dataclasses import dataclass, replace

import numpy as np

from scd_edge.detection.regions import Box
from scd_edge.monitor.areas import zones_on_grid
from scd_edge.monitor.cells import grown, patches
from scd_edge.monitor.changes import OpenChange, OpenChanges
from scd_edge.monitor.events import ChangeEvent
from scd_edge.monitor.learner import Learner
from scd_edge.monitor.match import Match, View
from scd_edge.monitor.models import ModelPair
from scd_edge.monitor.references import Look, References
from scd_edge.monitor.settings import MonitorSettings
from scd_edge.monitor.shifts import NUDGE_CELLS, farthest, locate_far, locate_near
from scd_edge.monitor.timers import Cells, Timers
from scd_edge.monitor.tracking import Frame, Tracker

LIGHT_SETTLES_S = 1.0
# A thing alters the codes of the cells around it too.
MARGIN = 2


@dataclass(frozen=True)
class Settled:
    """A frame for the history. Its codes leave out what was only passing."""

    view: View
    unusual: np.ndarray  # the cells that lastingly differ from the reference
    hidden: np.ndarray  # the cells of which this frame tells nothing
    since_s: np.ndarray  # when each cell's present look was first seen


class SceneModel:
    SAVED = ("learner", "timers", "tracker", "changes", "_new_light_at_s", "seen_at_s")

    def __init__(
        self,
        name: str,
        references: References,
        settings: MonitorSettings,
        models: ModelPair,
        preset: int = 0,
    ) -> None:
        self.references, self._models, shape = references, models, references.codes_shape
        self.zones = zones_on_grid(settings, shape, models.judge.threshold, preset)
        self.learner = Learner(references)
        self.timers = Timers(shape, references.limits, self.zones.dwell_s)
        self.changes = OpenChanges(name, preset, self.zones)
        self.tracker = Tracker(self.changes, references, models.judge, self.zones, self.timers)
        # A privacy mask stays put in the frame, and its margin covers a nudge and no more.
        self._reach = NUDGE_CELLS if settings.privacy else farthest(shape)
        self.match: Match | None = None  # of the last frame that could be compared
        self._cells: Cells | None = None  # None if that was not the last frame of all
        self._revision = 0  # of the references, when it was matched
        self._new_light_at_s, self.seen_at_s = np.inf, -np.inf

    def learn(self, time_s: float, view: View, sharpness: float) -> bool:
        """Build the first reference. Returns whether enough of it is known to start comparing."""
        self.learner.update(time_s, view)
        self.references.sharpness, self.seen_at_s = sharpness, time_s
        self.match = self._cells = None
        return self.references.usable

    def compare(self, time_s: float, view: View) -> Match:
        """Find the nearest reference and shift. A far shift is sought if a near one is vague."""
        references, ignored = self.references, self.zones.ignored
        grids = view.codes, references.codes, ignored
        found = locate_near(*grids, self.changes.shift)
        if found.is_vague and self._reach > NUDGE_CELLS:
            found = locate_far(*grids) or found
        if max(map(abs, found.shift)) > self._reach:
            found = locate_near(*grids, (0, 0))
        return references.match(time_s, view, found, ignored)

    def update(self, time_s: float, view: View, match: Match) -> list[ChangeEvent]:
        changed = self._models.propose(match.reference.codes, match.codes) & match.comparable
        self.match, self.changes.shift = match, match.shift
        self._revision = self.references.revision
        self.learner.update(time_s, view, match.index, match.shift)
        return self._track(time_s, match, changed)

    @property
    def can_repeat(self) -> bool:
        """Whether the last frame, shown again, would be compared just as it was."""
        references = self.references
        is_learning = self._new_light_at_s < np.inf or self.learner.is_learning
        return bool(self._cells) and self._revision == references.revision and not is_learning

    @property
    def is_calm(self) -> bool:
        """Whether nothing moves or is being learned, and no change seems to have just gone."""
        if not ((cells := self._cells) and self.can_repeat):
            return False
        return not (cells.moving | (self.changes.cells & cells.calm & ~cells.settled)).any()

    @property
    def next_due_s(self) -> float:
        """When the first of the changed cells that wait will have stayed for its dwell time."""
        if not (cells := self._cells):
            return np.inf
        due_s = cells.since_s + self.zones.dwell_s
        waiting = cells.changed & ~cells.moving & self.zones.watched & (due_s > self.seen_at_s)
        return float(due_s[waiting].min(initial=np.inf))

    def repeat(self, time_s: float) -> list[ChangeEvent]:
        """Let time pass on the last frame."""
        assert self.match and self._cells
        if self._cells.changed.any() or self.changes.by_id:
            return self._track(time_s, self.match, self._cells.changed)
        self.seen_at_s = time_s
        return []

    def hide(self, time_s: float) -> None:
        """While the camera cannot see this view, nothing in it gains time or loses it."""
        self._cells = None
        self.timers.stillness.pause()
        self.changes.advance(time_s)

    def accept(self, change: OpenChange) -> ChangeEvent:
        """Make an open change part of every reference."""
        event = self.changes.end(change, "accepted")
        self._rewrite(change.cells)
        return event

    def dismiss(self, change: OpenChange) -> ChangeEvent:
        """Keep how an open change looks as a second normal look of its place."""
        picture = change.picture
        if picture is None and self.match:
            picture = self.match.aligned.picture
        if picture is not None:
            self.references.dismiss(Look(picture, grown(change.cells, MARGIN)))
        return self.changes.end(change, "dismissed")

    def pending(self) -> list[Box]:
        """Boxes around what has changed and stopped moving, but has not yet stayed long enough."""
        if not ((cells := self._cells) and cells.changed.any()):
            return []
        waiting = cells.changed & ~cells.moving & self.zones.watched
        waiting &= ~grown(self.changes.cells | self.tracker.passed_over(cells), 1)
        found = patches(waiting, waiting) if waiting.any() else ()
        return [self.changes.box(patch) for patch in found if self.zones.reporting(patch)]

    def picture_before(self, cells: np.ndarray) -> np.ndarray | None:
        if not (match := self.match):
            return None
        (index,) = self.references.nearest(match, cells, 1)
        return match.under_frame(self.references.look(index).picture)

    @property
    def drift_xy(self) -> tuple[float, float]:
        """How far the view has moved from the reference, in shares of its sides."""
        (dy, dx), (rows, columns) = self.changes.shift, self.zones.watched.shape
        return -dx / columns, -dy / rows

    def settled(self) -> Settled | None:
        """The last frame, if it could be compared."""
        if not ((match := self.match) and (cells := self._cells)):
            return None
        stayed = cells.stayed & ~self.tracker.passed_over(cells)
        unusual = stayed | (self.changes.cells & ~cells.calm)
        shown = (cells.calm | grown(unusual, 1))[..., None]
        return Settled(
            view=View(np.where(shown, match.codes, match.reference.codes), match.aligned.picture),
            unusual=unusual,
            hidden=~cells.calm & ~grown(stayed, 1),
            since_s=np.where(cells.changed, cells.since_s, self.seen_at_s),
        )

    def _track(self, time_s: float, match: Match, changed: np.ndarray) -> list[ChangeEvent]:
        self.seen_at_s = time_s
        self.changes.advance(time_s)
        cells = self.timers.update(time_s, match.codes, changed, match.comparable & ~changed)
        self._cells, guessed = cells, self.learner.guessed
        outcome = self.tracker.update(Frame(time_s, match, cells, guessed))
        guessed &= ~(cells.calm & (time_s - cells.since_s > self.zones.dwell_s))
        if outcome.ghosts.any():
            self._rewrite(outcome.ghosts)
        self._adapt(time_s, match, cells.calm | outcome.unchanged)
        return outcome.events

    def _adapt(self, time_s: float, match: Match, unchanged: np.ndarray) -> None:
        """Learn the light from cells that are seen unchanged, so that no change is absorbed."""
        references = self.references
        unchanged &= references.known & ~self.changes.cells
        if not match.is_new_light:
            self._new_light_at_s = np.inf
            references.complete(match, unchanged)
        elif time_s - self._new_light_at_s >= LIGHT_SETTLES_S:
            self._new_light_at_s = np.inf
            references.add(time_s, match, unchanged)
            # The references may have been renumbered, and the newest now fits best.
            self.match = replace(match, index=len(references) - 1)
        else:
            self._new_light_at_s = min(self._new_light_at_s, time_s)

    def _rewrite(self, cells: np.ndarray) -> None:
        """Take these cells from the last frame, or learn them afresh where someone is passing."""
        cells = grown(cells, MARGIN) & ~self.changes.cells
        self.references.forget(cells)
        self.learner.guessed &= ~cells
        if self.match and self._cells:
            steady = self.match.comparable & ~grown(self._cells.moving, 1)
            self.references.adopt(self.match.index, self.match.aligned, cells & steady)
