"""A camera's recent frames, in bounded memory, from which events' clips are cut."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from scd_edge.detection.regions import Box
from scd_edge.io.images import resize
from scd_edge.monitor.packing import from_jpeg, to_jpeg
from scd_edge.monitor.sampling import Sampler
from scd_edge.service.pictures.clips import to_clip

MAX_BYTES = 1_500_000
FPS, QUALITY = 2.5, 60
BEFORE_S, AFTER_S = 8.0, 4.0
LENGTH_S = BEFORE_S + AFTER_S
LONGEST_PAUSE_S = 1.0  # in a clip, where nothing moved
THUMBNAIL_WH, MOVED_LEVELS = (84, 48), 10
SAME_BOX_WITHIN = 0.05


@dataclass
class _Shot:
    time_s: float
    until_s: float  # the view stayed like this
    jpeg: bytes

    def is_in(self, start_s: float) -> bool:
        return self.until_s >= start_s and self.time_s <= start_s + LENGTH_S


@dataclass
class _Waiting:
    box: Box
    first_s: float
    last_s: float


class Footage:
    """A frame is kept only if something moved in it.

    An event is announced a dwell after it began, and that may be hours. So the frames from around
    the start of each change that still waits are the last to go.
    """

    def __init__(self) -> None:
        self._shots: list[_Shot] = []
        self._waiting: list[_Waiting] = []
        self._sampler, self._thumbnail = Sampler(FPS), np.zeros(0, np.uint8)
        self._seen_s = -math.inf

    @property
    def size(self) -> int:
        return sum(len(shot.jpeg) for shot in self._shots)

    def add(self, time_s: float, picture: np.ndarray, pending: Sequence[Box]) -> None:
        is_time_lapse, self._seen_s = time_s - self._seen_s > LENGTH_S, time_s
        if is_time_lapse or not self._sampler.take(time_s):
            return
        self._follow(time_s, pending)
        small = resize(picture, THUMBNAIL_WH)
        if self._shots and cv2.norm(small, self._thumbnail, cv2.NORM_INF) <= MOVED_LEVELS:
            self._shots[-1].until_s = time_s
            return
        self._thumbnail = small
        self._shots.append(_Shot(time_s, time_s, to_jpeg(picture, QUALITY)))
        while self.size > MAX_BYTES and len(self._shots) > 2:
            del self._shots[self._least_needed(time_s)]

    def clip(self, start_s: float) -> bytes | None:
        """None if nothing was seen to move in that time."""
        shots = [shot for shot in self._shots if shot.is_in(start_s)]
        return to_clip(_played(shots)) if len(shots) > 1 else None

    def _follow(self, time_s: float, pending: Sequence[Box]) -> None:
        for box in pending:
            same = [w for w in self._waiting if math.dist(w.box, box) < SAME_BOX_WITHIN]
            if same:
                same[0].last_s = time_s
            else:
                self._waiting.append(_Waiting(box, time_s, time_s))
        # The longer that a change has stayed, the longer it may be hidden.
        self._waiting = [
            w for w in self._waiting if time_s - w.last_s <= max(AFTER_S, w.last_s - w.first_s)
        ]

    def _least_needed(self, time_s: float) -> int:
        """The oldest that no clip is likely to need, or else the one whose gap shows least."""
        shots = self._shots
        starts = {time_s - LENGTH_S, *(w.first_s - BEFORE_S - 1 for w in self._waiting)}
        for index, shot in enumerate(shots):
            if not any(shot.is_in(start_s) for start_s in starts):
                return index
        return min(
            range(1, len(shots) - 1), key=lambda i: shots[i + 1].time_s - shots[i - 1].time_s
        )


def _played(shots: list[_Shot]) -> Iterator[tuple[float, np.ndarray]]:
    """The last comes twice, so that it has a length."""
    played_s = 0.0
    for shot, following in zip(shots, [*shots[1:], None], strict=True):
        yield played_s, (picture := from_jpeg(shot.jpeg))
        gap_s = following.time_s - shot.time_s if following else math.inf
        played_s += min(max(gap_s, 0.01), LONGEST_PAUSE_S)
    yield played_s, picture
