"""From cells that have stayed to open changes, and back. The judge decides both."""

from dataclasses import dataclass, replace

import numpy as np

from scd_edge import hamming
from scd_edge.monitor.cells import grown, is_solid, patches
from scd_edge.monitor.changes import OpenChange, OpenChanges
from scd_edge.monitor.events import ChangeEvent
from scd_edge.monitor.judge import Finding, Judge, Verdict
from scd_edge.monitor.match import Match
from scd_edge.monitor.references import Look, References
from scd_edge.monitor.timers import CLOCK_SLACK_S, Cells, Timers
from scd_edge.monitor.zones import Zones

REFERENCES_ASKED = 2
# A thing is seldom put back exactly, so an event ends when less than this share of it is left.
LEFT_SHARE = 0.3
MOST_EVENTS_AT_ONCE = 6


@dataclass(frozen=True)
class Frame:
    time_s: float
    match: Match
    cells: Cells
    guessed: np.ndarray  # the cells whose reference may show a passer-by


@dataclass
class Outcome:
    events: list[ChangeEvent]
    unchanged: np.ndarray  # proposed cells in which the judge saw nothing
    ghosts: np.ndarray  # cells where the reference itself is wrong


class Tracker:
    SAVED = ("_judged_at_s", "_found_at_s", "_people")

    def __init__(
        self,
        changes: OpenChanges,
        references: References,
        judge: Judge,
        zones: Zones,
        timers: Timers,
    ) -> None:
        self._changes, self._references, self._judge = changes, references, judge
        self._zones, self._timers = zones, timers
        self._judged_at_s = np.full(zones.watched.shape, -np.inf)
        # When each cell was first part of a finding, and whether that was last called a person.
        self._found_at_s = np.full(zones.watched.shape, np.inf)
        self._people = np.zeros_like(zones.watched)

    def update(self, frame: Frame) -> Outcome:
        outcome = Outcome([], *np.zeros((2, *self._people.shape), bool))
        for change in self._changes:
            if self._is_due_again(change, frame) and not self._review(change, frame):
                outcome.events.append(self._changes.end(change, "restored"))
                self._judged_at_s[grown(change.cells, 2)] = -np.inf
                self._forget(change.cells)
        if (left := (self._found_at_s < np.inf) & frame.cells.calm).any():
            # Someone has stepped away, and may have left a bag.
            waited = frame.time_s - self._judged_at_s >= self._timers.wait_s
            if waited[left].all():
                self._judged_at_s[grown(left, 3)] = -np.inf
                self._forget(left)
        for looks, cells in self._candidates(frame).items():
            self._examine(frame, looks, cells, outcome)
        outcome.events += self._changes.news()
        return outcome

    def passed_over(self, cells: Cells) -> np.ndarray:
        """Those that were judged as they now look, and made no event."""
        return (self._judged_at_s >= cells.since_s) & cells.changed & ~self._changes.cells

    def _forget(self, cells: np.ndarray) -> None:
        self._found_at_s[cells], self._people[cells] = np.inf, False

    def _candidates(self, frame: Frame) -> dict[tuple[int, ...], np.ndarray]:
        """The cells that are due to be judged, by the references to judge them against."""
        cells, groups = frame.cells, dict[tuple[int, ...], np.ndarray]()
        if not cells.stayed.any():
            return {}
        stayed = cells.stayed & self._zones.watched & ~self._changes.cells
        due = stayed & _is_due(frame.time_s, cells.since_s, self._judged_at_s)
        for patch in patches(stayed, touching=due) if due.any() else ():
            # A few more cells at the edge of a creeping shadow are not worth asking again.
            if due[patch].mean() >= LEFT_SHARE and self._zones.reporting(patch):
                looks = self._references.nearest(frame.match, patch, REFERENCES_ASKED)
                groups[looks] = groups.get(looks, patch) | patch
        return groups

    def _ask(self, frame: Frame, indices: tuple[int, ...], cells: np.ndarray) -> Verdict:
        match, references = frame.match, self._references
        looks = [references.look(index) for index in indices]
        looks[0] = replace(looks[0], cells=looks[0].cells & match.comparable)
        threshold = self._zones.least_threshold(cells)
        return self._judge.judge(
            match.aligned.picture, [*looks, *references.dismissed], cells, threshold
        )

    def _examine(
        self, frame: Frame, looks: tuple[int, ...], cells: np.ndarray, outcome: Outcome
    ) -> None:
        verdict = self._ask(frame, looks, cells)
        self._judged_at_s[cells] = frame.time_s
        shown = self._references.look(looks[0]).cells
        outcome.unchanged |= cells & shown & ~grown(verdict.differs, 1)
        self._forget(cells & ~verdict.differs)
        arrivals = []
        for finding in verdict.findings(self._people):
            if not (finding.cells & cells).any():
                continue
            held = finding.cells & frame.cells.changed
            self._found_at_s[held] = np.minimum(self._found_at_s[held], frame.time_s)
            self._judged_at_s[held], self._people[held] = frame.time_s, finding.label == "person"
            if not self._zones.sure_of(finding):
                continue
            if finding.direction == "removed" and _was_passing(finding, frame.guessed):
                outcome.ghosts |= finding.cells
                continue
            if change := self._place(frame, finding):
                arrivals.append(change)
        if len(arrivals) > MOST_EVENTS_AT_ONCE:
            arrivals = [_joined(arrivals)]
        for change in arrivals:
            self._changes.add(change)

    def _place(self, frame: Frame, finding: Finding) -> OpenChange | None:
        """Give what has stayed of a finding to the change that owns it, or return a new one."""
        cells, zones, time_s = frame.cells, self._zones, frame.time_s
        wanted = zones.wanting(finding.direction, finding.label) & zones.sure_of(finding)
        own = finding.cells & zones.watched & ~self._changes.cells
        stayed, restless = own & cells.stayed, own & cells.changed & ~cells.stayed
        if not (wanted and stayed.any()):
            return None
        since_s = float(np.median(cells.since_s[stayed]))
        age_s = time_s - since_s + CLOCK_SLACK_S
        # The still feet of someone who fidgets are not an object. But a box beside a busy road is
        # one, so the wait for the rest of the region to settle has an end.
        if restless.sum() > stayed.sum():
            if np.median((time_s - self._found_at_s - self._timers.dwell_s)[stayed]) < 0:
                return None
            own = stayed
        if owner := self._owner(frame, own, since_s):
            owner.cells = owner.cells | own
        elif zones.reporting(own, age_s) & wanted:
            words = finding.direction, finding.label, finding.confidence
            picture = frame.match.aligned.picture
            return OpenChange(own, since_s, *words, wanted, picture, time_s, time_s, time_s)
        return None

    def _owner(self, frame: Frame, cells: np.ndarray, since_s: float) -> OpenChange | None:
        """A change's fringe, its latecomers and more of the same stuff are its own."""
        codes, around = frame.match.codes, grown(cells, 3)
        for change in self._changes:
            if not (around & change.cells).any():
                continue
            if since_s <= change.opened_at_s or not is_solid(cells):
                return change
            distances = hamming.search(codes[change.cells], codes[cells], 1)[0]
            if np.median(distances) < frame.match.limits.same_look * 8 * codes.shape[-1]:
                return change
        return None

    def _is_due_again(self, change: OpenChange, frame: Frame) -> bool:
        """When much of it has settled in another look, when that has stayed, and now and then."""
        cells, timers, judged_s = frame.cells, self._timers, change.judged_at_s
        own = change.cells & frame.match.comparable
        fresh = cells.settled & (cells.since_s + timers.wait_s > judged_s)
        fresh |= cells.stayed & (cells.since_s + timers.dwell_s > judged_s + CLOCK_SLACK_S)
        fresh |= cells.settled & _is_due(frame.time_s, cells.since_s, judged_s)
        count = (own & fresh).sum()
        return bool(count and count >= LEFT_SHARE * (own & (cells.changed | fresh)).sum())

    def _review(self, change: OpenChange, frame: Frame) -> bool:
        """Whether it is still there. It has gone if its place is like a reference, and not it."""
        match, cells = frame.match, change.cells & frame.match.comparable
        change.judged_at_s = frame.time_s
        verdict = self._ask(frame, self._references.nearest(match, cells, REFERENCES_ASKED), cells)
        if verdict.differs[cells].mean() < LEFT_SHARE:
            if change.picture is None:
                return bool(match.dark[cells].mean() > 0.5)
            return bool(self._against_itself(change, frame).differs[cells].mean() < LEFT_SHARE)
        if change.picture is None:
            change.picture, change.shown_at_s = match.aligned.picture, frame.time_s
        elif (frame.cells.stayed & (frame.cells.since_s > change.shown_at_s))[cells].mean() > 0.5:
            self._note_swap(change, frame)
        return True

    def _note_swap(self, change: OpenChange, frame: Frame) -> None:
        """Something else in the very place of the thing, as opposed to a van in front of it."""
        for finding in self._against_itself(change, frame).findings(self._people):
            shared = (finding.cells & change.cells).sum()
            is_in_place = 2 * shared > max(finding.cells.sum(), change.cells.sum())
            if is_in_place and finding.label != "person" and self._zones.sure_of(finding):
                change.direction, change.label = finding.label and "replaced", finding.label
                change.confidence, change.is_swapped = finding.confidence, True
                change.picture, change.shown_at_s = frame.match.aligned.picture, frame.time_s

    def _against_itself(self, change: OpenChange, frame: Frame) -> Verdict:
        assert change.picture is not None
        match, threshold = frame.match, self._zones.least_threshold(change.cells)
        look = Look(change.picture, match.comparable)
        return self._judge.judge(match.aligned.picture, [look], change.cells, threshold)


def _is_due(time_s: float, since_s: np.ndarray, judged_at_s: np.ndarray | float) -> np.ndarray:
    """A look is judged again each time that its age has doubled, for the light may be better."""
    with np.errstate(invalid="ignore"):  # a cell that was always calm has no age
        return time_s - judged_at_s > judged_at_s - since_s


def _was_passing(finding: Finding, guessed: np.ndarray) -> bool:
    return finding.label == "person" or bool(guessed[finding.cells].mean() > 0.5)


def _joined(changes: list[OpenChange]) -> OpenChange:
    """The largest speaks for all."""
    largest = max(changes, key=lambda change: change.cells.sum())
    return replace(
        largest,
        cells=np.logical_or.reduce([change.cells for change in changes]),
        may_count_in=set.union(*(change.may_count_in for change in changes)),
    )
