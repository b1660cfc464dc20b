"""A camera's recent frames, in bounded memory, from which events' clips are cut."""

import math
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scd_edge.detection.regions import Box
from scd_edge.io.motion import has_moved, thumbnail
from scd_edge.io.sources.base import Frame, Reel
from scd_edge.monitor.jpeg import from_jpeg, to_jpeg
from scd_edge.monitor.sampling import Sampler
from scd_edge.service.pictures.clips import to_clip

MAX_BYTES = 1_500_000
FPS, QUALITY = 2.5, 60
BEFORE_S, AFTER_S = 8.0, 4.0
LENGTH_S = BEFORE_S + AFTER_S
# A change is pending some seconds after it came, and its reels must still be there.
REELS_KEPT_S, MOST_REELS_S = 16.0, 48.0
LONGEST_PAUSE_S = 1.0  # in a clip, where nothing moved
SAME_BOX_WITHIN = 0.05


@dataclass
class _Shot:
    time_s: float
    until_s: float  # the view stayed like this
    jpeg: bytes

    def is_in(self, start_s: float) -> bool:
        return _is_in(self.time_s, self.until_s, start_s)


@dataclass
class _Waiting:
    box: Box
    first_s: float
    last_s: float

    @property
    def clip_start_s(self) -> float:
        """A change is pending from a second or two after it came."""
        return self.first_s - BEFORE_S - 1


class Footage:
    """A frame is kept only if something moved in it.

    An event is announced a dwell after it began, and that may be hours. So the frames from around
    the start of each change that still waits are the last to go. Reels are decoded into
    frames only for a clip, or when too many are needed.
    """

    def __init__(self, picture_of: Callable[[Frame], np.ndarray]) -> None:
        self._picture_of = picture_of
        self._shots: list[_Shot] = []
        self._reels: list[Reel] = []
        self._waiting: list[_Waiting] = []
        self._sampler = Sampler(FPS)
        self._thumbnail: tuple[_Shot, np.ndarray] | None = None  # the last that was needed
        self._seen_s = -math.inf

    @property
    def size(self) -> int:
        return sum(len(shot.jpeg) for shot in self._shots)

    def wants(self, time_s: float) -> bool:
        return self._sampler.is_due(time_s)

    def tape(self, time_s: float, reels: Sequence[Reel]) -> None:
        self._reels = [*(reel for reel in self._reels if self._is_needed(reel, time_s)), *reels]
        while sum(reel.end_s - reel.start_s for reel in self._reels) > MOST_REELS_S:
            self._develop(self._reels.pop(0))

    def add(self, time_s: float, picture: np.ndarray, pending: Sequence[Box]) -> None:
        is_time_lapse, self._seen_s = time_s - self._seen_s > LENGTH_S, time_s
        if is_time_lapse or not self._sampler.take(time_s):
            return
        self._follow(time_s, pending)
        self._keep(time_s, picture)
        self._shots = [s for s in self._shots if self._is_recent_or_awaited(s, time_s)]
        while self.size > MAX_BYTES and len(self._shots) > 2:
            del self._shots[self._least_needed(time_s)]

    def clip(self, start_s: float) -> bytes | None:
        """None if nothing was seen to move in that time."""
        for reel in self._reels:
            if _is_in(reel.start_s, reel.end_s, start_s):
                self._develop(reel)
        shots = [shot for shot in self._shots if shot.is_in(start_s)]
        return to_clip(_played(shots)) if len(shots) > 1 else None

    def _is_recent_or_awaited(self, shot: _Shot, time_s: float) -> bool:
        is_recent = shot.until_s >= time_s - MOST_REELS_S
        return is_recent or any(shot.is_in(each.clip_start_s) for each in self._waiting)

    def _is_needed(self, reel: Reel, time_s: float) -> bool:
        if any(s.time_s <= reel.start_s and reel.end_s < s.until_s for s in self._shots[-1:]):
            return False  # whoever passed has left nothing
        return reel.end_s >= time_s - REELS_KEPT_S or any(
            _is_in(reel.start_s, reel.end_s + 1, each.clip_start_s) for each in self._waiting
        )

    def _develop(self, reel: Reel) -> None:
        sampler = Sampler(FPS)
        for frame in reel.frames():
            if sampler.take(frame.time_s):
                self._keep(frame.time_s, self._picture_of(frame))

    def _keep(self, time_s: float, picture: np.ndarray) -> None:
        index = bisect(self._shots, time_s, key=lambda shot: shot.time_s)
        small = thumbnail(picture)
        if index:
            last = self._shots[index - 1]
            if not self._thumbnail or self._thumbnail[0] is not last:
                self._thumbnail = last, thumbnail(from_jpeg(last.jpeg))
            if not has_moved(small, self._thumbnail[1]):
                last.until_s = max(last.until_s, time_s)
                return
        self._shots.insert(index, shot := _Shot(time_s, time_s, to_jpeg(picture, QUALITY)))
        self._thumbnail = shot, small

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
        starts = {time_s - LENGTH_S, *(w.clip_start_s for w in self._waiting)}
        for index, shot in enumerate(shots):
            if not any(shot.is_in(start_s) for start_s in starts):
                return index
        return min(
            range(1, len(shots) - 1), key=lambda i: shots[i + 1].time_s - shots[i - 1].time_s
        )


def _is_in(from_s: float, to_s: float, clip_start_s: float) -> bool:
    return to_s >= clip_start_s and from_s <= clip_start_s + LENGTH_S


def _played(shots: list[_Shot]) -> Iterator[tuple[float, np.ndarray]]:
    """The last comes twice, so that it has a length."""
    played_s = 0.0
    for shot, following in zip(shots, [*shots[1:], None], strict=True):
        yield played_s, (picture := from_jpeg(shot.jpeg))
        gap_s = following.time_s - shot.time_s if following else math.inf
        played_s += min(max(gap_s, 0.01), LONGEST_PAUSE_S)
    yield played_s, picture
