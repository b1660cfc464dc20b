"""What of a monitor's doings is stored, and when."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from scd_edge.errors import InputError
from scd_edge.io.sources import Source
from scd_edge.monitor import ChangeEvent, Event, Monitor
from scd_edge.monitor.packing import pack_cells, unpack_cells
from scd_edge.monitor.saving import event_from
from scd_edge.service.config import CameraSettings, Retention
from scd_edge.service.history.writer import HistoryWriter, Times
from scd_edge.service.pictures.evidence import Evidence
from scd_edge.service.rules import Rules
from scd_edge.service.store.coverage import Coverage
from scd_edge.service.store.retention import ALWAYS_KEPT_DAYS, DAY_S, prune
from scd_edge.service.store.state import State, StoredEvent
from scd_edge.service.wording import iso_date

log = logging.getLogger(__name__)

MOMENT_EVERY_S = 3600.0
PRUNE_EVERY_S = 600.0
# A longer gap between two frames was not watched. A time-lapse may have one frame a day.
LIVE_GAP_S, RECORDED_GAP_S = 30.0, 2.0 * DAY_S
# References that come by themselves can come again, so they are stored ever less often.
FIRST_SAVE_AFTER_S, LONGEST_SAVE_AFTER_S = 5.0, 6 * 3600.0
# Waiting changes are stored at a stop. So that a run which keeps being killed gets on too, they
# are also stored this often in its first few dwell times.
TIMERS_EVERY_S, TIMERS_FOR_DWELLS = 2.0, 3
REMINDER = {"reminder": True}


class Recorder:
    def __init__(
        self,
        source: Source,
        settings: CameraSettings,
        monitor: Monitor,
        state: State,
        limits: Retention,
    ) -> None:
        self._source, self._monitor, self._state, self._limits = source, monitor, state, limits
        database = state.database
        self._history = HistoryWriter(database, monitor.models.codes) if database.folder else None
        self._coverage = Coverage(database, LIVE_GAP_S if source.live else RECORDED_GAP_S)
        self._rules = Rules(settings, monitor, state, source.dated)
        self.evidence = Evidence(monitor, settings.clips)
        self.room_warning: str | None = None
        self._time_s: float | None = None
        self._moment_due_s = self._prune_due_s = self._save_due_s = -math.inf
        self._save_after_s = FIRST_SAVE_AFTER_S
        self._saved_revision = 0
        self._view_is_new = False
        self._timers_due_s, self._timers_until_s = -math.inf, math.inf

    def record(self, time_s: float, events: Sequence[Event], frame: np.ndarray | None) -> None:
        """After each frame."""
        self._pass_time(time_s)
        if frame is not None:
            self.evidence.add(time_s, frame)
        is_due = self._references_are_new() and time_s >= self._save_due_s
        if is_due:
            self._save_due_s = time_s + self._save_after_s
            self._save_after_s = min(4 * self._save_after_s, LONGEST_SAVE_AFTER_S)
        if events or is_due:
            self._commit(events, frame, self.pack_background() if is_due else None)
        self._tell_what_is_due(time_s)
        if time_s >= self._moment_due_s or any(event.kind == "change" for event in events):
            self._moment_due_s = -math.inf
            self._keep_moment(time_s)
        if self._source.live and time_s >= self._timers_due_s:
            self._keep_early_timers(time_s)

    def finish(self) -> None:
        if self._time_s is not None:
            self._keep_moment(self._time_s)
        self._coverage.store()
        is_new = self._monitor.revision != self._saved_revision
        self._state.commit(background=self.pack_background() if is_new else None)
        if self._time_s is not None:
            self._state.commit_timers(self._monitor.pack_timers(self._source.origin_s))

    def start_again(self, new_view: bool = False) -> None:
        """The user has changed the references, and they have been stored."""
        self._saved_revision = self._monitor.revision
        self._state.commit_timers(None)
        self._save_due_s, self._save_after_s = -math.inf, FIRST_SAVE_AFTER_S
        self._moment_due_s = -math.inf
        self._view_is_new |= new_view

    def pack_background(self) -> bytes | None:
        """The references, which the caller is about to store."""
        self._saved_revision = self._monitor.revision
        return self._monitor.pack_background()

    def stored(self, events: Sequence[Event]) -> list[StoredEvent]:
        return [self._stored(event) for event in events]

    def revived(self, stored: StoredEvent) -> Event:
        """A stored event, on the source's present clock."""
        line = stored.line | {"since": stored.since - self._source.origin_s}
        return event_from(line, unpack_cells(stored.cells))

    def announced_again(self, stored: StoredEvent, time_s: float) -> StoredEvent:
        return self._stored(replace(self.revived(stored), type="new", time=time_s))

    def _commit(
        self, events: Sequence[Event], frame: np.ndarray | None, background: bytes | None
    ) -> None:
        state, evidence = self._state, self.evidence
        if state.database.failing:  # what waits in memory must be small
            frame = None
        pictures, ends = evidence.pictures(events, frame), evidence.end_pictures(events, frame)
        state.commit(self.stored(events), pictures, background, end_pictures=ends)
        if not state.database.failing:
            self._coverage.store()
            state.commit_clips(evidence.clips(events))  # afterwards, so that no alert waits

    def _tell_what_is_due(self, time_s: float) -> None:
        lines = []
        for stored, why in self._rules.due(time_s + self._source.origin_s):
            again = self._stored(replace(self.revived(stored), type="update", time=time_s))
            lines.append(again if why == "held" else replace(again, line=again.line | REMINDER))
        if lines:
            self._state.commit(lines)

    def _stored(self, event: Event) -> StoredEvent:
        """An event keeps the date at which it was first announced, even if the clock is set."""
        source, earlier = self._source, self._state.open.get(event.id)
        origin_s = source.origin_s
        since = earlier.since if earlier else event.since + origin_s
        now, zero = event.time + origin_s, 0 if source.live else origin_s
        if not source.live:  # a reset may have gone back in a folder
            now = max(now, since)
        line = replace(event, since=since - zero, time=now - zero).to_dict()
        if source.dated:
            line |= {"since_iso": iso_date(since), "time_iso": iso_date(now)}
        shares = self._monitor.report.zones
        if zones := [zone for zone in line.get("zones", ()) if zone in shares]:
            line["shares"] = {zone: round(shares[zone], 2) for zone in zones}
        line = self._rules.applied(line, now)
        cells = pack_cells(event.cells) if isinstance(event, ChangeEvent) else None
        return StoredEvent(line, cells, since, now if event.type == "end" else None)

    def _references_are_new(self) -> bool:
        return self._monitor.is_learned and self._monitor.revision != self._saved_revision

    def _keep_early_timers(self, time_s: float) -> None:
        monitor, state = self._monitor, self._state
        early_s = TIMERS_FOR_DWELLS * max(monitor.settings.dwells)
        self._timers_until_s = min(self._timers_until_s, time_s + early_s)
        if time_s > self._timers_until_s:
            self._timers_due_s = math.inf
            state.commit_timers(None)
        elif monitor.report.pending:
            self._timers_due_s = time_s + max(TIMERS_EVERY_S, early_s / 10)
            state.commit_timers(monitor.pack_timers(self._source.origin_s))

    def _pass_time(self, time_s: float) -> None:
        facts = self._state.facts
        # A long gap between two frames is not time watched, and may be a wrong date.
        facts.watched_s += 0 if self._time_s is None else min(time_s - self._time_s, DAY_S)
        self._time_s, facts.watched_until = time_s, time_s + self._source.origin_s
        self._state.flush()
        self._coverage.extend(facts.watched_until)
        if time_s >= self._prune_due_s:
            self._prune_due_s = time_s + PRUNE_EVERY_S
            with _going_on():
                self._prune()

    def _prune(self) -> None:
        done = prune(self._state.database, self._limits, self._state.facts.watched_s)
        name, warning = self._source.name, None
        if done.dropped:
            dropped = (
                f"dropped {done.dropped['events']} events and {done.dropped['moments']} moments "
                f"of history, up to {iso_date(done.up_to)}"
            )
            cause = done.lack or f"they are over {self._limits.days:g} days old"
            log.log(
                logging.WARNING if done.lack else logging.INFO, "%s: %s: %s", name, dropped, cause
            )
            warning = done.lack and f"{done.lack}, so scd-run {dropped}"
        if done.unmet:
            warning = (
                f"{done.unmet}, which dropping history older than {ALWAYS_KEPT_DAYS} days "
                "cannot mend; make room"
            )
            if warning != self.room_warning:
                log.warning("%s: %s", name, warning)
        self.room_warning = warning

    def _keep_moment(self, time_s: float) -> None:
        scene, state = self._monitor.scene, self._state
        if not (self._history and scene) or state.database.failing:
            return
        if settled := scene.settled():
            settled = replace(settled, unusual=settled.unusual | self._view_is_new)
            with _going_on():
                self._history.record(
                    Times(time_s, self._source.origin_s, state.facts.watched_s), settled
                )
            state.commit()
            self._moment_due_s, self._view_is_new = time_s + MOMENT_EVERY_S, False


@contextmanager
def _going_on() -> Iterator[None]:
    """A failing disk must not stop the camera."""
    try:
        yield
    except InputError as error:
        log.error("error: %s", error)
