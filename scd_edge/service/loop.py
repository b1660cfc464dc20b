"""The loop that feeds one camera its frames, in a thread of its own."""

import logging
import math
import threading
import time
from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING

from scd_edge.errors import ShapeError
from scd_edge.io.sources import Frame, Outage
from scd_edge.io.sources.base import turn_of
from scd_edge.io.sources.live import LiveSource
from scd_edge.io.sources.prefetch import read_ahead
from scd_edge.monitor import Report
from scd_edge.service.camera import Camera

if TYPE_CHECKING:
    from scd_edge.service.annotated_video import AnnotatedVideo

log = logging.getLogger(__name__)

STALLED_AFTER_S = 60.0
# The first frame may have to wait for TensorRT to build an engine.
FIRST_FRAME_STALLED_AFTER_S = 1800.0
RECONNECT_FROZEN_EVERY_S = 120.0


class Loop(threading.Thread):
    def __init__(
        self, camera: Camera, stop: threading.Event, video: "AnnotatedVideo | None", paced: bool
    ) -> None:
        """A `paced` recording plays at its own speed, for someone to watch."""
        super().__init__(name=f"watch {camera.name}", daemon=True)
        self.camera, self._stop_asked, self._video, self._paced = camera, stop, video, paced
        self.failure: BaseException | None = None
        self._was_blind = False
        self._busy_since_s: float | None = None
        self._reconnected_s = -math.inf

    @property
    def stalled(self) -> bool:
        """A camera that is offline has not stalled: its loop is still turning."""
        limit_s = STALLED_AFTER_S if self.camera.counts["analysed"] else FIRST_FRAME_STALLED_AFTER_S
        since_s = self._busy_since_s
        return since_s is not None and time.monotonic() - since_s > limit_s

    def run(self) -> None:
        try:
            self._watch()
            self.camera.stop()
        except BaseException as error:
            self.failure = error
            self._stop_asked.set()

    def summary(self) -> str:
        counts, last = self.camera.counts, self.camera.sight.report
        start = f"{self.camera.name}: {counts['analysed']} frames analysed"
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
        source, started_s = self.camera.source, time.monotonic()
        misfits = False  # a run of frames of the wrong shape is reported once
        # A live source has a reader of its own, which keeps only its newest frame.
        with closing(self._wanted() if source.live else read_ahead(self._wanted())) as frames:
            for frame, is_due in frames:
                wait_s = started_s + frame.time_s - time.monotonic() if self._paced else 0
                if self._stop_asked.wait(wait_s):
                    return
                self._busy_since_s, report = time.monotonic(), None
                try:
                    if is_due:
                        report, misfits = self._analyse(frame), False
                    if self._video and isinstance(frame, Frame):
                        self._video.write(frame.time_s, self.camera.blanked(frame.rgb), report)
                except ShapeError as error:
                    if not misfits:
                        source.skip(f"{source.name} from {frame.time_s:.1f} s: {error}")
                    misfits = True
                self._busy_since_s = None

    def _wanted(self) -> Generator[tuple[Frame | Outage, bool], None, None]:
        """The frames to analyse or to save, and for each whether it is due to be analysed."""
        source, fps, last_turn = self.camera.source, self.camera.settings.fps, None
        for frame in source.frames():
            if self._stop_asked.is_set():
                return
            turn = math.floor(frame.time_s * fps) if source.live else turn_of(frame.time_s, fps)
            is_due = isinstance(frame, Outage) or turn != last_turn
            if isinstance(frame, Frame):
                last_turn = turn
            if is_due or self._video:
                yield frame, is_due

    def _analyse(self, frame: Frame | Outage) -> Report:
        camera = self.camera
        if isinstance(frame, Outage):
            report = camera.miss(frame.time_s)
        else:
            report = camera.see(frame.time_s, frame.rgb)
        self._was_blind |= report.blindness is not None
        if report.blindness == "moved" and any(e.kind == "camera" for e in report.events):
            log.warning(
                "%s shows another view; to keep it, press Reset or use --reset", camera.name
            )
        if (
            report.blindness == "frozen"
            and isinstance(camera.source, LiveSource)
            and frame.time_s - self._reconnected_s > RECONNECT_FROZEN_EVERY_S
        ):
            self._reconnected_s = frame.time_s
            camera.source.reconnect()
        return report
