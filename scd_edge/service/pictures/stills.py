"""An event's pictures, with as much of the camera's own resolution as its thing needs."""

import math
from collections import deque

import cv2
import numpy as np

from scd_edge.detection.regions import Box
from scd_edge.io.depth import to_rgb8
from scd_edge.io.images import resize, size_of
from scd_edge.monitor import ChangeEvent, Monitor
from scd_edge.monitor.areas import redacted
from scd_edge.monitor.jpeg import from_jpeg, to_jpeg

THING_PX = 320  # along its longer side
MAX_PIXELS = 1920 * 1080
KEEP_EVERY_S, CALM_FOR_S = 60.0, 10.0
LIKE_REFERENCE = 0.5  # of the change's own difference from it


class Stills:
    """References have only the model's resolution, so two frames of the calm view are kept too."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._kept = deque[bytes](maxlen=2)
        self._due_s = -math.inf

    def add(self, time_s: float, frame: np.ndarray) -> None:
        report = self._monitor.report
        if report.pending or report.events:
            self._due_s = max(self._due_s, time_s + CALM_FOR_S)
        elif time_s >= self._due_s and report.status in ("clear", "changed"):
            self._due_s = time_s + KEEP_EVERY_S
            if size := self._size(frame, math.inf):
                self._kept.append(to_jpeg(self.scaled(frame, size)))

    def now(self, event: ChangeEvent, frame: np.ndarray | None) -> bytes:
        assert self._monitor.picture is not None
        if frame is not None and (size := self._size_for(event.box, frame)):
            return to_jpeg(self.scaled(frame, size))
        return to_jpeg(self._monitor.picture)

    def before(self, event: ChangeEvent, frame: np.ndarray | None) -> bytes:
        """A kept frame if it shows the event's place as the reference does, or else that."""
        reference, now = self._monitor.picture_before(event), self._monitor.picture
        if frame is None or now is None or not (size := self._size_for(event.box, frame)):
            return to_jpeg(reference)
        limit = LIKE_REFERENCE * _difference(now, reference, event.box)
        kept = map(from_jpeg, reversed(self._kept))
        like = (each for each in kept if _difference(each, reference, event.box) < limit)
        return to_jpeg(resize(next(like, reference), size))

    def _size_for(self, box: Box, frame: np.ndarray) -> tuple[int, int] | None:
        width, height = size_of(frame)
        side_px = max((box[2] - box[0]) * width, (box[3] - box[1]) * height)
        return self._size(frame, THING_PX / side_px)

    def _size(self, frame: np.ndarray, scale: float) -> tuple[int, int] | None:
        """None if the model's own picture is as fine."""
        (width, height), picture = size_of(frame), self._monitor.picture
        scale = min(scale, 1, math.sqrt(MAX_PIXELS / (width * height)))
        size = round(width * scale), round(height * scale)
        return size if picture is not None and math.prod(size) > picture[..., 0].size else None

    def scaled(self, frame: np.ndarray, size_wh: tuple[int, int]) -> np.ndarray:
        rgb = to_rgb8(frame, self._monitor.preprocessor.levels)
        return redacted(resize(rgb, size_wh), self._monitor.settings)


def _difference(picture: np.ndarray, reference: np.ndarray, box: Box) -> float:
    size = size_of(reference)
    x0, y0, x1, y1 = (np.array(box) * (size * 2)).round().astype(int)
    return float(cv2.absdiff(resize(picture, size), reference)[y0:y1, x0:x1].mean())
