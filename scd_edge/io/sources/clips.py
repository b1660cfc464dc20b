"""A recorder's folder of video clips, each played at the time when it began."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path

import av

from scd_edge.errors import InputError
from scd_edge.io.sources.base import Frame
from scd_edge.io.sources.dates import DAY_S
from scd_edge.io.sources.decoding import open_input
from scd_edge.io.sources.folder import Folder
from scd_edge.io.sources.frame_times import Timed
from scd_edge.io.sources.readings import Reading
from scd_edge.io.sources.video import VideoFile

log = logging.getLogger(__name__)


class ClipFolder(Folder):
    """Clips that share a time, or have none, follow one another."""

    OWN_DATES = "clips' own dates"
    LONGEST_FILE_S = DAY_S
    _last_s = _next_s = -math.inf  # of the last frame, and of the one that would follow it

    def frames(self) -> Iterator[Frame]:
        passed = self._passed_count()
        # The state may have stopped partway through the last clip that began before it.
        first_s = self._timed[max(0, passed - 1)][0]
        if passed:
            log.info("%d clips began before the state's last frame, and are not repeated", passed)
        previous_s = None
        for index, (start_s, path) in enumerate(self._timed, 1):
            if start_s < first_s:
                continue
            at_s = max(start_s, self._next_s) if start_s == previous_s else start_s
            previous_s = start_s
            try:
                yield from (f for f in self._played(path, at_s) if f.time_s > self._resumed_s)
            except InputError as error:
                self.skip(error)
            if index == passed:
                self._check_resumption(self._last_s)

    def _played(self, path: Path, start_s: float) -> Iterator[Frame]:
        """Where a clip overlaps the one before, as with pre-recording, it gives only the rest."""
        clip, before_s, own_s = VideoFile(path), self._last_s, 0.0
        clip.needed_side, clip.needed_fps = self.needed_side, self.needed_fps
        clip.pace = self.pace
        for frame in clip.frames():
            step_s, own_s, self.decoder = frame.time_s - own_s, frame.time_s, clip.decoder
            frame.time_s += start_s
            for reel in frame.reels:
                reel.start_s, reel.end_s = reel.start_s + start_s, reel.end_s + start_s
            if frame.time_s > self._last_s:
                self._last_s, self._next_s = frame.time_s, frame.time_s + step_s
                yield frame
        self.counts += clip.counts
        if self._last_s == before_s:
            self.skip(f"{path} lies wholly within the clip before it; check its date, or remove it")

    @staticmethod
    def _own_date(path: Path) -> str:
        try:
            with open_input(str(path.absolute()), {"protocol_whitelist": "file"}) as container:
                return container.metadata.get("creation_time", "")
        except (av.FFmpegError, OSError):
            return ""

    def _placed(self, timed: Timed, reading: Reading | None) -> tuple[Timed, bool]:
        if not reading:
            log.info("the clips have no times, and are taken to follow one another")
        return timed, bool(reading and reading.has_dates)
