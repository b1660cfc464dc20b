"""The loop that joins a source, a detector, a monitor and its sinks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from scd_edge.detector import Detector, Signature
from scd_edge.errors import ShapeError
from scd_edge.monitor import Monitor, Observation, Report
from scd_edge.monitor.health import featureless
from scd_edge.settings import Settings
from scd_edge.sinks import Sink
from scd_edge.sources import Source


class WatchSettings(Settings):
    dwell: NonNegativeFloat
    min_area: Annotated[float, Field(ge=0, lt=1)]
    fps: Annotated[float, Field(gt=0, le=1000)]
    interval: PositiveFloat


@dataclass
class Summary:
    frames: int = 0
    changes: int = 0
    was_blind: bool = False
    last: Report | None = None

    def add(self, report: Report) -> None:
        self.frames += 1
        self.changes += sum(e.kind == "change" and e.type == "new" for e in report.events)
        self.was_blind |= report.blindness is not None
        self.last = report

    def __str__(self) -> str:
        start = f"{self.frames} frames analysed"
        if not (self.last and self.last.has_reference):
            return f"{start}; nothing could be compared, for that takes 2 s of a still, clear view"
        blind = "; the camera could not see for part of the time" if self.was_blind else ""
        return (
            f"{start}; changes: {self.changes} reported, {len(self.last.open)} still open, "
            f"{len(self.last.pending)} not yet still for the dwell time{blind}"
        )


def watch(
    source: Source, detector: Detector, settings: WatchSettings, sinks: Sequence[Sink], stop: Event
) -> Summary:
    """Run until the source ends or `stop` is set. Sinks get every frame, analysed or not."""
    analyst, summary, last_turn = _Analyst(detector, settings), Summary(), None
    misfits = False  # a run of frames of the wrong shape is reported once
    for frame in source.frames():
        if stop.is_set():
            break
        report = None
        if (turn := math.floor(frame.time_s * settings.fps + 1e-3)) != last_turn:
            try:
                report = analyst.analyse(frame.time_s, frame.rgb)
            except ShapeError as error:
                if not misfits:
                    source.skip(f"{source.name} from {frame.time_s:.1f} s: {error}")
                misfits = True
                continue
            last_turn, misfits = turn, False
            summary.add(report)
        for sink in sinks:
            sink.write(frame, report)
    return summary


class _Analyst:
    """The first frame fixes the grid, so a change of resolution later on does no harm."""

    def __init__(self, detector: Detector, settings: WatchSettings) -> None:
        self._detector, self._settings = detector, settings
        self._first: Signature | None = None

    def analyse(self, time_s: float, pixels: np.ndarray) -> Report:
        signature = self._detector.encode(pixels, like=self._first)
        if self._first is None:
            self._first = signature
            self._monitor = Monitor(
                self._detector.backend.compare,
                signature.codes.shape,
                self._detector.threshold,
                self._settings.dwell,
                self._settings.min_area,
            )
        return self._monitor.observe(Observation(time_s, signature.codes, featureless(pixels)))
