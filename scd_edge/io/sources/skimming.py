"""Finding the stretches of a recording, from key frame to key frame, that need no decoding."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from scd_edge.io.images import working_size
from scd_edge.io.motion import SHRINK, has_moved
from scd_edge.io.sources.decoding import Decoder
from scd_edge.io.sources.pace import Pace


@dataclass(frozen=True)
class Skipped:
    picture: av.VideoFrame  # its first
    packets: list[av.Packet]
    length_s: float
    is_still: bool  # whether it is known to end as it began


class Skimmer:
    """It reads one stretch ahead, and has a decoder of its own for key frames."""

    def __init__(self, decoder: Decoder, pace: Callable[[], Pace | None]) -> None:
        self._main, self._pace = decoder, pace
        self._last: tuple[av.Packet, av.VideoFrame | None] | None = None
        self._reformatter = VideoReformatter()

    def skim(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet | Skipped]:
        held: list[av.Packet] = []
        for packet in packets:
            pace, age_s = self._pace(), _seconds_between(held[0], packet) if held else None
            fits = pace and age_s is not None and abs(age_s) <= pace.still_skip_s
            if fits and not (packet.is_keyframe or packet.is_corrupt):
                held.append(packet)
                continue
            skipped = None
            if pace and age_s and fits and packet.is_keyframe and age_s > 0 and len(held) > 1:
                skipped = self._skipped(held, packet, age_s, pace)
            yield from [skipped] if skipped else held
            held = [packet] if pace and packet.is_keyframe and not packet.is_corrupt else []
            if not held:
                yield packet
        yield from held

    def _skipped(
        self, held: list[av.Packet], following: av.Packet, length_s: float, pace: Pace
    ) -> Skipped | None:
        if (first := self._picture_of(held[0])) is None:
            return None
        if length_s <= pace.busy_skip_s:
            return Skipped(first, held, length_s, is_still=False)
        last = self._picture_of(following)
        if last is None or has_moved(self._thumbnail(first), self._thumbnail(last)):
            return None
        return Skipped(first, held, length_s, is_still=True)

    @cached_property
    def _decoder(self) -> Decoder:
        return self._main.twins()()

    def _picture_of(self, key: av.Packet) -> av.VideoFrame | None:
        """None for a damaged one, which is reported when its stretch is decoded."""
        if not self._last or self._last[0] is not key:
            pictures = self._decoder.clean_pictures(key) + self._decoder.drain()
            self._last = key, pictures[0] if pictures else None
        return self._last[1]

    def _thumbnail(self, picture: av.VideoFrame) -> np.ndarray:
        width, height = (side // SHRINK for side in working_size((picture.width, picture.height)))
        small = self._reformatter.reformat(picture, width, height, "rgb24", interpolation="AREA")
        return small.to_ndarray()


def _seconds_between(earlier: av.Packet, later: av.Packet) -> float | None:
    if earlier.pts is None or later.pts is None or not later.time_base:
        return None
    return float((later.pts - earlier.pts) * later.time_base)
