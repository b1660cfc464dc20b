"""The loop that feeds one camera its frames, in a thread of its own."""

import logging
import math
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from scd_edge.errors import ModelError, ScdError, ShapeError
from scd_edge.io.depth import to_rgb8
from scd_edge.io.sources import Frame, Outage
from scd_edge.io.sources.live import LiveSource
from scd_edge.io.sources.prefetch import read_ahead
from scd_edge.monitor import Report
from scd_edge.monitor.areas import redacted
from scd_edge.monitor.sampling import Sampler
from scd_edge.service.camera import Camera

if TYPE_CHECKING:
    from scd_edge.service.annotated_video import AnnotatedVideo

log = logging.getLogger(__name__)

RECONNECT_FROZEN_EVERY_S = 120.0
# A change often comes due with a key frame, which is far cheaper than the frame before it.
WAIT_FOR_KEY_FRAME_S = 0.25


class Loop(threading.Thread):
    def __init__(
        self,
        camera: Camera,
        stop: threading.Event,
        video: "AnnotatedVideo | None",
        paced: bool,
        reset: bool,
    ) -> None:
        """A `paced` recording plays at its own speed, for someone to watch."""
        super().__init__(name=f"watch {camera.name}", daemon=True)
        self.camera, self._stop_asked, self._video = camera, stop, video
        self._paced, self._reset = paced, reset
        self._was_blind = False
        self._reconnected_s = -math.inf

    def run(self) -> None:
        try:
            with self._going_offline():
                self.camera.start(self._reset)
            self._watch()
            self.camera.stop()
        except BaseException as error:
            self.camera.failure = error
            if not isinstance(error, ScdError):  # a bug, after which nothing can be trusted
                self._stop_asked.set()

    def summary(self) -> str:
        counts, last = self.camera.counts, self.camera.monitor.report
        start = f"{self.camera.name}: {counts['analysed']} frames analysed"
        if not (counts["analysed"] or last.blindness):
            return f"{start}; there was no new frame"
        if not last.has_compared and not counts["changes"]:
            cause = (
                f"the camera was {last.blindness}"
                if last.blindness
                else "that takes 2 s of a still, clear view"
            )
            return f"{start}; nothing could be compared, for {cause}"
        blind = "; the camera could not see for part of the time" if self._was_blind else ""
        return (
            f"{start}; changes: {counts['changes']} reported, {len(last.open)} still open, "
            f"{len(last.pending)} not yet still for the dwell time{blind}"
        )

    def _watch(self) -> None:
        source, monitor, started_s = self.camera.source, self.camera.monitor, time.monotonic()
        misfits = False  # a run of frames of the wrong shape is reported once
        # A live source has a reader of its own, which keeps only its newest frame.
        with closing(self._wanted() if source.live else read_ahead(self._wanted())) as frames:
            for frame, is_due in frames:
                wait_s = started_s + frame.time_s - time.monotonic() if self._paced else 0
                if self._stop_asked.wait(wait_s):
                    return
                report = None
                try:
                    if isinstance(frame, Frame) and source.pace:
                        self.camera.film(frame, is_due)
                    if is_due:
                        with self._going_offline():
                            report, misfits = self._analyse(frame), False
                    if self._video and isinstance(frame, Frame):
                        rgb = to_rgb8(frame.rgb, monitor.preprocessor.levels)
                        self._video.write(frame.time_s, redacted(rgb, monitor.settings), report)
                except ShapeError as error:
                    if not misfits:
                        source.skip(f"{source.name} from {frame.time_s:.1f} s: {error}")
                    misfits = True
                del frame  # the next may be seconds away, and this one is large

    def _wanted(self) -> Generator[tuple[Frame | Outage, bool], None, None]:
        """The frames to analyse or to save, and for each whether it is due to be analysed."""
        source, sampler = self.camera.source, Sampler(self.camera.monitor.settings.fps)
        for frame in source.frames():
            if self._stop_asked.is_set():
                return
            if isinstance(frame, Outage):
                yield frame, True
                continue
            pace = source.pace
            sampler.fps = pace.look_fps if pace else sampler.fps
            is_due = frame.is_look if source.live and pace else sampler.take(frame.time_s)
            if is_due or not pace or pace.needs_more_for_clips:
                yield frame, is_due
            del frame

    def _analyse(self, frame: Frame | Outage) -> Report:
        camera, source = self.camera, self.camera.source
        if source.decoder and not (source.live or camera.counts["analysed"]):  # a live one says so
            log.info("%s: decoding %s", camera.name, source.decoder)
        rgb = frame.rgb if isinstance(frame, Frame) and not camera.failure else None
        report = camera.see(frame.time_s, rgb)
        self._set_pace()
        self._was_blind |= report.blindness is not None
        if report.blindness == "moved" and any(e.kind == "camera" for e in report.events):
            log.warning(
                "%s shows another view; to keep it, press Reset or use --reset", camera.name
            )
        if (
            report.blindness == "frozen"
            and isinstance(source, LiveSource)
            and frame.time_s - self._reconnected_s > RECONNECT_FROZEN_EVERY_S
        ):
            self._reconnected_s = frame.time_s
            source.reconnect()
        return report

    def _set_pace(self) -> None:
        source, monitor = self.camera.source, self.camera.monitor
        if source.pace:
            source.keep_pace(self.camera.pace)  # a zone may have been drawn
            if isinstance(source, LiveSource):
                source.schedule.is_calm = monitor.is_calm
                source.schedule.look_by(monitor.next_due_s + WAIT_FOR_KEY_FRAME_S)

    @contextmanager
    def _going_offline(self) -> Iterator[None]:
        """A live camera whose engine cannot be built goes on, so as to say that it is offline."""
        try:
            yield
        except ModelError as error:
            if not self.camera.source.live:
                raise
            self.camera.failure = error
