"""The public `Monitor`: the whole path from a frame to its events."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from scd_edge.detection.detector import Detector
from scd_edge.errors import InputError
from scd_edge.io.settings import checked
from scd_edge.monitor.areas import fitted_background, redacted, redacted_cells
from scd_edge.monitor.events import Blindness, CameraEvent, ChangeEvent, Event, Report
from scd_edge.monitor.health import BLURRED_BELOW, FreezeDetector, Health
from scd_edge.monitor.match import View
from scd_edge.monitor.models import ModelPair
from scd_edge.monitor.packing import pack_background, unpack_background
from scd_edge.monitor.preprocessing import Preprocessor
from scd_edge.monitor.references import References
from scd_edge.monitor.sampling import Sampler
from scd_edge.monitor.saving import SavedMonitor, apply_timers, collect_timers
from scd_edge.monitor.scene import SceneModel
from scd_edge.monitor.settings import DWELL_S, FPS, MIN_AREA, Areas, MonitorSettings

log = logging.getLogger(__name__)


class Monitor:
    """Watches one fixed camera, and reports the changes that stay.

    It learns the view from the first two seconds, and ignores illumination, passers-by and small
    camera shifts. It has no threads, clock or files of its own. Use each from one thread at a time.

    Args:
        dwell: Seconds for which a change must stay still before it is reported.
        min_area: The least share of the view that is reported.
        zones: Named polygons, outside which nothing is reported. A polygon is a list of (x, y)
            points from 0 to 1. A zone with limits of its own is a dict of `points`, `dwell` and
            `min_area`.
        ignore: Polygons in which nothing is reported.
        privacy: Polygons that are made black before a frame is analysed or kept.
        detector: The model and back end. Monitors may share one. The default is `scd-nano`.
        fps: The most frames that are analysed for each second. Others cost nothing.
        live: True for a camera, as opposed to a recording. A picture that stops changing at all
            is then reported as "frozen", and one of another shape as "moved".
        name: What events give as their `camera`.

    Attributes:
        report: How things stand after the last call.
        picture: The last analysed frame, as the model saw it. Privacy masks are black in it.

    Example:
        >>> wall = np.random.default_rng(0).integers(90, 160, (45, 80), np.uint8)
        >>> wall = wall.repeat(8, 0).repeat(8, 1)
        >>> poster = wall.copy()
        >>> poster[120:240, 240:400] = 255
        >>> monitor = Monitor(dwell=5)
        >>> for second in range(12):
        ...     for event in monitor.update(wall if second < 4 else poster, second).events:
        ...         print(event.type, event.since, event.time)
        new 4.0 9.0
        >>> monitor.report.status
        'changed'
    """

    def __init__(
        self,
        dwell: float = DWELL_S,
        *,
        min_area: float = MIN_AREA,
        zones: Mapping[str, Any] | None = None,
        ignore: Sequence[Any] | None = None,
        privacy: Sequence[Any] | None = None,
        detector: Detector | None = None,
        fps: float = FPS,
        live: bool = False,
        name: str = "camera",
    ) -> None:
        limits = {"dwell": dwell, "min_area": min_area, "fps": fps}
        areas = {"zones": zones, "ignore": ignore, "privacy": privacy}
        self.settings = checked(MonitorSettings, limits | areas, "Monitor")
        self.name, self.live, self.models = name, live, ModelPair.around(detector)
        self.report = Report()
        self.picture: np.ndarray | None = None
        self.scene: SceneModel | None = None
        self.preprocessor = Preprocessor(self.models, live)
        self._sampler = Sampler(self.settings.fps)
        self._health = Health(name, self.settings.dwell)
        self._time_s: float | None = None

    def update(self, frame: np.ndarray | None, time: float) -> Report:
        """Take the next frame.

        Args:
            frame: A grey, RGB or RGBA array of uint8, uint16 or float, at any size and in any
                memory layout. For OpenCV's BGR, give `frame[..., ::-1]`. None says that the camera
                gave no picture.
            time: When it was taken, in seconds on any clock that does not run backwards.

        Returns:
            The events that this frame raised, and how things now stand.

        Raises:
            InputError: The frame is no picture, or the time is earlier than the last.

        Example:
            >>> Monitor().update(np.zeros((360, 640, 3), np.uint8), 0.0).status
            'learning'
        """
        # 1. Sample: most frames are skipped.
        time = self._advance(time)
        if frame is None:
            return self._conclude(time, "offline")
        if not self._sampler.is_due(time):
            return replace(self.report, events=[])

        # 2. Preprocess: scale, check that the picture shows anything, and apply privacy masks.
        learning = not (self.scene and self.scene.references.usable)
        seen = self.preprocessor.run(frame, time, self.settings, learning)
        self.picture, self._sampler.last_s = seen.picture, time
        if seen.blindness:
            return self._conclude(time, seen.blindness)

        # 3. Encode: a 128-bit code for each cell. The first still frames become the reference.
        view = View(self.models.encode(seen.picture), seen.picture)
        scene = self.scene or self._start_scene(References(view))
        if learning:
            is_learned = scene.learn(time, view, seen.sharpness)
            return self._conclude(time, None if is_learned else "unsteady")

        # 4. Match: the nearest reference and shift, by Hamming distance. A tampered view has none.
        if seen.sharpness < BLURRED_BELOW * scene.references.sharpness:
            return self._conclude(time, "blurred")
        match = scene.references.match(time, view, scene.zones.ignored)
        if match.tampering:
            return self._conclude(time, match.tampering)

        # 5. Score: which cells differ from that reference.
        cells = scene.scorer.score(match)

        # 6. Track: those that have stayed for the dwell time become events.
        events = scene.tracker.update(time, match, cells.changed, cells.calm)

        # 7. Adapt: a new illumination becomes a further reference.
        scene.adapt(time, view, match, cells.calm)
        return self._conclude(time, None, events)

    def accept(self, id: str | None = None) -> Report:
        """Say that a change is how the place should look from now on.

        The change ends, and undoing it in the scene will be a new one.

        Args:
            id: An open change's id. None accepts all of them.

        Returns:
            A report whose events are the ends of those changes.

        Raises:
            InputError: There is no such open change.

        Example:
            >>> monitor.accept(monitor.report.open[0].id).events[0].reason  # doctest: +SKIP
            'accepted'
        """
        ids = [change.id for change in self.report.open if id in (None, change.id)]
        if not (self.scene and ids):
            raise InputError(f"{self.name} has no such open change; it may just have ended")
        return self._publish([self.scene.accept(each) for each in ids])

    def reset(self) -> Report:
        """Forget the references, and learn the view afresh from the next frames.

        Returns:
            A report whose events are the ends of the changes that were open.

        Example:
            >>> Monitor().reset().status
            'learning'
        """
        ended = self.scene.tracker.end_all("reset") if self.scene else []
        self.scene = self.preprocessor.size_wh = None
        return self._publish(ended)

    def set_areas(
        self,
        zones: Mapping[str, Any] | None = None,
        ignore: Sequence[Any] | None = None,
        privacy: Sequence[Any] | None = None,
    ) -> Report:
        """Replace all three kinds of area. Waiting changes start their dwell time again.

        Args:
            zones: As for `Monitor`.
            ignore: As for `Monitor`.
            privacy: As for `Monitor`. What these cover is erased from the references.

        Returns:
            A report whose events are the ends of the changes that are no longer watched.

        Example:
            >>> Monitor().set_areas(zones={"door": [(0, 0), (0.5, 0), (0.5, 1), (0, 1)]}).events
            []
        """
        areas = checked(Areas, {"zones": zones, "ignore": ignore, "privacy": privacy}, "set_areas")
        background = self.pack_background()
        self.settings = self.settings.with_areas(areas)
        if self.picture is not None:
            self.picture = redacted(self.picture, areas)
        return self.restore(background, self.report.open)

    def picture_before(self, event: ChangeEvent) -> np.ndarray:
        """How the view looked without an open change, lined up with `picture`.

        Args:
            event: A change from the last report.

        Example:
            >>> Image.fromarray(monitor.picture_before(event)).save("before.jpg")  # doctest: +SKIP
        """
        if not (self.scene and self.scene.match):
            raise InputError(
                "no frame has been compared yet; ask after an update that saw the view"
            )
        return self.scene.match.picture_before(event.cells)

    def prepare(self, size_wh: tuple[int, int]) -> None:
        """Get the models ready for frames of this width and height.

        `update` does this by itself. It matters with TensorRT, whose first build takes minutes.

        Example:
            >>> Monitor().prepare((1920, 1080))
        """
        size, fits = self.preprocessor.picture_size(size_wh)
        if fits:
            self.models.prepare(size)

    def save(self) -> bytes:
        """All that this monitor knows, for `Monitor.load`. It includes pictures of the view.

        Returns:
            Its settings, references, open events and waiting changes.

        Example:
            >>> Monitor.load(Monitor(dwell=12).save()).settings.dwell
            12.0
        """
        return SavedMonitor(
            options=self.settings.model_dump() | {"live": self.live, "name": self.name},
            time_s=self._time_s,
            background=self.pack_background(),
            events=[*self.report.open, *filter(None, [self._health.spell])],
            encoder=self.models.codes_id,
            timers=collect_timers(self._timed_parts()),
        ).pack()

    @classmethod
    def load(cls, content: bytes, detector: Detector | None = None) -> "Monitor":
        """Go on from where a saved monitor stopped, on the same clock.

        Args:
            content: What `save` returned.
            detector: As for `Monitor`. If its encoder is not the one that was saved, waiting
                changes start their dwell time again, and all else is kept.

        Raises:
            InputError: The content is damaged, or from a newer release.

        Example:
            >>> Monitor.load(Monitor(name="porch").save()).name
            'porch'
        """
        saved = SavedMonitor.unpack(content)
        monitor = cls(**saved.options, detector=detector)
        monitor.restore(saved.background, saved.events, saved.time_s)
        if saved.encoder == monitor.models.codes_id:
            apply_timers(monitor._timed_parts(), saved.timers)
            monitor._publish([])
        return monitor

    # The rest is for `scd-run`, which stores the references and the events separately.

    def pack_background(self) -> bytes | None:
        if not self.scene:
            return None
        references = self.scene.references
        hidden = redacted_cells(self.settings, references.codes_shape)
        return pack_background(references.background(hidden, self.preprocessor.levels))

    def restore(
        self, background: bytes | None, events: Sequence[Event], time: float | None = None
    ) -> Report:
        """Go on with these references and open events, under the present model and areas."""
        self._time_s = self._time_s if time is None else time
        self.scene = self.preprocessor.size_wh = None
        for spell in (event for event in events if isinstance(event, CameraEvent)):
            self._health.spell = replace(spell, camera=self.name)
            self.preprocessor.freezes = FreezeDetector(was_frozen=spell.state == "frozen")
        changes = [event for event in events if isinstance(event, ChangeEvent)]
        if not background:  # without references, nothing could ever end them
            now = self._time_s or 0.0
            return self._publish(
                [replace(e, type="end", time=now, reason="reset") for e in changes]
            )
        stored = unpack_background(background)
        fitted = fitted_background(stored, self.settings, self.models)
        scene = self._start_scene(References.restored(fitted, self.models.encode))
        self.preprocessor.levels = stored.levels
        return self._publish(scene.tracker.resume(self._time_s or 0.0, changes))

    def _advance(self, time: float) -> float:
        if not (isinstance(time, Real) and math.isfinite(time)):
            raise InputError(f"the time is {time!r}; give a number of seconds")
        if self._time_s is not None and time < self._time_s:
            raise InputError(
                f"the time went back from {self._time_s:.3f} to {time:.3f}; "
                "give frames in order, on a clock such as time.monotonic()"
            )
        self._time_s = float(time)
        return self._time_s

    def _start_scene(self, references: References) -> SceneModel:
        self.scene = SceneModel(self.name, references, self.settings, self.models)
        self.preprocessor.size_wh = references.size_wh
        for name in self.scene.zones.unable_to_report():
            log.warning(
                "%r can report nothing: less than its min_area is left unmasked", name or "the view"
            )
        return self.scene

    def _conclude(
        self, time_s: float, blindness: Blindness | None, changes: Sequence[Event] = ()
    ) -> Report:
        if blindness and self.scene:
            self.scene.hide(time_s)
        return self._publish([*self._health.update(time_s, blindness), *changes])

    def _publish(self, events: Sequence[Event]) -> Report:
        scene = self.scene
        self.report = Report(
            events=list(events),
            open=scene.tracker.open_events() if scene else [],
            pending=scene.tracker.pending() if scene else [],
            blindness=self._health.state,
            has_compared=bool(scene and scene.match),
        )
        return self.report

    def _timed_parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = {"sampler": self._sampler, "health": self._health}
        if self.scene:
            parts["scene"] = self.scene
            parts |= {f"change.{id_}": change for id_, change in self.scene.tracker.open.items()}
        return parts
