"""One camera: a `Monitor` with a store, and commands that may come from any thread at any time."""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Literal

import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.errors import InputError, StoreError
from scd_edge.io.cpu import usable_cores
from scd_edge.io.images import size_of
from scd_edge.io.sources import Frame, Source
from scd_edge.io.sources.live import LiveSource
from scd_edge.io.sources.pace import Pace
from scd_edge.monitor import Monitor, Report
from scd_edge.monitor.jpeg import from_jpeg
from scd_edge.monitor.settings import Areas, MonitorSettings
from scd_edge.service.config import CameraSettings, Retention
from scd_edge.service.pictures import footage
from scd_edge.service.pictures.clips import redacted_clip
from scd_edge.service.privacy import Eraser, redacted_jpeg
from scd_edge.service.protocol import CameraStatus
from scd_edge.service.recorder import Recorder
from scd_edge.service.store.database import Database
from scd_edge.service.store.outbox import Outbox
from scd_edge.service.store.state import State, StoredEvent, Undo

log = logging.getLogger(__name__)

STALLED_AFTER_S = 60.0
COMMAND_WAITS_FOR_START_S = 10.0
ERASE_AGAIN_AFTER_S = 600.0
# More at once would be no faster, and each takes memory that the models never give back.
_analysing = threading.Semaphore(usable_cores() + 1)


class Camera:
    """A `CameraHandle` for other threads. Its own thread calls `start`, `see` and `stop`."""

    def __init__(
        self,
        source: Source,
        settings: CameraSettings,
        detector: Detector,
        state: State,
        limits: Retention,
    ) -> None:
        self.name, self.source, self._state = source.name, source, state
        self._title = settings.title or source.name
        self._clip_fps = footage.FPS if settings.clips else 0
        self._configured = Areas(**settings.model_dump(include=set(Areas.model_fields)))
        watched = settings.with_areas(self._configured.joined(state.facts.areas))
        self.monitor = Monitor(
            **watched.model_dump(include=set(MonitorSettings.model_fields)),
            reference=settings.reference,
            detector=detector,
            live=source.live,
            name=source.name,
        )
        self.counts = defaultdict[str, float](int)
        self.failure: BaseException | None = None
        self._recorder = Recorder(source, settings, self.monitor, state, limits)
        self._eraser = Eraser(state)
        self._lock, self._started = threading.RLock(), threading.Event()
        self._time_s = source.start_s
        self._busy_since_s: float | None = None
        self._seen_at_s: float | None = None
        self._erasing: threading.Thread | None = None
        self._erase_due_s = -math.inf
        self._shown: tuple[Report, np.ndarray | None] = Report(), None

    def start(self, reset: bool = False) -> None:
        """Take up what the store holds. Receivers must be in place, for this may end events."""
        state = self._state
        with self._lock:
            self._eraser.erase_references(self.monitor.settings)
            state.commit_areas()
            self._resume_source(reset)
            self._restore(state.background, list(state.open.values()))
            if state.facts.timers and not reset:
                self.monitor.apply_timers(state.facts.timers, self.source.origin_s)
                if self.source.live:
                    self.monitor.pause()
            if not state.facts.armed:
                log.warning("%s is disarmed, so it sends nothing until it is armed", self.name)
            self._started.set()
            if reset:
                self._reset()
        self._erase_when_due()

    def see(self, time_s: float, frame: np.ndarray | None) -> Report:
        """With no frame, the camera is offline."""
        if frame is not None:
            self.monitor.prepare(size_of(frame))  # it may build an engine, which is no stall
        self._busy_since_s, started_s = time.monotonic(), time.perf_counter()
        try:
            with self._lock:
                self._time_s = time_s = max(time_s, self._time_s)
                with _analysing:
                    report = self.monitor.update(frame, time_s)
                self._recorder.record(time_s, report.events, frame)
                self._publish()
        finally:
            self._busy_since_s = None
        self.counts["changes"] += sum((e.kind, e.type) == ("change", "new") for e in report.events)
        if frame is not None:
            self._seen_at_s = time.monotonic()
            self.counts["analysed"] += 1
            self.counts["analysis_s"] += time.perf_counter() - started_s
        self._erase_when_due()
        return report

    @property
    def pace(self) -> Pace:
        settings = self.monitor.settings
        return Pace(min(settings.dwells), settings.fps, self._clip_fps)

    def film(self, frame: Frame, is_look: bool) -> None:
        """Keep for clips what `see` will not be given."""
        with self._lock:
            self._recorder.evidence.film(frame, is_look)

    def look_soon(self) -> None:
        if isinstance(self.source, LiveSource):
            self.source.schedule.look_by(time.monotonic())

    def stop(self) -> None:
        with self._lock:
            self._recorder.finish()
        if self._erasing:
            self._erasing.join()

    @property
    def stalled(self) -> bool:
        """A camera that is offline has not stalled: its loop is still turning."""
        since_s = self._busy_since_s
        is_long = since_s is not None and time.monotonic() - since_s > STALLED_AFTER_S
        return is_long and not self._eraser.busy

    @property
    def outboxes(self) -> Mapping[str, Outbox]:
        return self._state.outboxes

    @property
    def database(self) -> Database:
        return self._state.database

    def status(self) -> CameraStatus:
        monitor, state, (report, picture) = self.monitor, self._state, self._shown
        backend, scene, undos = monitor.models.mask.backend, monitor.scene, state.undos
        warnings = [
            self.failure and f"it is not being watched: {self.failure}",
            state.database.failing and "its state cannot be written; make room on the disk",
            self._recorder.room_warning,
            *state.database.recoveries,
            *self.source.warnings,
            backend.warning,
        ]
        return CameraStatus(
            title=self._title,
            armed=state.facts.armed,
            report=report,
            picture=picture,
            picture_age_s=self._seen_at_s and time.monotonic() - self._seen_at_s,
            date=self._time_s + self.source.origin_s,
            start=None if self.source.dated else self.source.origin_s,
            drift_xy=scene.drift_xy if scene else (0, 0),
            dwell_s=monitor.settings.dwell,
            configured=self._configured,
            drawn=state.facts.areas,
            areas=monitor.settings,
            undo=undos[-1].kind if undos else None,
            revision=state.revision,
            warnings=[warning for warning in warnings if isinstance(warning, str)],
            working=not (self.stalled or self.failure),
            model=(backend.spec.name, backend.name, backend.precision),
            decoder=self.source.decoder,
            counts=defaultdict(int, dict(self.source.counts) | dict(self.counts)),
            store_failing=state.database.failing,
        )

    def free_bytes(self) -> int | None:
        return self._state.database.free_bytes

    def events(self, count: int) -> list[StoredEvent]:
        return self._state.latest(count)

    def event_picture(
        self, event_id: str, which: Literal["before", "after", "end"]
    ) -> bytes | None:
        was_erased = not self._eraser.is_due(areas := self.monitor.settings)
        content = self._state.picture(event_id, which)
        return content if was_erased or not content else redacted_jpeg(content, areas)

    def event_clip(self, event_id: str, which: Literal["begin", "end"]) -> bytes | None:
        was_erased = not self._eraser.is_due(areas := self.monitor.settings)
        content = self._state.clip(event_id, which)
        return content if was_erased or not content else redacted_clip(content, areas)

    def subscribe(self, receiver: str, wake: threading.Event) -> Outbox:
        return self._state.add_receiver(receiver, wake, bounded=self.source.live)

    def arm(self, armed: bool) -> None:
        with self._command():
            self._state.commit_armed(armed)

    def accept(self, change_id: str | None = None) -> None:
        """Make one open change, or all of them, part of the references."""
        self._settle("accept", change_id)

    def dismiss(self, change_id: str | None = None) -> None:
        """Call one open change, or all of them, a false alarm."""
        self._settle("dismiss", change_id)

    def reset(self) -> None:
        """Forget the references, and learn the view as it is now."""
        with self._command():
            self._reset()

    def undo(self) -> None:
        """Take back the last accept, dismissal or reset. The events that it ended open again."""
        with self._command():
            state, recorder = self._state, self._recorder
            if not state.undos:
                raise InputError(
                    f"{self.name} has nothing to undo; only accepts, dismissals and resets can be"
                )
            *earlier, undo = state.undos
            ended = self.monitor.reset().events if undo.kind == "reset" else []
            reopened = [recorder.announced_again(event, self._time_s) for event in undo.events]
            state.commit([*recorder.stored(ended), *reopened], None, undo.background, earlier)
            self._restore(undo.background, self._open_changes())
            recorder.start_again(new_view=undo.kind == "reset")

    def set_areas(self, drawn: Areas) -> None:
        """Areas drawn on the page add to those of the config file, and cannot take any away."""
        with self._command():
            ended = self.monitor.set_areas(**self._configured.joined(drawn).model_dump()).events
            if drawn.privacy != self._state.facts.areas.privacy:
                self._recorder.evidence.forget()
            self._state.facts.areas = drawn
            self._eraser.erase_references(self.monitor.settings)
            self._state.commit_areas()
            self._state.commit(self._recorder.stored(ended), None, self._recorder.pack_background())
            self._erase_due_s = -math.inf
        self._eraser.erase_past(lambda: self.monitor.settings)

    @contextmanager
    def _command(self) -> Iterator[None]:
        if not self._started.wait(COMMAND_WAITS_FOR_START_S):
            raise InputError(f"{self.name} has not started yet; try again in a minute")
        with self._lock:
            yield
            self._publish()
            self._state.require_stored()

    def _settle(self, how: Literal["accept", "dismiss"], change_id: str | None) -> None:
        with self._command():
            before, was_open = self.monitor.pack_background(), self._state.open
            ended = getattr(self.monitor, how)(change_id).events
            assert before
            undos = [*self._state.undos, Undo(how, before, [was_open[e.id] for e in ended])]
            background = self._recorder.pack_background()
            self._state.commit(self._recorder.stored(ended), None, background, undos)
            self._recorder.start_again()

    def _resume_source(self, reset: bool) -> None:
        source, facts = self.source, self._state.facts
        if facts.watched_until:
            source.resume_after(facts.watched_until)
        if reset:  # the state's date may have come from a misdated frame
            source.rewind(facts.stock)
        if (stock := source.take_stock(facts.stock)) != facts.stock:
            self._state.commit_stock(stock)
        self._time_s = source.start_s

    def _reset(self) -> None:
        undos = self._state.undos
        if self.monitor.is_learned and (before := self.monitor.pack_background()):
            undos = [*undos, Undo("reset", before, self._open_changes())]
        ended = self._recorder.stored(self.monitor.reset().events)
        self._state.commit(ended, None, "forget", undos)
        self._recorder.start_again(new_view=True)
        self._publish()

    def _restore(self, background: bytes | None, stored: list[StoredEvent]) -> None:
        events = [self._recorder.revived(event) for event in stored]
        pictures = {}
        for event in events:
            with suppress(InputError):  # a change can end without its picture
                pictures[event.id] = from_jpeg(self._state.picture(event.id, "after") or b"")
        ended = self.monitor.restore(background, events, self._time_s, pictures).events
        if ended:
            self._state.commit(self._recorder.stored(ended))
        self._publish()

    def _erase_when_due(self) -> None:
        """For masks from the config file, and for an erasure that was cut short."""

        def erase() -> None:
            try:
                self._eraser.erase_past(lambda: self.monitor.settings)
            except (StoreError, OSError) as error:
                log.error("error: what the privacy masks hide is not erased yet: %s", error)

        now_s, is_idle = time.monotonic(), not (self._eraser.busy or self._state.database.failing)
        if now_s >= self._erase_due_s and is_idle and self._eraser.is_due(self.monitor.settings):
            self._erase_due_s = now_s + ERASE_AGAIN_AFTER_S
            self._erasing = threading.Thread(target=erase, name=f"erase {self.name}", daemon=True)
            self._erasing.start()

    def _publish(self) -> None:
        self._shown = self.monitor.report, self.monitor.picture

    def _open_changes(self) -> list[StoredEvent]:
        return [event for event in self._state.open.values() if event.line["kind"] == "change"]
