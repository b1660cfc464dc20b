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
from scd_edge.inference.spec import DIRECTIONS
from scd_edge.io.images import ImageLike, resize, size_of
from scd_edge.io.settings import checked
from scd_edge.monitor.areas import fitted_background, redacted, redacted_cells
from scd_edge.monitor.changes import OpenChange
from scd_edge.monitor.events import Blindness, CameraEvent, ChangeEvent, Event, Report
from scd_edge.monitor.gate import Gate
from scd_edge.monitor.health import FreezeDetector, Health, is_blurred, is_card
from scd_edge.monitor.match import View
from scd_edge.monitor.models import ModelPair
from scd_edge.monitor.packing import pack_background, unpack_background
from scd_edge.monitor.patrol import Patrol
from scd_edge.monitor.photo import ReferencePhoto
from scd_edge.monitor.preprocessing import Preprocessor
from scd_edge.monitor.references import References
from scd_edge.monitor.sampling import Sampler
from scd_edge.monitor.saving import SavedMonitor, apply_timers, pack_timers
from scd_edge.monitor.scene import SceneModel
from scd_edge.monitor.settings import DWELL_S, FPS, LABELS, MIN_AREA, Areas, MonitorSettings

log = logging.getLogger(__name__)


class Monitor:
    """Watches one fixed camera, and reports the changes that stay.

    It learns the view from the first two seconds, and ignores illumination, passers-by and small
    camera shifts. It has no threads, clock or files of its own. Use each from one thread at a time.

    Args:
        dwell: Seconds for which a change must stay still before it is reported.
        min_area: The least share of the view that is reported.
        zones: Named polygons, outside which nothing is reported. A polygon is a list of (x, y)
            points from 0 to 1. A zone with rules of its own is a dict of `points` and any of
            `dwell`, `min_area`, `threshold`, `directions` and `labels`.
        ignore: Polygons in which nothing is reported.
        privacy: Polygons that are made black before a frame is analysed or kept.
        reference: A photo of how the place should be, in any form that `Detector` takes. What
            differs from it is reported, even if it was there from the first frame.
        labels: What to report, of "object", "vehicle" and "person".
        directions: What to report, of "appeared", "removed" and "replaced".
        threshold: As for `Detector`, whose own is the default.
        detector: The model and back end. Monitors may share one. The default is `scd-nano`,
            verified by `scd-base`.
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
        reference: ImageLike | None = None,
        labels: Sequence[str] = LABELS,
        directions: Sequence[str] = DIRECTIONS,
        threshold: float | None = None,
        detector: Detector | None = None,
        fps: float = FPS,
        live: bool = False,
        name: str = "camera",
    ) -> None:
        limits: dict[str, Any] = {
            "dwell": dwell,
            "min_area": min_area,
            "fps": fps,
            "threshold": threshold,
        }
        limits |= {"labels": labels, "directions": directions}
        areas = {"zones": zones, "ignore": ignore, "privacy": privacy}
        self.settings = checked(MonitorSettings, limits | areas, "Monitor")
        self.name, self.live, self.models = name, live, ModelPair.around(detector)
        self.report = Report()
        self.picture: np.ndarray | None = None
        self._photo = None if reference is None else ReferencePhoto(reference, self.models)
        self._photo_checksum = self._photo.checksum if self._photo else None
        self._patrol: Patrol | None = None
        self._gate: Gate | None = None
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

        # 2. Preprocess: scale, and apply privacy masks.
        seen = self.preprocessor.run(frame, time, self.settings, not self.is_learned)
        self.picture, self._sampler.last_at_s = seen.picture, time

        # 3. Gate: if nothing has moved, the last result stands and time passes.
        if self._patrol and self._gate and self.is_learned and not seen.blindness:
            scene = self._patrol.present
            if not self._gate.has_moved(time, seen.picture, or_stale=not scene.can_repeat):
                return self._conclude(time, None, scene.repeat(time))

        # 4. Encode: a 128-bit code for each cell, unless the picture shows nothing.
        blindness, sharpness = seen.examine()
        if blindness and not (blindness == "moved" and self._forget_card()):
            return self._conclude(time, blindness)
        view = View(self.models.encode(seen.picture), seen.picture)
        if not (self._patrol and self.is_learned):
            return self._conclude(time, self._learn(time, view, sharpness))

        # 5. Match: the nearest view, reference and shift. A tampered picture has none.
        if all(is_blurred(sharpness, each.references.sharpness) for each in self._scenes):
            return self._conclude(time, None if self._forget_card() else "blurred")
        match = self._patrol.compare(time, view, sharpness)
        if not match or match.tampering:
            tampering = match.tampering if match else "moved"
            return self._conclude(time, None if self._forget_card() else tampering)

        # 6. Propose changed cells, time them, verify those that stay, and learn the light.
        return self._conclude(time, None, self._patrol.present.update(time, view, match))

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
        return self._publish([scene.accept(change) for scene, change in self._chosen(id)])

    def dismiss(self, id: str | None = None) -> Report:
        """Say that a change is a false alarm.

        It ends, and from now on its place is normal both with it and without it. To be able to take
        this back, keep what `save` returns beforehand.

        Args:
            id: An open change's id. None dismisses all of them.

        Returns:
            A report whose events are the ends of those changes.

        Raises:
            InputError: There is no such open change.

        Example:
            >>> monitor.dismiss(monitor.report.open[0].id).events[0].reason  # doctest: +SKIP
            'dismissed'
        """
        return self._publish([scene.dismiss(change) for scene, change in self._chosen(id)])

    def reset(self) -> Report:
        """Forget the references, and start again from the `reference` photo or the next frames.

        Returns:
            A report whose events are the ends of the changes that were open.

        Example:
            >>> Monitor().reset().status
            'learning'
        """
        ended = [s.changes.end(change, "reset") for s in self._scenes for change in s.changes]
        self._forget()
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
        return self.restore(background, self.report.open, pictures=self._change_pictures())

    def picture_before(self, event: ChangeEvent) -> np.ndarray:
        """How the view looked without an open change, lined up with `picture`.

        Args:
            event: A change from the last report.

        Example:
            >>> Image.fromarray(monitor.picture_before(event)).save("before.jpg")  # doctest: +SKIP
        """
        scenes = self._scenes[event.preset :]
        picture = scenes[0].picture_before(event.cells) if scenes else None
        if picture is None:
            raise InputError(
                "no frame has been compared yet; ask after an update that saw the view"
            )
        return picture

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
        photo = {"reference": redacted(self._photo.rgb, self.settings)} if self._photo else {}
        return SavedMonitor(
            options=self.settings.model_dump() | {"live": self.live, "name": self.name},
            time_s=self._time_s,
            background=self.pack_background(),
            events=[*self.report.open, *filter(None, [self._health.spell])],
            pictures=self._change_pictures() | photo,
            timers=self.pack_timers(),
            pending=self.report.pending,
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
        monitor = cls(**saved.options, reference=saved.pictures.get("reference"), detector=detector)
        if saved.background:  # the photo was saved with some loss, and is no other photo for that
            monitor._photo_checksum = unpack_background(saved.background).photo
        monitor.restore(saved.background, saved.events, saved.time_s, saved.pictures)
        monitor.apply_timers(saved.timers)
        monitor.report = replace(monitor.report, pending=saved.pending)
        return monitor

    # The rest is for `scd-run`, which stores the references, events and timers separately.

    @property
    def scene(self) -> SceneModel | None:
        """The camera's first view."""
        return self._patrol.home if self._patrol else None

    @property
    def is_learned(self) -> bool:
        return bool(self.scene and self.scene.references.usable)

    @property
    def is_calm(self) -> bool:
        """Whether nothing is moving or settling. A patrolling camera never is."""
        return len(self._scenes) == 1 and self._scenes[0].is_calm and not self.report.pending

    @property
    def next_due_s(self) -> float:
        """When a pending change may become an event."""
        scenes = self._scenes if self.report.pending else []
        return min((scene.next_due_s for scene in scenes), default=math.inf)

    @property
    def revision(self) -> int:
        """It rises whenever `pack_background` has something new."""
        return sum(scene.references.revision for scene in self._scenes)

    def pack_background(self) -> bytes | None:
        if not self.scene:
            return None
        hidden = redacted_cells(self.settings, self.scene.references.codes_shape)
        home, *presets = (scene.references.background(hidden) for scene in self._scenes)
        levels, photo = self.preprocessor.levels, self._photo_checksum
        return pack_background(replace(home, levels=levels, photo=photo, presets=tuple(presets)))

    def pack_timers(self, origin_s: float = 0) -> bytes:
        for scene in self._scenes:
            scene.timers.stillness.tidy()
            scene.learner.stillness.tidy()
        return pack_timers(self._timed_parts(), self.models.codes_id, origin_s)

    def apply_timers(self, content: bytes, origin_s: float = 0) -> None:
        apply_timers(content, self._timed_parts(), self.models.codes_id, origin_s)

    def pause(self) -> None:
        """Say that nothing was watched since the last frame."""
        for scene in self._scenes:
            scene.hide(self._time_s or 0.0)

    def restore(
        self,
        background: bytes | None,
        events: Sequence[Event],
        time: float | None = None,
        pictures: Mapping[str, np.ndarray] | None = None,
    ) -> Report:
        """Go on with these references and open events, under the present model and areas.

        `pictures` show open changes, by their ids.
        """
        self._time_s = self._time_s if time is None else time
        now_s = self._time_s or 0.0
        self._forget()
        for spell in (event for event in events if isinstance(event, CameraEvent)):
            self._health.spell = replace(spell, camera=self.name)
            self.preprocessor.freezes = FreezeDetector(was_frozen=spell.state == "frozen")
        stored = unpack_background(background) if background else None
        if stored and self._photo_checksum in (None, stored.photo):
            fitted = fitted_background(stored, self.settings, self.models)
            views, models = (fitted, *fitted.presets), self.models
            self._start([References.restored(view, models.encode, models.limits) for view in views])
            self.preprocessor.levels = stored.levels
        changes = [event for event in events if isinstance(event, ChangeEvent)]
        # Without its references, nothing could ever end a change.
        orphans = [change for change in changes if change.preset >= len(self._scenes)]
        ended = [replace(change, type="end", time=now_s, reason="reset") for change in orphans]
        for preset, scene in enumerate(self._scenes):
            scene.hide(now_s)
            ended += scene.changes.resume([change for change in changes if change.preset == preset])
            for change in scene.changes:
                if (picture := (pictures or {}).get(change.id)) is not None:
                    picture = resize(picture, scene.references.size_wh)
                    change.picture, change.shown_at_s = redacted(picture, self.settings), now_s
        return self._publish(ended)

    @property
    def _scenes(self) -> list[SceneModel]:
        return self._patrol.scenes if self._patrol else []

    def _chosen(self, id: str | None) -> list[tuple[SceneModel, OpenChange]]:
        chosen = [(s, each) for s in self._scenes for each in s.changes if id in (None, each.id)]
        if not chosen:
            raise InputError(f"{self.name} has no such open change; it may just have ended")
        return chosen

    def _change_pictures(self) -> dict[str, np.ndarray]:
        changes = (change for scene in self._scenes for change in scene.changes)
        return {change.id: change.picture for change in changes if change.picture is not None}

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

    def _learn(self, time_s: float, view: View, sharpness: float) -> Blindness | None:
        """The user's photo becomes the reference, or else the first frames that hold still."""
        if self.scene and self.scene.references.size_wh != size_of(view.picture):
            self._forget()
        if self._photo:
            references = self._photo.references(view, self.settings)
            if not (references and references.usable):
                return "moved"
            self._start([references])
            return None
        scene = self.scene or self._start([References(view, self.models.limits)])
        if not scene.learn(time_s, view, sharpness):
            return "unsteady"
        self.preprocessor.size_wh = scene.references.size_wh
        return None

    def _start(self, views: list[References]) -> SceneModel:
        def new_scene(references: References, preset: int) -> SceneModel:
            return SceneModel(self.name, references, self.settings, self.models, preset)

        scenes = [new_scene(references, preset) for preset, references in enumerate(views)]
        self._patrol = Patrol(new_scene, scenes, may_patrol=not self.settings.privacy)
        self._gate = Gate(scenes[0].zones.ignored)
        self.preprocessor.size_wh = views[0].size_wh if views[0].usable else None
        for name in scenes[0].zones.unable_to_report():
            log.warning(
                "%r can report nothing: less than its min_area is left unmasked", name or "the view"
            )
        return scenes[0]

    def _forget(self) -> None:
        self._patrol = self.preprocessor.size_wh = None

    def _forget_card(self) -> bool:
        """A "no signal" card that came first was no view, so what follows it is no tampering."""
        scene = self.scene
        if not scene or self._photo or self.report.open or len(scene.references) > 1:
            return False
        if was_card := not self.settings.privacy and is_card(scene.references.look(0).picture):
            self._forget()
        return was_card

    def _conclude(
        self, time_s: float, blindness: Blindness | None, changes: Sequence[Event] = ()
    ) -> Report:
        for scene in self._scenes if blindness else ():
            scene.hide(time_s)
        return self._publish([*self._health.update(time_s, blindness), *changes])

    def _publish(self, events: Sequence[Event]) -> Report:
        scenes, home = self._scenes, self.scene
        self.report = Report(
            events=list(events),
            open=[event for scene in scenes for event in scene.changes.events()],
            pending=[box for scene in scenes for box in scene.pending()],
            blindness=self._health.state,
            has_compared=any(scene.match for scene in scenes),
            zones=home.zones.shares(home.changes.cells) if home and self.settings.zones else {},
        )
        return self.report

    def _timed_parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = {"sampler": self._sampler, "health": self._health}
        for preset, scene in enumerate(self._scenes):
            parts[f"scene{preset}"] = scene
            parts |= {f"change.{change.id}": change for change in scene.changes}
        return parts
