"""From cells that have stayed to open changes, and back. The judge decides both."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from scd_edge import hamming
from scd_edge.io.images import resize, size_of
from scd_edge.monitor.cells import grown, is_solid, patches
from scd_edge.monitor.changes import OpenChange, OpenChanges
from scd_edge.monitor.events import ChangeEvent
from scd_edge.monitor.findings import Finding, findings
from scd_edge.monitor.judge import Judge, Verdict
from scd_edge.monitor.match import Match
from scd_edge.monitor.references import Look, References
from scd_edge.monitor.timers import CLOCK_SLACK_S, Cells, Timers
from scd_edge.monitor.zones import Zones

REFERENCES_ASKED = 2
# A thing is seldom put back exactly, so an event ends when less than this share of it is left.
LEFT_SHARE = 0.3
MOST_EVENTS_AT_ONCE = 6
GROWS_WITHIN_DWELLS = 2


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
        left = (self._found_at_s < np.inf) & frame.cells.calm
        if left.any() and self._has_waited(frame.time_s)[left].all():
            # Someone has stepped away, and may have left a bag.
            near = grown(left, 3)
            self._judged_at_s[near], self._people[near] = -np.inf, False
            self._forget(left)
        for cells in self._candidates(frame):
            self._examine(frame, cells, outcome)
        outcome.events += self._changes.news()
        return outcome

    def passed_over(self, cells: Cells) -> np.ndarray:
        """Those that were judged as they now look, and made no event."""
        return (self._judged_at_s >= cells.since_s) & cells.changed & ~self._changes.cells

    def _has_waited(self, time_s: float) -> np.ndarray:
        """Since it was judged. Someone at a desk would otherwise keep the judge busy all day."""
        timers = self._timers
        wait_s = np.where(self._people, timers.dwell_s / 2, timers.wait_s)
        return time_s - self._judged_at_s >= wait_s

    def _forget(self, cells: np.ndarray) -> None:
        self._found_at_s[cells], self._people[cells] = np.inf, False

    def _candidates(self, frame: Frame) -> list[np.ndarray]:
        """The cells that are due to be judged, in a group for each reference that suits some."""
        cells, groups = frame.cells, dict[int, np.ndarray]()
        if not cells.stayed.any():
            return []
        time_s, timers, judged_s = frame.time_s, self._timers, self._judged_at_s
        stayed = cells.stayed & self._zones.watched & ~self._changes.cells
        found, waited = self._found_at_s < np.inf, self._has_waited(time_s)
        due = judged_s < cells.since_s + timers.dwell_s - CLOCK_SLACK_S
        due |= found & _is_due(time_s, cells.since_s, judged_s)
        due &= stayed & (waited | ~self._people)
        # A thing's cells come due a moment apart, so the first wait for those beside them.
        age_s = time_s - cells.since_s - timers.dwell_s
        nearly = cells.changed & ~cells.stayed & (age_s > -timers.wait_s / 20)
        due &= ~grown(nearly, 3) | (age_s > timers.wait_s / 20)
        for patch in patches(stayed, touching=due) if due.any() else ():
            # A few more cells at the edge of a creeping shadow are not worth asking again.
            is_news = due[patch].mean() >= LEFT_SHARE or (due & found & waited)[patch].any()
            if is_news and self._zones.reporting(patch):
                (best,) = self._references.nearest(frame.match, patch, 1)
                groups[best] = groups.get(best, patch) | patch
        return list(groups.values())

    def _ask(self, frame: Frame, cells: np.ndarray) -> Verdict:
        match, references = frame.match, self._references
        looks = list(map(references.look, references.nearest(match, cells, REFERENCES_ASKED)))
        looks[0] = replace(looks[0], cells=looks[0].cells & match.comparable)
        threshold = self._zones.least_threshold(cells)
        verdict = self._judge.judge(match.aligned.picture, looks, cells, threshold)
        if (cover := match.blacked_out).any():
            differs, unchanged = verdict.differs | cover, verdict.unchanged & ~cover
            verdict = replace(verdict, differs=differs, unchanged=unchanged)
        # A dismissed look is normal too, but must never take the place of the usual one.
        for look in references.dismissed:
            verdict = self._judge.excuse(verdict, match.aligned.picture, look, threshold)
        return verdict

    def _findings(self, frame: Frame, verdict: Verdict, cells: np.ndarray) -> list[Finding]:
        gaps = self._references.gaps(frame.match, cells)
        lively = self._people | (frame.cells.changed & ~frame.cells.stayed)
        return list(findings(self._judge, verdict, cells, lively, gaps))

    def _covers(self, frame: Frame, cells: np.ndarray) -> list[Finding]:
        """The models take a black cover for darkness, but the camera must not pass over it."""
        cover = frame.match.blacked_out
        for look in self._references.dismissed:
            cover = cover & ~look.cells
        if not (cover & cells).any():
            return []
        return [Finding(cover, float(frame.cells.changed[cover].mean()), None, None, 1)]

    def _examine(self, frame: Frame, cells: np.ndarray, outcome: Outcome) -> None:
        verdict = self._ask(frame, cells)
        self._judged_at_s[cells] = frame.time_s
        outcome.unchanged |= cells & verdict.unchanged
        self._forget(cells & ~verdict.differs)
        arrivals = []
        for finding in [*self._covers(frame, cells), *self._findings(frame, verdict, cells)]:
            held = finding.cells & frame.cells.changed
            self._found_at_s[held] = np.minimum(self._found_at_s[held], frame.time_s)
            self._judged_at_s[held], self._people[held] = frame.time_s, finding.label == "person"
            if not self._zones.sure_of(finding):
                continue
            if _was_passing(finding, frame):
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
        # The still feet of someone who fidgets are no object, and nor is the rim of a screen. But a
        # box beside a busy road is one, so the wait for the rest to settle has an end.
        if restless.sum() > stayed.sum():
            overdue_s = np.median((time_s - self._found_at_s - self._timers.dwell_s)[stayed])
            is_settling = (
                np.median((time_s - cells.since_s - self._timers.dwell_s / 2)[restless]) > 0
            )
            if overdue_s < 0 or is_settling or not is_solid(stayed):
                return None
            own = stayed
        if owner := self._owner(frame, own, since_s):
            owner.cells = owner.cells | own
            if since_s > owner.opened_at_s:
                owner.grown_at_s = time_s
            owner.picture, owner.shown_at_s = frame.match.aligned.picture, time_s
        elif zones.reporting(own, age_s) & wanted:
            words = finding.direction, finding.label, finding.confidence
            picture = frame.match.aligned.picture
            return OpenChange(own, since_s, *words, wanted, picture, time_s, time_s, time_s)
        return None

    def _owner(self, frame: Frame, cells: np.ndarray, since_s: float) -> OpenChange | None:
        """A change owns its fringe, its latecomers, its steady growth and more of its own kind."""
        codes, around = frame.match.codes, grown(cells, 3)
        for change in self._changes:
            if not (around & change.cells).any():
                continue
            is_growing = since_s - change.grown_at_s <= GROWS_WITHIN_DWELLS * (
                frame.time_s - since_s
            )
            if since_s <= change.opened_at_s or is_growing or not is_solid(cells):
                return change
            bits = np.median(hamming.search(codes[change.cells], codes[cells], 1)[0])
            alike = frame.match.limits.same_look * 8 * codes.shape[-1]
            if bits < (alike if cells.sum() < change.cells.sum() / 2 else 0.6 * alike):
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
        return bool(
            count and count >= LEFT_SHARE * (own & (cells.changed | fresh | ~cells.settled)).sum()
        )

    def _review(self, change: OpenChange, frame: Frame) -> bool:
        """Whether it is still there. It has gone if its place is like a reference, and not it."""
        match, cells = frame.match, change.cells & frame.match.comparable
        change.judged_at_s = frame.time_s
        verdict = self._ask(frame, cells)
        if verdict.differs[cells].mean() < LEFT_SHARE:
            if change.picture is None:
                return bool(match.dark[cells].mean() > 0.5)
            return bool(self._against_itself(change, frame).differs[cells].mean() < LEFT_SHARE)
        if change.picture is None:
            change.picture, change.shown_at_s = match.aligned.picture, frame.time_s
        elif frame.cells.stayed[cells].mean() > 0.5:
            self._note_swap(change, frame)
        return True

    def _note_swap(self, change: OpenChange, frame: Frame) -> None:
        """Something else in the very place of the thing, as opposed to a van in front of it."""
        assert change.picture is not None
        picture, cells = frame.match.aligned.picture, change.cells
        found = []
        if (frame.cells.since_s > change.shown_at_s)[cells].mean() > LEFT_SHARE:
            found = self._findings(frame, self._against_itself(change, frame), cells)
        others = [
            finding
            for finding in found
            if 2 * (finding.cells & cells).sum() > max(finding.cells.sum(), cells.sum())
            and self._zones.sure_of(finding)
        ]
        if others and others[0].label == "person":
            return
        if others or _is_recoloured(change.picture, picture, cells):
            change.direction = change.direction and "replaced"
            change.label = others[0].label if others else change.label
            change.picture, change.shown_at_s, change.is_swapped = picture, frame.time_s, True

    def _against_itself(self, change: OpenChange, frame: Frame) -> Verdict:
        assert change.picture is not None
        match, threshold = frame.match, self._zones.least_threshold(change.cells)
        look = Look(change.picture, match.comparable)
        return self._judge.judge(match.aligned.picture, [look], change.cells, threshold)


def _is_due(time_s: float, since_s: np.ndarray, judged_at_s: np.ndarray | float) -> np.ndarray:
    """A look is judged again each time that its age has doubled, for the light may be better."""
    return time_s - judged_at_s > judged_at_s - since_s


def _is_recoloured(before: np.ndarray, after: np.ndarray, cells: np.ndarray) -> bool:
    """The models overlook colour, as they must. But light would alter the surroundings too."""
    levels = resize(cv2.absdiff(before, after), size_of(cells)).max(2)
    ring = grown(cells, 3) & ~grown(cells, 1)
    return bool(ring.any() and np.median(levels[cells]) > 30 + 4 * np.quantile(levels[ring], 0.75))


def _was_passing(finding: Finding, frame: Frame) -> bool:
    """What has gone was a person, or was never seen at rest."""
    cells = finding.cells
    if finding.direction != "removed" or frame.cells.stayed[cells].mean() < 0.5:
        return False
    return finding.label == "person" or bool(frame.guessed[cells].mean() > 0.5)


def _joined(changes: list[OpenChange]) -> OpenChange:
    """The largest speaks for all."""
    largest = max(changes, key=lambda change: change.cells.sum())
    return replace(
        largest,
        cells=np.logical_or.reduce([change.cells for change in changes]),
        may_count_in=set.union(*(change.may_count_in for change in changes)),
    )
