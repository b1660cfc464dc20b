"""The source again as an H.264 video, with its changes drawn on it."""

from pathlib import Path

import av
import numpy as np

from scd_edge.detection.drawing import AMBER, RED, SLATE, draw_box, draw_label
from scd_edge.errors import InputError
from scd_edge.io.images import resize
from scd_edge.io.sources import Source
from scd_edge.monitor import Report
from scd_edge.service.pictures.clips import MILLISECONDS, even_size, video_frame
from scd_edge.service.wording import clock

SUFFIXES = (".mp4", ".mkv", ".mov")
LONGEST_GAP_S = 0.5  # a time-lapse plays at two frames a second


class AnnotatedVideo:
    def __init__(self, path: Path, source: Source) -> None:
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"cannot write video to {path}; end its name in {', '.join(SUFFIXES)}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")  # fails now, and by name, where FFmpeg would fail later
        self._source = source
        # In fragments, what is written can be played even after a power cut.
        fragments = {"movflags": "frag_keyframe+empty_moov"} if source.live else {}
        self._container = av.open(str(path.absolute()), "w", container_options=fragments)
        self._stream = self._container.add_stream(
            "h264", options={"preset": "veryfast", "tune": "zerolatency"}
        )
        self._stream.time_base = self._stream.codec_context.time_base = MILLISECONDS
        self._report = Report()
        self._last_s: float | None = None
        self._played_s = 0.0

    def write(self, time_s: float, rgb: np.ndarray, report: Report | None) -> None:
        self._report = report or self._report
        codec = self._stream.codec_context
        if self._last_s is None:
            codec.width, codec.height = even_size(rgb)
        else:
            self._played_s += min(max(time_s - self._last_s, 0.002), LONGEST_GAP_S)
        self._last_s = time_s
        picture = resize(rgb, (codec.width, codec.height)).copy()
        self._annotate(picture, time_s)
        self._container.mux(self._stream.encode(video_frame(picture, self._played_s)))

    def close(self) -> None:
        if self._last_s is not None:
            self._container.mux(self._stream.encode(None))
        self._container.close()

    def _annotate(self, picture: np.ndarray, time_s: float) -> None:
        report = self._report
        for box in report.pending:
            draw_box(picture, box, AMBER, "waiting")
        for change in report.open:
            draw_box(picture, change.box, RED, f"changed at {self._clock(change.since)}")
        status = "watching" if report.has_compared else "learning the view"
        if report.blindness:
            status = f"cannot see: {report.blindness}"
        draw_label(picture, f"{self._clock(time_s)}  {status}", (0, 0), SLATE)

    def _clock(self, time_s: float) -> str:
        return clock(time_s, self._source)
