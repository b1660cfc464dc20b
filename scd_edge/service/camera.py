"""One camera: its frames go in, and its user may accept, reset, undo and draw at any time."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from scd_edge.errors import InputError, ShapeError
from scd_edge.io.images import require_same_shape, resize, size_of
from scd_edge.io.sources import Source
from scd_edge.monitor import Monitor, Observation, Report
from scd_edge.monitor.events import Blindness
from scd_edge.monitor.health import Pulse, examine
from scd_edge.monitor.match import View
from scd_edge.service.areas import blanked, blanked_cells, with_drawn
from scd_edge.service.config import Areas, CameraSettings, Retention
from scd_edge.service.models import Models
from scd_edge.service.recorder import Recorder
from scd_edge.service.restore import new_monitor, recall_change, recall_health, recall_monitor
from scd_edge.service.store.packing import from_jpeg, pack_memory, to_jpeg
from scd_edge.service.store.state import State, StoredEvent, Undo


@dataclass(frozen=True)
class Sight:
    """How things stand, for other threads to read. The picture is already blanked."""

    report: Report = field(default_factory=Report)
    picture: np.ndarray | None = None
    taken_at_s: float | None = None  # on the monotonic clock
    drift_xy: tuple[float, float] = (0, 0)  # from the reference's coordinates to the frame's


class Camera:
    def __init__(
        self,
        source: Source,
        settings: CameraSettings,
        models: Models,
        state: State,
        limits: Retention,
    ) -> None:
        self.name, self.source, self.state = source.name, source, state
        self.configured, self.models = settings, models
        self.drawn = Areas.model_validate_json(state.fact("areas") or "{}")
        self.settings = with_drawn(settings, self.drawn)
        self.sight, self.counts = Sight(), Counter[str]()
        self.busy_s = 0.0
        self.on_news: Callable[[], None] = lambda: None
        self._recorder = Recorder(source, state, models.codes, limits)
        self._health = recall_health(settings.dwell, list(state.open.values()))
        self._lock, self._pulse = threading.RLock(), Pulse(self._health.state == "frozen")
        self._monitor: Monitor | None = None
        self._saved_revision = 0
        self._time_s = time.monotonic() if source.live else 0.0

    @property
    def date(self) -> float:
        """The Unix time of the last frame."""
        return self._time_s + self.source.origin_s

    def start(self, reset: bool = False) -> None:
        """Take up what the store holds. Receivers must be in place, for this may end events."""
        with self._lock:
            if self.state.watched_until:
                self.source.resume_after(self.state.watched_until)
            self._recall(self.state.memory)
            if reset:
                self.reset()

    def see(self, time_s: float, rgb: np.ndarray) -> Report:
        with self._lock:
            started_s = time.perf_counter()
            size = self.models.picture_size(size_of(rgb))
            try:
                size = self._fitted(size)
                misfit: Blindness | None = None
            except ShapeError:
                if not self.source.live:
                    raise
                misfit = "moved"
            picture = resize(rgb, size)
            frozen = self.source.live and self._pulse.is_frozen(time_s, picture)
            blindness, sharpness = examine(picture)
            blindness = "frozen" if frozen else blindness or misfit
            picture = self.blanked(picture)
            view = None if blindness else View(self.models.codes.backend.encode(picture), picture)
            report = self._observe(Observation(time_s, view, blindness, sharpness), picture)
            self.counts["analysed"] += 1
            self.busy_s += time.perf_counter() - started_s
            return report

    def miss(self, time_s: float) -> Report:
        with self._lock:
            return self._observe(Observation(time_s, None, "offline"), None)

    def accept(self, change_id: str | None = None) -> None:
        """Make one open change, or all of them, part of the references."""
        with self._lock:
            monitor = self._monitor
            open_ids = monitor.changes.open if monitor else {}
            ids = [id_ for id_ in open_ids if change_id in (None, id_)]
            if not (monitor and ids):
                raise InputError(f"{self.name} has no such open change; it may just have ended")
            undo = Undo("accept", self._packed(monitor), [self.state.open[id_] for id_ in ids])
            ended = [self._recorder.stored_form(monitor.accept(id_)) for id_ in ids]
            self._recorder.start_again(new_view=False)
            self.state.commit(ended, None, self._packed(monitor), [*self.state.undos, undo])
            self._publish(monitor.report([]))

    def reset(self) -> None:
        """Forget the references, and learn the view as it is now."""
        with self._lock:
            undos, monitor = self.state.undos, self._monitor
            if monitor and monitor.references.usable:
                undos = [*undos, Undo("reset", self._packed(monitor), self._open_changes())]
            self.state.commit(self._end_all(), None, "forget", undos)
            self._recorder.start_again(new_view=True)
            self._recall(None)

    def undo(self) -> None:
        """Take back the last accept or reset. The events that it ended open again."""
        with self._lock:
            if not self.state.undos:
                raise InputError(f"{self.name} has nothing to undo; only accepts and resets can be")
            *earlier, undo = self.state.undos
            ended = self._end_all() if undo.kind == "reset" else []
            now = round(self.date if self.source.live else self._time_s, 3)
            reopened = [replace(e, line=e.line | {"type": "new", "time": now}) for e in undo.events]
            self.state.commit([*ended, *reopened], None, undo.memory, earlier)
            self._recorder.start_again(new_view=undo.kind == "reset")
            self._recall(undo.memory)

    def draw(self, drawn: Areas) -> None:
        with self._lock:
            memory = self._packed(self._monitor) if self._monitor else None
            self.drawn, self.settings = drawn, with_drawn(self.configured, drawn)
            self.state.set_fact("areas", drawn.model_dump_json())
            self.state.commit(memory=memory)
            self._recall(memory)

    def blanked(self, image: np.ndarray) -> np.ndarray:
        return blanked(image, self.settings)

    def event_picture(self, event_id: str, which: Literal["before", "after"]) -> bytes | None:
        """A JPEG, which may be older than a privacy mask and is blanked again for that."""
        content = self.state.picture(event_id, which)
        if content and self.settings.privacy:
            return to_jpeg(self.blanked(from_jpeg(content)))
        return content

    def stop(self) -> None:
        with self._lock:
            if self._monitor:
                self._recorder.keep_moment(self._time_s, self._monitor, now=True)
            self.state.commit(memory=self._unsaved_references())

    def _fitted(self, size: tuple[int, int]) -> tuple[int, int]:
        """The references fix the grid, so a change of resolution does no harm."""
        if not self._monitor:
            return size
        require_same_shape(self._monitor.references.size_wh, size)
        return self._monitor.references.size_wh

    def _observe(self, seen: Observation, picture: np.ndarray | None) -> Report:
        self._time_s = seen.time_s
        self._recorder.pass_time(seen.time_s)
        if seen.view and not self._monitor:
            self._monitor = new_monitor(self.models, self.settings, self._health, seen.view)
            self._saved_revision = 0
        monitor, sight = self._monitor, self.sight
        if monitor:
            report = monitor.observe(seen)
        else:
            spells = self._health.update(seen.time_s, seen.blindness)
            report = Report(events=[*spells], blindness=self._health.state)
        if picture is not None:
            drift_xy = monitor.drift_xy if monitor else (0, 0)
            sight = Sight(report, picture, time.monotonic(), drift_xy)

        events, pictures = self._recorder.announce(report.events, monitor, picture)
        is_due = self._has_unsaved_references() and self._recorder.references_are_due(seen.time_s)
        if events or is_due:
            self.state.commit(events, pictures, self._unsaved_references() if is_due else None)
        if monitor:
            self._recorder.keep_moment(seen.time_s, monitor)
        self.counts["changes"] += sum((e.kind, e.type) == ("change", "new") for e in report.events)
        self.sight = sight
        self._publish(report)
        return report

    def _recall(self, memory: bytes | None) -> None:
        self._monitor, report = None, Report(blindness=self._health.state)
        if memory:
            monitor, masks_changed = recall_monitor(
                self.models, self.settings, self._health, memory
            )
            self._monitor, self._saved_revision = monitor, monitor.references.revision
            shape, origin_s = monitor.zones.watched.shape, self.source.origin_s
            changes = [recall_change(event, shape, origin_s) for event in self._open_changes()]
            ended = [self._recorder.stored_form(e) for e in monitor.take_up(self._time_s, changes)]
            if ended or masks_changed:
                self.state.commit(ended, None, self._packed(monitor))
            report = monitor.report([])
        if self.sight.picture is not None:
            self.sight = replace(self.sight, picture=self.blanked(self.sight.picture))
        self._publish(report)

    def _publish(self, report: Report) -> None:
        self.sight = replace(self.sight, report=report)
        self.on_news()

    def _open_changes(self) -> list[StoredEvent]:
        return [event for event in self.state.open.values() if event.line["kind"] == "change"]

    def _end_all(self) -> list[StoredEvent]:
        if not self._monitor:
            return []
        changes = self._monitor.changes
        ended = [changes.end(change, "reset") for change in list(changes.open.values())]
        return [self._recorder.stored_form(event) for event in ended]

    def _has_unsaved_references(self) -> bool:
        if not self._monitor:
            return False
        references = self._monitor.references
        return references.usable and references.revision != self._saved_revision

    def _unsaved_references(self) -> bytes | None:
        if self._monitor and self._has_unsaved_references():
            return self._packed(self._monitor)
        return None

    def _packed(self, monitor: Monitor) -> bytes:
        self._saved_revision, shape = monitor.references.revision, monitor.zones.watched.shape
        return pack_memory(monitor.references.memory(), blanked_cells(self.settings, shape))
