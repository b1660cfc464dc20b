"""A whole day from one fixed camera, as H.264, and the truth about its events.

Rays are traced only when something comes or goes, and for the sun every twenty minutes. Every
frame is then a mix of those layers, with the passers-by pasted in.
"""

import io
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from numpy.random import Generator

from scd_edge.learning.data.lens import Clock, with_drops, with_web
from scd_edge.learning.data.rendering.lighting import Light, Wind, grainy, lit
from scd_edge.learning.data.rendering.materials import Palette, one_of
from scd_edge.learning.data.rendering.pairs import LEAST_CONTRAST
from scd_edge.learning.data.rendering.script import Event, Script
from scd_edge.learning.data.rendering.shots import SUNS, Shot, to_levels
from scd_edge.learning.data.rendering.stage import Stage, Thing, View
from scd_edge.learning.data.rendering.states import new_stage, towards_sun
from scd_edge.learning.data.rendering.tracing import OVERSAMPLING
from scd_edge.learning.data.rendering.weather import DAY_S, HOUR_S, SUN_EVERY_S, Weather

USUAL_DWELL_S, LEAST_FRAMES_IN_DWELL = 30, 3
RELIGHT_EVERY_S, LIGHT_FOLLOWS_IN_S = 90, 40
DROPS_LAST_S = 600
QUANTISER, KEY_FRAME_EVERY = (24, 35), 60
CLOCK_SHARE, WET_LENS_SHARE, WEB_SHARE = 0.5, 0.5, 0.2


class Day:
    def __init__(
        self, rng: Generator, size_wh: tuple[int, int], photos: Sequence[Path], frame_s: int
    ) -> None:
        self._rng, self._frame_s, self._count = rng, frame_s, DAY_S // frame_s
        self._dwell_s = max(USUAL_DWELL_S, LEAST_FRAMES_IN_DWELL * frame_s)
        palette = Palette(rng, photos)
        self._stage = new_stage(rng, palette, size_wh)
        self._start_s = int(rng.integers(24)) * HOUR_S
        self._midnight = datetime(2030, 1, 1) + timedelta(days=int(rng.integers(365)))
        self._clock = Clock(rng, size_wh) if rng.random() < CLOCK_SHARE else None
        covered = np.zeros(size_wh[::-1], bool)
        if self._clock:
            blank = np.zeros((*covered.shape, 3), np.uint8)
            _, covered = self._clock.stamped(blank, self._midnight)
        self._script = Script(
            rng, palette, self._stage, covered, self._count, frame_s, self._dwell_s
        )
        is_indoors = self._stage.place.is_indoors
        self._weather = Weather(rng, is_indoors)
        self._has_wet_lens = rng.random() < WET_LENS_SHARE
        self._has_web = not is_indoors and rng.random() < WEB_SHARE
        self._traffic, self._quantiser = rng.uniform(0.02, 0.5), int(rng.integers(*QUANTISER))
        self._faint: set[Event] = set()

    def rendered(self) -> tuple[bytes, dict[str, Any]]:
        """Its MP4, and its entry in `events.json`."""
        video = self._video()
        events: list[dict[str, Any]] = []
        people: list[dict[str, Any]] = []
        faint: list[dict[str, Any]] = []
        for event in self._script.events:
            kind = people if event.label == "person" else faint if event in self._faint else events
            kind.append(event.to_dict(self._frame_s, self._count))
        return video, {
            "dwell": self._dwell_s,
            "events": events,
            "optional": [event["point"] for event in faint],
            "faint": faint,
            "people": people,
            "place": self._stage.place.kind,
            "starts_at": f"{self._start_s // HOUR_S:02}:00",
            "duration": self._count * self._frame_s,
            "frame_every": self._frame_s,
        }

    def _video(self) -> bytes:
        """An MP4 whose time stamps are the day's real times."""
        options = {"preset": "superfast", "tune": "zerolatency", "g": str(KEY_FRAME_EVERY)}
        with av.open(content := io.BytesIO(), "w", format="mp4") as container:
            stream = container.add_stream(
                "libx264", Fraction(1, self._frame_s), options | {"qp": str(self._quantiser)}
            )
            assert isinstance(stream, av.VideoStream)
            encoder = stream.codec_context
            encoder.width, encoder.height = self._stage.camera.size_wh
            encoder.thread_count = 1  # or the bytes depend on the machine's cores
            for number, image in enumerate(self._frames()):
                planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420), np.uint8)
                frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
                frame.pts = number
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return content.getvalue()

    def _frames(self) -> Iterator[np.ndarray]:
        rng, last_setting, last_lit, still = self._rng, None, None, None
        follow = min(1, self._frame_s / LIGHT_FOLLOWS_IN_S)
        view_of, sun_of = lru_cache(1)(self._view), lru_cache(len(SUNS))(self._sun)
        for number in range(self._count):
            time_s = self._start_s + number * self._frame_s
            things, switches = self._script.things_at(number), self._weather.switches(time_s)
            is_sudden = (things, switches) != last_setting
            if is_sudden or time_s // RELIGHT_EVERY_S != last_lit:
                last_setting, last_lit = (things, switches), time_s // RELIGHT_EVERY_S
                light = self._weather.light(time_s)
                view, shot, wind = view_of(things)
                suns = {
                    name: sun_of(view, time_s // SUN_EVERY_S + ahead)
                    for ahead, name in enumerate(SUNS)
                    if name in light.layers
                }
                aim = self._through_lens(lit({**shot, **suns}, light), light, time_s)
            if still is not None:
                self._note_faint(number, still, aim)
            if still is None or is_sudden:
                still = aim
            still = cv2.addWeighted(still, 1 - follow, aim, follow, 0)
            image = wind.blown(still, rng).copy()
            # Nobody hides the moment of an event, whose time must be plain.
            if not is_sudden:
                for passer in self._passers(time_s):
                    _paste(self._stage, passer, image, still, shot, light)
            image = grainy(image, rng, light.noise)
            if self._clock:
                image, _ = self._clock.stamped(image, self._midnight + timedelta(seconds=time_s))
            yield image

    def _view(self, things: tuple[Thing | None, ...]) -> tuple[View, Shot, Wind]:
        view = View(self._stage, things)
        shot = view.shot()
        return view, shot, Wind(shot, np.random.default_rng(self._start_s))

    def _sun(self, view: View, turn: int) -> np.ndarray:
        azimuth, elevation = self._weather.sun(turn * SUN_EVERY_S)
        return view.sun(towards_sun(azimuth, max(elevation, 1)))

    def _note_faint(self, frame: int, before: np.ndarray, after: np.ndarray) -> None:
        """An event that starts in a dark corner or behind a drop cannot be asked for."""
        for event in self._script.events:
            if event.start == frame:
                contrast = cv2.absdiff(before, after)[event.outline].max(1).mean()
                if contrast <= LEAST_CONTRAST:
                    self._faint.add(event)

    def _through_lens(self, image: np.ndarray, light: Light, time_s: int) -> np.ndarray:
        if self._has_web and light.is_infrared:
            image, _ = with_web(image, np.random.default_rng([light.seed, time_s // (3 * HOUR_S)]))
        if self._has_wet_lens and self._weather.switches(time_s).is_raining:
            rng = np.random.default_rng([light.seed, time_s // DROPS_LAST_S])
            image, _ = with_drops(image, rng, light.is_infrared)
        return image

    def _passers(self, time_s: int) -> list[Thing]:
        """The farthest first. None is in two frames running, or it would seem to have stopped."""
        number, is_day = time_s // self._frame_s, 6 < time_s % DAY_S / HOUR_S < 22
        free = self._script.passers[number % LEAST_FRAMES_IN_DWELL :: LEAST_FRAMES_IN_DWELL]
        count = self._rng.poisson(self._traffic * (1 if is_day else 0.1)) if free else 0
        chosen = dict.fromkeys(one_of(self._rng, free) for _ in range(count))
        return sorted(chosen, key=lambda thing: -np.linalg.norm(thing.at - self._stage.camera.eye))


def _paste(
    stage: Stage, passer: Thing, image: np.ndarray, empty: np.ndarray, shot: Shot, light: Light
) -> None:
    """Behind whatever is nearer, and in the light that falls on the ground at its feet."""
    if not (seen := stage.sighting(passer)):
        return
    behind = cv2.resize(
        shot["distance"][seen.window],
        None,
        fx=OVERSAMPLING,
        fy=OVERSAMPLING,
        interpolation=cv2.INTER_NEAREST,
    )
    size = behind.shape[1] // OVERSAMPLING, behind.shape[0] // OVERSAMPLING
    alpha = cv2.resize(
        (seen.samples.depth < behind).astype(np.float32), size, interpolation=cv2.INTER_AREA
    )
    feet = np.s_[-max(1, size[1] // 5) :]
    shown, ground = empty[seen.window][feet], to_levels(shot["albedo"][seen.window][feet])
    gain = (shown.mean((0, 1)) + 5) / (ground.mean((0, 1)) + 5)
    shading = 0.7 + 0.3 * seen.samples.normal[..., 2:]
    figure = cv2.resize(
        to_levels(seen.samples.albedo * shading), size, interpolation=cv2.INTER_AREA
    )
    colours = np.full((3, 3), gain.mean() / 3) if light.is_infrared else np.diag(gain)
    # Where it covers part of a pixel, `figure` is already dimmed by as much.
    rest = cv2.multiply(image[seen.window], cv2.merge([1 - alpha] * 3), dtype=cv2.CV_8U)
    image[seen.window] = np.where(
        alpha[..., None] > 0, cv2.add(rest, cv2.transform(figure, colours)), rest
    )
