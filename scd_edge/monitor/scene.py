"""All that a monitor knows of one view: its references, its zones, and the changes in it."""

from dataclasses import dataclass, replace

import numpy as np

from scd_edge.monitor.areas import zones_on_grid
from scd_edge.monitor.cells import grown
from scd_edge.monitor.events import ChangeEvent
from scd_edge.monitor.match import Match, View
from scd_edge.monitor.models import ModelPair
from scd_edge.monitor.references import References
from scd_edge.monitor.scoring import Scorer
from scd_edge.monitor.settings import MonitorSettings
from scd_edge.monitor.tracking import Tracker

LIGHT_SETTLES_S = 1.0
# A thing alters the codes of the cells around it too.
ACCEPTED_MARGIN = 2


@dataclass(frozen=True)
class Settled:
    """A frame for the history. Its codes leave out what was only passing."""

    view: View
    unusual: np.ndarray  # the cells that lastingly differ from the reference
    hidden: np.ndarray  # the cells of which this frame tells nothing
    since_s: np.ndarray  # when each cell's present look was first seen


class SceneModel:
    SAVED = ("references", "scorer", "tracker", "_new_light_at_s")

    def __init__(
        self, name: str, references: References, settings: MonitorSettings, models: ModelPair
    ) -> None:
        self.references = references
        self.zones = zones_on_grid(settings, references.codes_shape)
        self.scorer = Scorer(models)
        self.tracker = Tracker(name, references.codes_shape, self.zones)
        self.match: Match | None = None  # of the last frame that could be compared
        self._calm = np.zeros_like(self.zones.watched)
        self._sees = False  # whether that was the last frame of all
        self._new_light_at_s: float | None = None

    def learn(self, time_s: float, view: View, sharpness: float) -> bool:
        """Build the first reference. Returns whether enough of it is known to start comparing."""
        self.references.learn(time_s, view)
        self.references.sharpness, self.match, self._sees = sharpness, None, False
        return self.references.usable

    def adapt(self, time_s: float, view: View, match: Match, calm: np.ndarray) -> None:
        """Update the background model from a compared frame, without absorbing any change."""
        self.match, self._calm, self._sees = match, calm, True
        self.references.learn(time_s, view, match)
        unsure = self.tracker.unsure_cells | (match.comparable & ~calm)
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

    def hide(self, time_s: float) -> None:
        self._sees = False
        self.tracker.hide(time_s)

    def accept(self, change_id: str) -> ChangeEvent:
        """Make an open change part of every reference."""
        change = self.tracker.open[change_id]
        event = self.tracker.end(change, "accepted")
        cells = grown(change.cells, ACCEPTED_MARGIN) & ~self.tracker.open_cells
        # Someone may be passing in front of it. Cells beside theirs wait to be learned too.
        steady = ~grown(self.tracker.moving, 1)
        self.references.rewrite(cells, self.match if self._sees else None, steady)
        return event

    @property
    def drift_xy(self) -> tuple[float, float]:
        """How far the view has moved from the reference, in shares of its sides."""
        (dy, dx), (rows, columns) = self.match.shift if self.match else (0, 0), self._calm.shape
        return -dx / columns, -dy / rows

    def settled(self) -> Settled | None:
        """The last frame, if it could be compared."""
        match, tracker = self.match, self.tracker
        if not (match and self._sees):
            return None
        unusual = tracker.stayed | (tracker.open_cells & ~self._calm)
        shown = (self._calm | grown(unusual, 1))[..., None]
        return Settled(
            view=View(np.where(shown, match.codes, match.reference), match.aligned.picture),
            unusual=unusual,
            hidden=~self._calm & ~grown(tracker.stayed, 1),
            since_s=tracker.since_s,
        )
