"""What of a camera's doings is stored, and when."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace

import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.errors import StoreError
from scd_edge.io.sources import Source
from scd_edge.monitor import CameraEvent, ChangeEvent, Event, Monitor
from scd_edge.service.config import Retention
from scd_edge.service.history import History, Times
from scd_edge.service.store.packing import pack_cells, to_jpeg
from scd_edge.service.store.retention import prune
from scd_edge.service.store.state import State, StoredEvent

log = logging.getLogger(__name__)

MOMENT_EVERY_S = 3600.0
PRUNE_EVERY_S = 600.0
# References that come by themselves can come again, so they are stored ever less often.
FIRST_SAVE_AFTER_S, LONGEST_SAVE_AFTER_S = 5.0, 6 * 3600.0


class Recorder:
    def __init__(self, source: Source, state: State, detector: Detector, limits: Retention) -> None:
        self._source, self._state, self._detector, self._limits = source, state, detector, limits
        self._history = History(state.database) if state.database.folder else None
        self._time_s: float | None = None
        self._moment_due_s = self._prune_due_s = self._save_due_s = -math.inf
        self._save_after_s = FIRST_SAVE_AFTER_S
        self._view_is_new = False

    def pass_time(self, time_s: float) -> None:
        self._state.watched_s += 0 if self._time_s is None else time_s - self._time_s
        self._time_s, self._state.watched_until = time_s, time_s + self._source.origin_s
        if time_s >= self._prune_due_s:
            self._prune_due_s = time_s + PRUNE_EVERY_S
            with _going_on():
                prune(self._state.database, self._limits, self._state.watched_s)
        self._state.database.flush()

    def stored_form(self, event: Event, cells: np.ndarray | None = None) -> StoredEvent:
        """An event keeps the date at which it was first announced, even if the clock is set."""
        origin_s, earlier = self._source.origin_s, self._state.open.get(event.id)
        since = earlier.since if earlier else event.since + origin_s
        now = event.time + origin_s
        zero = 0 if self._source.live else origin_s
        head = {"kind": event.kind, "type": event.type, "id": event.id, "camera": self._source.name}
        line = (
            head | asdict(event) | {"since": round(since - zero, 3), "time": round(now - zero, 3)}
        )
        if isinstance(event, ChangeEvent):
            line["box"] = [round(edge, 4) for edge in event.box]
            line |= {"area": round(event.area, 5), "zones": list(event.zones)}
            if not event.reason:
                del line["reason"]
        packed = earlier and earlier.cells if cells is None else pack_cells(cells)
        return StoredEvent(line, packed or None, since, now if event.type == "end" else None)

    def announce(
        self, events: Sequence[Event], monitor: Monitor | None, picture: np.ndarray | None
    ) -> tuple[list[StoredEvent], dict[str, tuple[bytes, bytes]]]:
        """The events of a frame, and the pictures before and after those that are open."""
        stored, pictures = [], {}
        for event in events:
            if isinstance(event, CameraEvent) or event.type == "end":
                stored.append(self.stored_form(event))
                continue
            assert monitor and monitor.match and picture is not None
            cells = monitor.changes.open[event.id].cells
            stored.append(self.stored_form(event, cells))
            pictures[event.id] = to_jpeg(monitor.match.picture_before(cells)), to_jpeg(picture)
        if any(event.kind == "change" for event in events):
            self._moment_due_s = -math.inf
        return stored, pictures

    def references_are_due(self, time_s: float) -> bool:
        """Asked only when they have something new."""
        if time_s < self._save_due_s:
            return False
        self._save_due_s = time_s + self._save_after_s
        self._save_after_s = min(4 * self._save_after_s, LONGEST_SAVE_AFTER_S)
        return True

    def start_again(self, new_view: bool) -> None:
        """The user has changed the references."""
        self._save_due_s, self._save_after_s = -math.inf, FIRST_SAVE_AFTER_S
        self._moment_due_s = -math.inf
        self._view_is_new |= new_view

    def keep_moment(self, time_s: float, monitor: Monitor, now: bool = False) -> None:
        if not self._history or (time_s < self._moment_due_s and not now):
            return
        if self._state.database.failing or not (settled := monitor.settled()):
            return
        settled = replace(settled, unusual=settled.unusual | self._view_is_new)
        times = Times(time_s, self._source.origin_s, self._state.watched_s)
        with _going_on():
            self._history.record(self._detector, times, settled)
        self._state.commit()
        self._moment_due_s, self._view_is_new = time_s + MOMENT_EVERY_S, False


@contextmanager
def _going_on() -> Iterator[None]:
    """A failing disk must not stop the camera."""
    try:
        yield
    except StoreError as error:
        log.error("error: %s", error)
