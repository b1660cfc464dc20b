"""One camera's memory, fed a frame's codes at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from scd_edge.change import Box
from scd_edge.monitor.changes import Changes
from scd_edge.monitor.events import Blindness, ChangeEvent, Event
from scd_edge.monitor.health import Health
from scd_edge.monitor.references import Match, References

LIGHT_SETTLES_S = 1.0
LONGEST_WAIT_FOR_HEALTH_S = 5.0

Compare = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Observation:
    time_s: float
    codes: np.ndarray
    featureless: Blindness | None = None


@dataclass(frozen=True)
class Report:
    """What one frame brought, and how things stand after it."""

    events: list[Event] = field(default_factory=list)
    open: list[ChangeEvent] = field(default_factory=list)
    pending: list[Box] = field(default_factory=list)
    blindness: Blindness | None = None
    has_reference: bool = False


class Monitor:
    def __init__(
        self,
        compare: Compare,
        codes_shape: tuple[int, ...],
        threshold: float,
        dwell_s: float,
        min_area: float,
    ) -> None:
        """`compare` turns two grids of codes into a score map."""
        self._compare, self._threshold = compare, threshold
        self._references = References(codes_shape)
        self._changes = Changes(codes_shape, dwell_s, min_area)
        self._health = Health(min(dwell_s, LONGEST_WAIT_FOR_HEALTH_S))
        self._new_light_at_s: float | None = None

    def observe(self, seen: Observation) -> Report:
        blindness, changes = (seen.featureless, []) if seen.featureless else self._look(seen)
        if blindness:
            self._changes.hide(seen.time_s)
        return Report(
            events=[*self._health.update(seen.time_s, blindness), *changes],
            open=self._changes.open(),
            pending=self._changes.pending(),
            blindness=self._health.state,
            has_reference=self._references.usable,
        )

    def _look(self, seen: Observation) -> tuple[Blindness | None, list[ChangeEvent]]:
        if not self._references.usable:
            self._references.learn(seen.time_s, seen.codes)
            return (None if self._references.usable else "unsteady"), []
        match = self._references.match(seen.time_s, seen.codes)
        if match.is_another_view:
            return "moved", []

        score = self._cell_scores(match)
        differs = match.comparable & (score > self._threshold)
        # Between the two, a faint object's cell neither counts nor loses its time.
        restored = match.comparable & (score < self._threshold / 2)
        events = self._changes.update(seen.time_s, match, differs, restored)
        self._follow_light(seen.time_s, match, restored)
        self._references.learn(seen.time_s, seen.codes, match.shift)
        return None, events

    def _cell_scores(self, match: Match) -> np.ndarray:
        """Each cell's highest score, so that a thin object is not averaged away."""
        score = self._compare(match.reference, match.codes)
        step = len(score) // len(match.codes)
        return np.max([score[y::step, x::step] for y, x in np.ndindex(step, step)], axis=0)

    def _follow_light(self, time_s: float, match: Match, restored: np.ndarray) -> None:
        unsure = self._changes.unsure_cells | (match.comparable & ~restored)
        if not match.differs_everywhere:
            self._new_light_at_s = None
            self._references.complete(match, unsure)
        elif self._new_light_at_s is None:
            self._new_light_at_s = time_s
        elif time_s - self._new_light_at_s >= LIGHT_SETTLES_S:
            self._references.add(time_s, match, unsure)
            self._new_light_at_s = None
